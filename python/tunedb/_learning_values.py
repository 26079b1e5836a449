"""The values that `suggest` and `profile` return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterable, List, Literal

from ._values import Record, Tensor

State = Literal["uninitialized", "specialized", "generic", "disabled"]


@dataclass(frozen=True)
class Suggestion:
    """A config worth measuring, and the record that it comes from.

    `origin` is "other_device", "other_shape", "other_device_and_shape" or "other_code". `slowdown`
    is the record's cost over the best of its own shape and device. A distance is 0 for this very
    shape or device, and None while it is unknown.
    """

    config: Any
    origin: str
    record: Record
    slowdown: float | None
    shape_distance: float
    device_distance: float | None
    predicted_cost: float | None
    unfitted: bool


class Suggestions(List[Suggestion]):
    """A list of suggestions, the most promising first. If it is empty, `reason` says why."""

    def __init__(
        self, items: Iterable[Suggestion] = (), reason: str = "", revision: int | None = None
    ) -> None:
        super().__init__(items)
        self.reason = reason
        self.revision = revision


@dataclass(frozen=True)
class KnobProfile:
    """One knob. Only a specialized one has a `value`. `values_seen` counts all chosen records."""

    name: str
    state: State
    value: Any
    observations: int
    values_seen: int


@dataclass(frozen=True)
class DimensionProfile:
    """One dimension of a tensor, with its lowest and highest extent."""

    name: str
    state: State
    low: int
    high: int


@dataclass(frozen=True)
class Profile:
    """What one operator's watched records share. In `tensors`, a dimension that varies is -1."""

    tuner: str
    family: str
    name: str
    records: int
    watched: int
    workloads: int
    knobs: list[KnobProfile]
    space: float
    frozen_space: float
    tensors: list[Tensor]
    dimensions: list[DimensionProfile]

    @property
    def frozen(self) -> dict[str, Any]:
        """The knobs that can be frozen, with their values. That leaves `frozen_space` configs."""
        return {knob.name: knob.value for knob in self.knobs if knob.state == "specialized"}
