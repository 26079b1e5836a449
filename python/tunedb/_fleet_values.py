"""The plain values of watches, workers, misses and jobs. Times are Unix seconds; an empty string means "not stated"."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ._values import Record, WorkloadId

JobState = Literal["queued", "running", "done", "parked", "cancelled"]


@dataclass(frozen=True)
class BestChange:
    """The best record of one workload, on one target and device, became `record`; None if there is none left.

    Give `resume_after` as `after` to go on from here in another process.
    """

    revision: int
    record: Record | None
    previous: Record | None
    resume_after: int


@dataclass(frozen=True)
class Worker:
    """A worker, what it has and holds as Kubernetes quantities, and its records of the last 15 minutes."""

    name: str
    state: Literal["alive", "silent", "unregistered"]
    device: str
    targets: list[str]
    tuners: list[str]
    toolchains: list[str]
    resources: dict[str, str]
    held: dict[str, str]
    job_ids: list[int]
    heartbeat_time: float | None
    timeout: float | None
    records: int
    failures: int
    records_per_minute: float


@dataclass(frozen=True)
class Need:
    """A workload that is wanted on a target and device."""

    workload_id: WorkloadId
    tuner: str
    key: Any
    variant: str
    workload_name: str
    target: str
    device: str
    toolchain: str


@dataclass(frozen=True)
class MissedLookup(Need):
    """`count` lookups missed or borrowed, and it is still untuned. `miss` says why, such as "never_tried"."""

    count: int
    borrowed: int
    miss: str
    last_time: float
    needs_module: bool
    job_id: int | None
    job_state: JobState | Literal[""]


@dataclass(frozen=True)
class Job(Need):
    """A workload to tune. Only a leased one has `lease_id`, and for MetaSchedule its module's `context_id`."""

    id: int
    state: JobState
    trials: int
    priority: int
    resources: dict[str, str]
    attempts: int
    worker: str
    failures: int
    error: str
    create_time: float
    update_time: float
    lease_id: str = field(default="", repr=False)
    context_id: str = ""
