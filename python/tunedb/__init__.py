"""A client for tunedb, a service for tuning records.

`Client` is the whole API. `tunedb.meta_schedule`, `tunedb.autotvm`, `tunedb.auto_scheduler` and
`tunedb.kernel_tuner` plug it into those tuners; each imports its tuner only when it is first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ._client import Client
from ._dataset import Dataset, DatasetGroup
from ._device import local_device
from ._errors import (
    AlreadyExists,
    DeadlineExceeded,
    Error,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    TunedbWarning,
    Unavailable,
)
from ._fleet_values import BestChange, Job, MissedLookup, Worker
from ._learnt import DimensionProfile, KnobProfile, Profile, Suggestion, Suggestions
from ._values import (
    Best,
    Choice,
    Coverage,
    Delivery,
    Device,
    Exported,
    Imported,
    Measured,
    Problem,
    Record,
    ServerInfo,
    Snapshot,
    Tensor,
    TensorDescription,
    Workload,
    WorkloadId,
)

__all__ = [
    "AlreadyExists",
    "Best",
    "BestChange",
    "Choice",
    "Client",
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
    "Measured",
    "MissedLookup",
    "NotFound",
    "PermissionDenied",
    "Problem",
    "Profile",
    "Record",
    "ServerInfo",
    "Snapshot",
    "Suggestion",
    "Suggestions",
    "Tensor",
    "TensorDescription",
    "TunedbWarning",
    "Unavailable",
    "Worker",
    "Workload",
    "WorkloadId",
    "local_device",
]

if TYPE_CHECKING:
    from . import auto_scheduler as auto_scheduler
    from . import autotvm as autotvm
    from . import kernel_tuner as kernel_tuner
    from . import meta_schedule as meta_schedule
else:

    def __getattr__(name: str) -> object:
        if name in ("auto_scheduler", "autotvm", "kernel_tuner", "meta_schedule"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
