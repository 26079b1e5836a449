"""The client's method that compares each workload's winner between two sides."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .. import _enums, _wire
from .._values import Rank, WorkloadId
from .._wire import Filter
from ..v1 import best_pb2
from ..v1 import compare_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client

Axis = Literal["at", "toolchain", "device", "code", "source"]


@dataclass(frozen=True)
class SideWinner:
    """The winner of one side. `spread` is that of its times, as a share of their median."""

    record_id: str
    config: Any
    cost: float | None
    measurements: int
    spread: float | None
    device: str
    target: str
    toolchain: str
    code: str


@dataclass(frozen=True)
class ComparedWorkload:
    """One workload on one device and target. `before` and `after` are seconds.

    `change` is "slower", "same", "faster", "only_before", "untimed" or "only_after".
    """

    workload_id: WorkloadId
    tuner: str
    workload_name: str
    key: Any
    count: int
    change: str
    before: float | None
    after: float | None
    ratio: float | None
    noise: float | None
    within_noise: bool
    winner_changed: bool
    before_winner: SideWinner | None
    after_winner: SideWinner | None


@dataclass(frozen=True)
class Comparison:
    """The rows of a comparison, the worst first, and what they add up to.

    `ratio` is the geometric mean of the rows' ratios, weighted by a suite's counts.
    """

    rows: list[ComparedWorkload] = field(repr=False)
    before_name: str
    after_name: str
    before_revision: int
    after_revision: int
    threshold: float
    compared: int
    slower: int
    faster: int
    slower_within_noise: int
    faster_within_noise: int
    winners_changed: int
    only_before: int
    only_after: int
    untimed: int
    ratio: float | None
    total_before: float
    total_after: float
    warnings: list[str]

    def passes(self, *, allow_noise: bool = False, allow_lost: bool = False) -> bool:
        """Whether `tunedb compare --check` would pass, with the flags of the same names."""
        excused = self.slower_within_noise if allow_noise else 0
        has_lost = self.only_before > 0 and not allow_lost
        return self.compared > 0 and self.slower == excused and not has_lost


def compare(
    client: Client,
    axis: Axis,
    before: str | int | os.PathLike[str],
    after: str | int | os.PathLike[str],
    *,
    threshold: float = 0.05,
    rank: Rank = "lowest",
    at: int | str | None = None,
    timeout: float | None = None,
    **conditions: Unpack[Filter],
) -> Comparison:
    """Compares two snapshots, toolchains, devices, codes or sources. It counts no miss.

    A side of "at" is a revision, a snapshot or "latest". A side that has no record raises
    NotFound. The filter does not default to the client's target or device.
    """
    # The sides of "at" are revisions themselves, so a pinned client's does not apply.
    is_unpinned = axis == "at" and at is None
    request = pb.CompareWinnersRequest(
        axis=_enums.number(pb.Axis, "axis", axis),
        before=_side(before),
        after=_side(after),
        filter=_wire.record_filter(conditions, client.tuner),
        threshold=threshold,
        rank=_enums.number(best_pb2.Rank, "rank", rank),
        at="" if is_unpinned else client._read_at(at),
    )
    replies = client._download(request, pb.CompareWinnersResponse, timeout)
    summary = next(replies).summary
    rows = [_row(row) for reply in replies for row in reply.rows]
    return _wire.to_dataclass(Comparison, summary, rows=rows)


def _side(side: str | int | os.PathLike[str]) -> str:
    return _wire.file_source(side) if isinstance(side, os.PathLike) else str(side)


def _row(message: pb.ComparedWorkload) -> ComparedWorkload:
    before = _winner(message.before) if message.HasField("before") else None
    after = _winner(message.after) if message.HasField("after") else None
    return _wire.to_dataclass(
        ComparedWorkload,
        message,
        key=json.loads(message.key_json),
        before=before.cost if before else None,
        after=after.cost if after else None,
        before_winner=before,
        after_winner=after,
    )


def _winner(message: pb.SideWinner) -> SideWinner:
    return _wire.to_dataclass(SideWinner, message, config=json.loads(message.config_json))
