"""The open channels to one endpoint's servers.

A call has its channel to itself. So a lookup never queues behind an upload, and closing a channel
ends exactly one call. Channels open lazily and never cross a `fork`.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from typing import Any, Iterator

import grpc

from ._endpoint import Endpoint
from ._forks import CutOffByFork, Visit

_MOST_IDLE = 16

# Every open channel. A forked child keeps its parent's here for good, since closing one would shut
# down a socket that the parent still uses.
_open: set[Channel] = set()
# gRPC shuts down in the background when its last channel goes, and a fork at that moment leaves
# the child with half of it. One channel that is never used keeps it running. Its key is the id of
# the process that opened it.
_anchor: dict[int, grpc.Channel] = {}


class Channel:
    """A connection to one server. A `patient` one suits much data, or a long stream."""

    def __init__(self, endpoint: Endpoint, server: str, patient: bool) -> None:
        self.server = server
        self.patient = patient
        self.capabilities: frozenset[str] = frozenset()
        """What the server offered when it was last asked."""
        # The stream of replies is kept here, so that a forked child never frees it.
        self._replies: Any = None
        self._stream_visit: Visit | None = None
        self._pid = os.getpid()
        with Visit():
            if not _anchor:
                _anchor[self._pid] = endpoint.open(server, patient)
            self.grpc = endpoint.open(server, patient)
            _open.add(self)

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    @property
    def is_open(self) -> bool:
        return self in _open

    @contextlib.contextmanager
    def in_use(self, cut_off_after: float | None) -> Iterator[None]:
        """Surrounds each use of `grpc`. A fork may end it after that many seconds, if given."""
        if self.is_inherited:
            raise CutOffByFork
        with Visit() as visit:
            if cut_off_after is not None:
                visit.allow_cut_off(self._disconnect, cut_off_after)
            try:
                yield
            except (grpc.RpcError, ValueError):
                # gRPC raises ValueError if the channel was closed before the call began.
                if not visit.forbid_cut_off():
                    raise
            if visit.forbid_cut_off():
                raise CutOffByFork

    def begin_stream(self, replies: Any, cut_off_after: float | None) -> None:
        """A thread inside gRPC serves a stream even while nobody reads, so it is one visit."""
        visit = Visit()
        visit.begin()
        self._replies = replies
        self._stream_visit = visit

        def cut_off() -> None:
            self._disconnect()
            visit.end()

        if cut_off_after is not None:
            visit.allow_cut_off(cut_off, cut_off_after)

    def next_reply(self) -> Any:
        """None at the end of the stream, after which the channel can be used again."""
        visit = self._stream_visit
        if visit is None or self.is_inherited:
            raise CutOffByFork
        visit.thread = threading.get_ident()
        try:
            reply = next(self._replies, None)
        except grpc.RpcError:
            if visit.forbid_cut_off():
                raise CutOffByFork from None
            raise
        if reply is None:
            if visit.forbid_cut_off():
                self._disconnect()
            self._end_stream()
        return reply

    def close(self) -> None:
        # At the very end of the interpreter, a frozen thread may hold what a visit waits for.
        if self.is_inherited or sys.is_finalizing():
            return
        visit = self._stream_visit
        if visit and visit.thread != threading.get_ident():
            # The garbage collector may be on the stream's own thread, which closing waits for.
            self._replies.cancel()
            _open.discard(self)
        else:
            with Visit():
                self._disconnect()
        self._end_stream()

    def _end_stream(self) -> None:
        if self._stream_visit:
            self._stream_visit.end()
        self._stream_visit = None
        self._replies = None

    def _disconnect(self) -> None:
        if self.is_open:
            _open.discard(self)
            self.grpc.close()


class Channels:
    """Lends channels, and keeps those that come back for the next call."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: list[Channel] = []
        self._lock = threading.RLock()

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)

    def take(self, server: str, patient: bool) -> Channel:
        with self._lock:
            for channel in reversed(self._idle):
                if channel.server == server and channel.patient == patient:
                    self._idle.remove(channel)
                    return channel
        return Channel(self._endpoint, server, patient)

    def give_back(self, channel: Channel) -> None:
        if channel.is_inherited or not channel.is_open:
            return
        with self._lock:
            has_space = len(self._idle) < _MOST_IDLE
            if has_space:
                self._idle.append(channel)
        if not has_space:
            channel.close()

    def close_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for channel in idle:
            channel.close()


def let_grpc_shut_down() -> None:
    with Visit():
        if anchor := _anchor.pop(os.getpid(), None):
            anchor.close()
