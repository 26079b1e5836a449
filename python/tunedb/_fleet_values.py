"""The plain values of watches, workers, misses and jobs.

Times are Unix seconds. An empty string means "not stated".
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ._values import Record, WorkloadId

JobState = Literal["queued", "running", "done", "parked", "cancelled"]


@dataclass(frozen=True)
class BestChange:
    """The best record of one workload, on one target and device, became `record`.

    `record` is None if none is left. To go on from here in another process, give `resume_after` as
    the watch's `after`.
    """

    revision: int
    record: Record | None
    previous: Record | None
    resume_after: int


@dataclass(frozen=True)
class Worker:
    """A worker, with its records of the last 15 minutes.

    `resources` is what it has, and `held` what its jobs use, as Kubernetes quantities.
    """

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
    """An untuned need that `count` lookups missed or borrowed for. `miss` says why."""

    count: int
    borrowed: int
    miss: str
    last_time: float
    needs_module: bool
    job_id: int | None
    job_state: JobState | Literal[""]
    code: str = ""


@dataclass(frozen=True)
class Job(Need):
    """A workload to tune. Only a leased job has `lease_id`, and its module's `context_id`."""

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
    code: str = ""
