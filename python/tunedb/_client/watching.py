"""Following the changes of best configs."""

from __future__ import annotations

import time
from typing import Any, Iterator

from .. import _wire
from .._connection import Connection
from .._errors import Error, Unavailable, warn
from .._fleet_values import BestChange
from ..v1 import watch_pb2 as pb
from .base import Base

_RECONNECT_SECONDS = 0.5


class Watching(Base):
    def watch(
        self,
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
        include_original: bool = False,
    ) -> Iterator[BestChange]:
        """Each change of a best config, once and in order. The filter is as for `records`.

        It starts after the revision or snapshot `after` (default: the latest when this is called), and ends after
        `until` (default: never). When the server goes away it warns and resumes, or raises if the client is strict.
        """
        request = pb.WatchBestRequest(
            workload=None if workload is None else _wire.workload_ref(workload, tuner or self.tuner, variant),
            tuner=tuner,
            name=name,
            target=_wire.target_text(target),
            device=device,
            toolchain=toolchain,
            after="" if after is None else str(after),
            until="" if until is None else str(until),
            include_original=include_original,
        )
        # On the shared connection, a stream that breaks after hours would count as a call that hung.
        connection = Connection(self._connection.endpoint)
        # A generator would not start until it is first asked, and would miss what happens before that.
        events = connection.download(request, pb.WatchBestResponse, None)
        request.after = str(next(events).resume_after)
        return self._follow(connection, request, events)

    def _follow(
        self, connection: Connection, request: pb.WatchBestRequest, events: Iterator[pb.WatchBestResponse]
    ) -> Iterator[BestChange]:
        # A change's place is its revision and its number within that. A resumed watch repeats a revision's start.
        given, connected = (0, 0), True
        while True:
            place = (0, 0)
            try:
                for event in events:
                    request.after, connected = str(event.resume_after), True
                    if event.HasField("change"):
                        revision = event.change.revision
                        place = (revision, place[1] + 1 if revision == place[0] else 0)
                        if place > given:
                            given = place
                            yield _change(event)
                return
            except Error as error:
                if self.strict or not isinstance(error, Unavailable):
                    raise
                if connected:
                    warn(f"{error}. The watch will resume after revision {request.after}")
                connected = False
            time.sleep(_RECONNECT_SECONDS)
            events = connection.download(request, pb.WatchBestResponse, None)


def _change(event: pb.WatchBestResponse) -> BestChange:
    change = event.change
    return BestChange(
        revision=change.revision,
        record=_wire.record(change.record) if change.HasField("record") else None,
        previous=_wire.record(change.previous) if change.HasField("previous") else None,
        resume_after=event.resume_after,
    )
