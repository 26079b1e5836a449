"""TVM's MetaSchedule with tunedb in place of `JSONDatabase`."""

from ._database import Database
from ._jobs import tune_job

__all__ = ["Database", "tune_job"]
