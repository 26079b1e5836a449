"""The plain values of watches, workers, misses and jobs.

Times are Unix seconds. An empty string means "not stated".
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ._values import Record, WorkloadId, _load_older_pickle

JobState = Literal["queued", "running", "done", "parked", "cancelled"]
Wait = Literal[
    "",
    "no_worker",
    "tuner",
    "device",
    "confirm",
    "target",
    "toolchain",
    "resources",
    "set_aside",
    "backing_off",
]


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

    `resources` is what it has, and `held` what its jobs use, as Kubernetes quantities. If it is
    set aside, `reason` says why, and `probe_time` when it may next try a job.
    """

    name: str
    state: Literal["alive", "set_aside", "silent", "stopped", "unregistered"]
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
    reason: str = ""
    probe_time: float | None = None
    confirms: list[str] = field(default_factory=list)

    __setstate__ = _load_older_pickle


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
    """A workload to tune. Only a leased job has `lease_id`, and its module's `context_id`.

    If it is queued and no worker takes it, `wait` says why in a word and `reason` in a sentence.
    `timed_trials` and `failed_trials` count what it has stored. Those four do not count when jobs
    are compared.

    A job of the `kind` "confirm" does not tune, but times up to `top` configs `rounds` times each.
    """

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
    time_limit: float | None = None
    wait: Wait = field(default="", compare=False)
    reason: str = field(default="", compare=False)
    kind: Literal["tune", "confirm"] = "tune"
    top: int = 0
    rounds: int = 0
    timed_trials: int = field(default=0, compare=False)
    failed_trials: int = field(default=0, compare=False)
