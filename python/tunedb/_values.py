"""The plain values of lookups and submits. Times are seconds; an empty string means "not stated".

Building a dataclass takes half a millisecond, so the values of other calls have their own modules.
"""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

from . import _late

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


@dataclass
class Delivery:
    """What became of submitted records. `problems` has the reasons for the first 1000 refusals."""

    added: int = 0
    duplicates: int = 0
    relabelled: int = 0
    refused: int = 0
    problems: list[str] = field(default_factory=list)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Pickles made by release 1 look here for values such as `Device` too."""
        return _late.public_name(name, asked_of=__name__)
