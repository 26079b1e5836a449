"""TVM's MetaSchedule with tunedb in place of `JSONDatabase`."""

from ._database import Database

__all__ = ["Database"]
