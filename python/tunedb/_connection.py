"""The one place that opens channels and makes gRPC calls.

A call is named by its request's type, which belongs to exactly one method of the API. With several
servers, a call that one cannot answer goes to the next. Channels open lazily and never cross a
`fork`. gRPC's errors leave here as `tunedb.Error`. No request goes to a server that is too old to
understand all of it.
"""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import pkgutil
import time
from contextlib import contextmanager
from typing import Any, Callable, Generator, Iterable, Iterator, NamedTuple, TypeVar

import grpc
from google.protobuf.message import Message

from . import _capabilities, _errors, v1
from ._endpoint import Endpoint
from .v1 import catalog_service_pb2 as catalog

Reply = TypeVar("Reply", bound=Message)
Answer = TypeVar("Answer")

_ERRORS: dict[str, type[_errors.Error]] = {
    "UNAVAILABLE": _errors.Unavailable,
    # The server's own timeout arrives as CANCELLED.
    "CANCELLED": _errors.DeadlineExceeded,
    "DEADLINE_EXCEEDED": _errors.DeadlineExceeded,
    "INVALID_ARGUMENT": _errors.InvalidArgument,
    "OUT_OF_RANGE": _errors.InvalidArgument,
    "NOT_FOUND": _errors.NotFound,
    "ALREADY_EXISTS": _errors.AlreadyExists,
    "UNAUTHENTICATED": _errors.PermissionDenied,
    "PERMISSION_DENIED": _errors.PermissionDenied,
}

# A call that fails only after this long has hung. The server then counts as down for a multiple of
# that time, so that a silent server costs a tuning run only a bounded share of its time.
_HUNG_SECONDS = 0.2
_DOWN_FACTOR = 5
_LONGEST_DOWN_SECONDS = 100

SHORTEST_TIMEOUT = 0.001


class _Route(NamedTuple):
    """The server that calls go to, and its channel. It is one value, since threads share it."""

    server_index: int
    channel: grpc.Channel | None = None


class _Offer(NamedTuple):
    """The capabilities of the server behind a channel."""

    channel: grpc.Channel | None = None
    capabilities: frozenset[str] = frozenset()


