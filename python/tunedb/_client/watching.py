"""The client's method that follows the changes of best configs, through outages."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

from .. import _enums, _wire
from .._backoff import Backoff
from .._errors import Unavailable, warn
from .._fleet_values import BestChange
from .._forks import CutOffByFork
from .._values import Rank
from ..v1 import best_pb2
from ..v1 import watch_pb2 as pb

if TYPE_CHECKING:
    from . import Client

# The seconds between tries to resume.
_SHORTEST_PAUSE = 0.5
_LONGEST_PAUSE = 4.0


def watch(
    client: Client,
    workload: Any = None,
    *,
    after: int | str | None = None,
    until: int | str | None = None,
    variant: str | None = None,
    tuner: str = "",
    name: str = "",
    target: Any = None,
    device: str = "",
    toolchain: str = "",
    code: str = "",
    rank: Rank | None = None,
    include_original: bool = False,
) -> Iterator[BestChange]:
    """Each change of a best config, once and in order. The filter is as for `records`.

    It starts after the revision or snapshot `after` (default: the latest when this is called), and
    ends after `until` (default: never). When the server goes away it warns and resumes, or raises
    if the client is strict. `rank` is as for `best`.
    """
    reference = None
    if workload is not None:
        reference = _wire.workload_ref(workload, tuner or client.tuner, variant)
    request = pb.WatchBestRequest(
        workload=reference,
        tuner=tuner,
        name=name,
        target=_wire.target_text(target),
        device=device,
        toolchain=toolchain,
        code=code,
        after="" if after is None else str(after),
        until="" if until is None else str(until),
        include_original=include_original,
    )
    if rank is not None:
        request.rank = _enums.number(best_pb2.Rank, "rank", rank)
    # The stream starts here, since the generator below runs only when it is first asked.
    events = _stream(client, request)
    request.after = str(next(events).resume_after)
    return _follow(client, request, events)


def _stream(client: Client, request: pb.WatchBestRequest) -> Iterator[pb.WatchBestResponse]:
    return client._connection.download(request, pb.WatchBestResponse, None, resumable=True)


class _Position(NamedTuple):
    """Where a change is in the feed: its revision, and its number within that revision."""

    revision: int = 0
    number: int = 0

    def following(self, revision: int) -> _Position:
        """The position of the next change, which is in `revision`."""
        if revision == self.revision:
            return _Position(revision, self.number + 1)
        return _Position(revision)


def _follow(
    client: Client,
    request: pb.WatchBestRequest,
    events: Iterator[pb.WatchBestResponse],
) -> Iterator[BestChange]:
    """A resumed stream repeats the start of an unfinished revision, which is skipped here."""
    last_given = _Position()
    connected = True
    backoff = Backoff(_SHORTEST_PAUSE, _LONGEST_PAUSE)
    while True:
        position = _Position()
        try:
            for event in events:
                connected = True
                backoff.reset()
                request.after = str(event.resume_after)
                if not event.HasField("change"):
                    continue
                position = position.following(event.change.revision)
                if position > last_given:
                    last_given = position
                    yield _change(event)
            return
        except CutOffByFork:
            # Nothing is wrong with the server, so this resumes quietly, even if strict.
            pass
        except Unavailable as error:
            if client.strict:
                raise
            if connected:
                warn(f"{error}. The watch will resume after revision {request.after}")
            connected = False
        time.sleep(backoff.next_pause())
        events = _stream(client, request)


def _change(event: pb.WatchBestResponse) -> BestChange:
    change = event.change
    return BestChange(
        revision=change.revision,
        record=_wire.record(change.record) if change.HasField("record") else None,
        previous=_wire.record(change.previous) if change.HasField("previous") else None,
        resume_after=event.resume_after,
    )
