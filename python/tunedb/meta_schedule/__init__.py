"""TVM's MetaSchedule with tunedb in place of `JSONDatabase`."""

from ._confirm import confirm
from ._database import Database
from ._jobs import tune_job

__all__ = ["Database", "confirm", "tune_job"]
