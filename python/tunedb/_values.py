"""The plain values that calls return. Times are seconds; an empty string means "not stated"."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal

Status = Literal["timed", "untimed", "failed"]
Policy = Literal["own", "closest", "tvm"]
Rank = Literal["lowest", "median", "stable"]


class WorkloadId(str):
    """A workload's id, or a unique prefix of one. A workload of any other type is a tuner's key."""

    __slots__ = ()


def _load_older_pickle(value: Any, state: dict[str, Any]) -> None:
    """Gives a default to each list that was added later. Other defaults are class attributes."""
    for member in fields(value):
        if member.default_factory is not MISSING:
            state.setdefault(member.name, member.default_factory())
    vars(value).update(state)


@dataclass(frozen=True)
class Record:
    """One stored trial. `original` and the text behind `context_id` are the tuner's own."""

    id: str
    workload_id: WorkloadId
    tuner: str
    workload_name: str
    target: str
    device: str
    toolchain: str
    config: Any
    costs: list[float]
    mean_cost: float | None
    status: Status
    error_no: int | None
    error_text: str
    trial_time: float | None
    timestamp: float | None
    source: str
    line: int
    worker: str
    token_id: str
    format: str
    original: str = field(repr=False)
    context_id: str
    retraction_reason: str
    code: str = ""


@dataclass(frozen=True)
class Tensor:
    """A tensor of a workload, in the tuner's own spelling and in Graph Engine's.

    An extent of -1 is unknown. `descriptor` is Graph Engine's serialized tensor descriptor; it is
    empty in lists of workloads.
    """

    name: str = ""
    shape: list[int] = field(default_factory=list)
    dtype: str = ""
    layout: str = ""
    ge_dtype: str = ""
    ge_format: str = ""
    byte_size: int | None = None
    descriptor: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class TensorDescription:
    """How Graph Engine stores a tensor. Sizes are bytes, and None if an extent is unknown."""

    shape: list[int]
    format: str
    dtype: str
    origin_shape: list[int]
    origin_format: str
    origin_dtype: str
    byte_size: int | None
    aligned_size: int | None
    descriptor: bytes = field(repr=False)


@dataclass(frozen=True)
class Choice:
    """A target, device, toolchain and code for which a workload has records."""

    workload_id: WorkloadId
    tuner: str
    variant: str
    target: str
    device: str
    toolchain: str
    code: str = ""


@dataclass(frozen=True)
class Best:
    """The best config, or why there is none. It is true when found.

    `match` says how far to trust it, such as "exact" or "family". `miss` says why there is none,
    such as "never_tried". The client adds "unreachable" to the server's reasons, and in a batch
    "invalid".

    `caveats` are words that say why to trust a hit less, such as "other_code". `margin` is the
    runner-up's cost over the winner's, less 1.
    """

    found: bool
    record: Record | None = None
    match: str = ""
    miss: str = ""
    reason: str = ""
    measurements: int = 0
    failures: int = 0
    median_cost: float | None = None
    other_toolchain: bool = False
    choices: list[Choice] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)
    revision: int | None = None
    caveats: list[str] = field(default_factory=list)
    margin: float | None = None

    __setstate__ = _load_older_pickle

    def __bool__(self) -> bool:
        return self.found

    @property
    def config(self) -> Any:
        """The winning config, or None after a miss."""
        return self.record.config if self.record else None


@dataclass(frozen=True)
class Measured:
    """What is known of one config. It is true when the config has been tried."""

    tried: bool
    measurements: int = 0
    failures: int = 0
    best_cost: float | None = None

    def __bool__(self) -> bool:
        return self.tried


@dataclass(frozen=True)
class Coverage:
    """A workload's records for one target, device, toolchain and code."""

    target: str
    device: str
    toolchain: str
    records: int
    failures: int
    best_cost: float | None
    code: str = ""


@dataclass(frozen=True)
class Workload:
    """A tuner plus that tuner's own key. Only `Client.workload` fills in `coverage`."""

    id: WorkloadId
    tuner: str
    name: str
    key: Any
    variant: str
    tensors: list[Tensor]
    records: int
    failures: int
    devices: list[str]
    coverage: list[Coverage]


@dataclass(frozen=True)
class Device:
    """A device and what is stored for it. The one with an empty name counts the unnamed records."""

    name: str
    records: int
    failures: int
    workloads: int
    # Left out of the hash, so that a device can be a key.
    aliases: list[str] = field(default_factory=list, hash=False)

    __setstate__ = _load_older_pickle


@dataclass(frozen=True)
class Ban:
    """A config that never wins: for one workload's `key`, or for all whose name contains `name`."""

    key: Any
    tuner: str
    variant: str | None
    name: str
    config: Any
    reason: str
    revision: int


@dataclass(frozen=True)
class Banned:
    """What a ban did. `records` counts those that have the config, so 0 may mean a typing error."""

    added: bool
    workloads: int
    records: int
    revision: int


@dataclass(frozen=True)
class Unbanned:
    """What lifting a ban did. `remaining` has other bans that still hold the config."""

    lifted: int
    workloads: int
    records: int
    remaining: list[Ban]
    revision: int


@dataclass(frozen=True)
class Snapshot:
    """A name for a revision."""

    name: str
    revision: int
    create_time: float


@dataclass(frozen=True)
class ServerInfo:
    """What the server is and can do."""

    version: str
    capabilities: list[str]
    formats: list[str]
    limits: dict[str, int]
    revision: int


@dataclass(frozen=True)
class Problem:
    """Something in a file that was not stored. Line 0 means the whole file."""

    line: int
    reason: str


@dataclass(frozen=True)
class Imported:
    """What an import did. `problems` holds at most the first 1000 refusals."""

    added: int
    duplicates: int
    relabelled: int
    refused: int
    problems: list[Problem]
    warnings: list[str]
    unrecognized: bool
    revision: int
    misses: int = 0
    """How many shapes of a list of untuned shapes are misses now."""
    already_tuned: int = 0
    """How many rows of such a list have a winner."""


@dataclass(frozen=True)
class Exported:
    """What an export wrote. The fields after `revision` are empty unless it filled a folder."""

    paths: list[str]
    records: int
    warnings: list[str]
    revision: int
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that make the tuner read the folder."""
    advice: list[str] = field(default_factory=list)
    """What else to do so that the tuner reads it."""
    borrowed: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each path that has borrowed configs, how many each other device has lent."""
    removed: list[str] = field(default_factory=list)
    """The files that were removed, since each of their configs is banned or failing."""


@dataclass
class Delivery:
    """What became of submitted records. `problems` has the reasons for the first 1000 refusals."""

    added: int = 0
    duplicates: int = 0
    relabelled: int = 0
    refused: int = 0
    problems: list[str] = field(default_factory=list)
