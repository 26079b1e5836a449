"""A client for tunedb, a service for tuning records.

`Client` is the whole API. Each other public module is an adapter, which plugs the client into the
tuner that it is named after. An adapter, and with it its tuner, is imported when it is first used.
So are the names that neither a lookup nor a submit needs.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from . import _late, _tuners
from ._client import Client
from ._errors import (
    AlreadyExists,
    DeadlineExceeded,
    Error,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    TunedbWarning,
    Unavailable,
    Unsupported,
)
from ._values import (
    Best,
    Choice,
    Coverage,
    Delivery,
    Measured,
    Record,
    Tensor,
    Workload,
    WorkloadId,
)

__all__ = [
    "AlreadyExists",
    "Ban",
    "Banned",
    "Best",
    "BestChange",
    "Checked",
    "Choice",
    "Client",
    "ComparedWorkload",
    "Comparison",
    "Confirmed",
    "Coverage",
    "Dataset",
    "DatasetGroup",
    "DeadlineExceeded",
    "Delivery",
    "Device",
    "DimensionProfile",
    "Error",
    "Exported",
    "Imported",
    "InvalidArgument",
    "Job",
    "KnobProfile",
    "Leaders",
    "LogEntry",
    "Measured",
    "MissedLookup",
    "NotFound",
    "PermissionDenied",
    "Problem",
    "Profile",
    "Purged",
    "Record",
    "Reverted",
    "ServerInfo",
    "SideWinner",
    "Snapshot",
    "Source",
    "Suggestion",
    "Suggestions",
    "Suite",
    "SuiteAnswer",
    "SuiteEntry",
    "SuiteRecording",
    "SuiteReport",
    "Tensor",
    "TensorDescription",
    "Toolchain",
    "TunedbWarning",
    "Unavailable",
    "Unbanned",
    "Unsupported",
    "Worker",
    "Workload",
    "WorkloadId",
    "local_device",
]

if TYPE_CHECKING:
    # Type checkers cannot follow `__getattr__`. Tests hold these lines to `_tuners` and `_late`.
    from . import auto_scheduler as auto_scheduler
    from . import autotvm as autotvm
    from . import helion as helion
    from . import inductor as inductor
    from . import kernel_tuner as kernel_tuner
    from . import meta_schedule as meta_schedule
    from . import triton as triton
    from ._ban_values import Ban, Banned, Unbanned
    from ._catalog_values import Device, ServerInfo, Snapshot
    from ._client.comparing import ComparedWorkload, Comparison, SideWinner
    from ._client.confirming import Confirmed, Leaders
    from ._client.inventory import Source, Toolchain
    from ._client.purging import Purged
    from ._client.tensors import TensorDescription
    from ._dataset import Dataset, DatasetGroup
    from ._device import local_device
    from ._file_values import Exported, Imported, Problem
    from ._fleet_values import BestChange, Job, MissedLookup, Worker
    from ._learning_values import DimensionProfile, KnobProfile, Profile, Suggestion, Suggestions
    from ._suite_values import Suite, SuiteAnswer, SuiteEntry, SuiteRecording, SuiteReport
    from ._undo_values import Checked, LogEntry, Reverted
else:

    def __getattr__(name: str) -> object:
        if name in _tuners.BY_NAME:
            return importlib.import_module(f"{__name__}.{name}")
        globals()[name] = _late.public_name(name, asked_of=__name__)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