class Connection:
    """This process's channel to one endpoint. `connect` gives the shared one."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.successful_calls = 0
        self._route = _Route(0)
        self._offer = _Offer()
        self._down_until = 0.0

    @property
    def hung_recently(self) -> bool:
        """Whether a call hung so recently that an optional one is not worth the wait."""
        return time.monotonic() < self._down_until

    def call(self, request: Message, reply_type: type[Reply], timeout: float | None) -> Reply:
        def attempt(channel: grpc.Channel, time_left: float | None) -> Reply:
            self._check_capabilities(request, channel, time_left)
            return self._call_on(channel, request, reply_type, time_left)

        return self._on_any_server(attempt, timeout)

    def download(
        self, request: Message, reply_type: type[Reply], timeout: float | None
    ) -> Generator[Reply, None, None]:
        """Makes a call whose reply is a stream. Once a server has begun it, no other is tried."""

        def attempt(channel: grpc.Channel, time_left: float | None) -> tuple[Any, list[Reply]]:
            self._check_capabilities(request, channel, time_left)
            method = channel.unary_stream(_path(request), _serialize, reply_type.FromString)
            replies = method(request, timeout=time_left, metadata=self.endpoint.metadata)
            first = list(itertools.islice(replies, 1))
            return replies, first

        replies, first = self._on_any_server(attempt, timeout)
        try:
            yield from first
            with self._calling():
                yield from replies
        finally:
            replies.cancel()

    def upload(
        self,
        first: Message,
        rest: Iterable[Message],
        reply_type: type[Reply],
        timeout: float | None,
    ) -> Reply:
        """Makes a call whose request is a stream. It is tried once, since `rest` is read once."""
        # That one try must meet neither a stale channel nor a server that is away.
        self.forget_channel()
        if len(self.endpoint.servers) > 1:
            self.call(catalog.GetServerInfoRequest(), catalog.GetServerInfoResponse, timeout)
        read_errors: list[Exception] = []

        def requests() -> Iterator[Message]:
            yield first
            try:
                yield from rest
            except Exception as error:
                read_errors.append(error)
                raise

        with self._calling() as channel:
            self._check_capabilities(first, channel, timeout)
            method = channel.stream_unary(_path(first), _serialize, reply_type.FromString)
            try:
                return method(requests(), timeout=timeout, metadata=self.endpoint.metadata)
            except grpc.RpcError:
                # gRPC would hide the cause behind "Exception iterating requests!".
                if read_errors:
                    raise read_errors[0] from None
                raise

    def forget_channel(self) -> grpc.Channel | None:
        """Makes the next call open a new channel to the same server. Gives the old channel."""
        route = self._route
        self._route = _Route(route.server_index)
        return route.channel

    def _call_on(
        self,
        channel: grpc.Channel,
        request: Message,
        reply_type: type[Reply],
        timeout: float | None,
    ) -> Reply:
        method = channel.unary_unary(_path(request), _serialize, reply_type.FromString)
        return method(request, timeout=timeout, metadata=self.endpoint.metadata)

    def _check_capabilities(
        self, request: Message, channel: grpc.Channel, timeout: float | None
    ) -> None:
        """Raises Unsupported if the server behind `channel` would ignore a part of the request."""
        needs = _capabilities.needs(request)
        if not needs:
            return
        # A channel outlives a restart of its server, which may come back newer or older. So the
        # remembered offer is enough only to allow a request that changes no record.
        offer = self._offer
        is_offered = all(need.capability in offer.capabilities for need in needs)
        if offer.channel is channel and is_offered and not _capabilities.changes_records(request):
            return
        question = catalog.GetServerInfoRequest()
        info = self._call_on(channel, question, catalog.GetServerInfoResponse, timeout)
        self._offer = _Offer(channel, frozenset(info.capabilities))
        for need in needs:
            if need.capability not in info.capabilities:
                raise _errors.Unsupported(
                    f"{need.part}: the server at {self.endpoint.address} lacks the capability "
                    f'"{need.capability}", so the request was not sent; upgrade the server',
                    "UNIMPLEMENTED",
                )

    def _on_any_server(
        self, attempt: Callable[[grpc.Channel, float | None], Answer], timeout: float | None
    ) -> Answer:
        """Tries each server in turn, all within `timeout`."""
        started = time.monotonic()
        server_count = len(self.endpoint.servers)
        tries = server_count
        if self._route.channel is not None:
            # An idle channel learns that its server has restarted only by failing a call.
            tries += 1
        failures: list[str] = []
        while True:
            try:
                with self._calling() as channel:
                    return attempt(channel, _time_left(started, timeout))
            except _errors.Unavailable as error:
                failures.append(str(error))
                if len(failures) == tries or isinstance(error, _errors.DeadlineExceeded):
                    message = "; ".join(failures[-server_count:])
                    raise type(error)(message, error.code, error.reason) from None

    @contextmanager
    def _calling(self) -> Iterator[grpc.Channel]:
        """Gives the channel for one call, and notes how that call ends."""
        index, channel = self._route
        server = self.endpoint.servers[index]
        if channel is None:
            channel = self.endpoint.open(server)
            self._route = _Route(index, channel)
        started = time.monotonic()
        try:
            yield channel
        except grpc.RpcError as failure:
            error = _translate(failure, server)
            if isinstance(error, _errors.Unavailable):
                self._note_outage(_Route(index, channel), time.monotonic() - started)
            raise error from None
        self._down_until = 0.0
        self.successful_calls += 1

    def _note_outage(self, failed: _Route, seconds_lost: float) -> None:
        # A failed channel waits ever longer to reconnect, while a new one finds a restarted server
        # at once. Another thread may have replaced it already.
        if self._route.channel is failed.channel:
            next_index = (failed.server_index + 1) % len(self.endpoint.servers)
            self._route = _Route(next_index)
        if seconds_lost > _HUNG_SECONDS:
            down_seconds = min(_DOWN_FACTOR * seconds_lost, _LONGEST_DOWN_SECONDS)
            self._down_until = time.monotonic() + down_seconds


def _time_left(started: float, timeout: float | None) -> float | None:
    if timeout is None:
        return None
    spent = time.monotonic() - started
    return max(timeout - spent, SHORTEST_TIMEOUT)


def _translate(failure: Any, server: str) -> _errors.Error:
    code = failure.code().name
    kind = _ERRORS.get(code, _errors.Error)
    message = failure.details() or code
    if issubclass(kind, _errors.Unavailable):
        # gRPC puts a line of its own detail before the cause.
        cause = message.rpartition("Failed to connect to remote host: ")[2]
        message = f"no answer from {server}: {cause}"
    metadata = dict(failure.trailing_metadata() or ())
    return kind(message, code, metadata.get("tunedb-reason", ""))


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


@functools.lru_cache(maxsize=None)
def _paths() -> dict[str, str]:
    """Each method's path, by the name of its request."""
    paths = {}
    for module in pkgutil.iter_modules(v1.__path__):
        stub = importlib.import_module(f"{v1.__name__}.{module.name}")
        for service in stub.DESCRIPTOR.services_by_name.values():
            for method in service.methods:
                paths[method.input_type.full_name] = f"/{service.full_name}/{method.name}"
    return paths


def _path(request: Message) -> str:
    return _paths()[request.DESCRIPTOR.full_name]


_connections: dict[Endpoint, Connection] = {}
# A forked child keeps its parent's channels alive, since closing one would shut down a socket that
# the parent still uses.
_inherited_channels: list[grpc.Channel | None] = []


def connect(endpoint: Endpoint) -> Connection:
    """The connection that all of this process's clients of `endpoint` share."""
    return _connections.setdefault(endpoint, Connection(endpoint))


def _forget_inherited_channels() -> None:
    for connection in _connections.values():
        _inherited_channels.append(connection.forget_channel())


os.register_at_fork(after_in_child=_forget_inherited_channels)
