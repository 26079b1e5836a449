"""The one place that opens channels and makes gRPC calls.

A call is named by its request's type, which belongs to exactly one method of the API. With several servers, a call
that one cannot answer goes to the next. Channels open lazily and never cross a `fork`. gRPC's errors leave here as
`tunedb.Error`.
"""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import pkgutil
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator, TypeVar

import grpc
from google.protobuf.message import Message

from . import _errors, v1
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

# After a call that hung, lookups rest this many times as long, so a silent server costs a bounded share of a run.
_REST_FACTOR = 5
_HUNG_SECONDS = 0.2


class Connection:
    """This process's channel to one endpoint. Get it from `connect`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        # The server that calls go to, and the channel to it. One value, since threads share it.
        self._current: tuple[int, grpc.Channel | None] = (0, None)
        self._rest_until = 0.0
        self.answers = 0
        """How many calls have succeeded, which tells one outage from the next."""

    @property
    def resting(self) -> bool:
        """Whether a call hung so recently that an optional one is not worth the wait."""
        return time.monotonic() < self._rest_until

    def call(self, request: Message, reply: type[Reply], timeout: float | None) -> Reply:
        def attempt(channel: grpc.Channel, left: float | None) -> Reply:
            method = channel.unary_unary(_path(request), _serialize, reply.FromString)
            return method(request, timeout=left, metadata=self.endpoint.metadata)

        return self._on_any_server(attempt, timeout)

    def download(self, request: Message, reply: type[Reply], timeout: float | None) -> Iterator[Reply]:
        """Once a server has begun to answer, no other is tried."""

        def attempt(channel: grpc.Channel, left: float | None) -> tuple[Any, list[Reply]]:
            method = channel.unary_stream(_path(request), _serialize, reply.FromString)
            replies = method(request, timeout=left, metadata=self.endpoint.metadata)
            return replies, list(itertools.islice(replies, 1))

        replies, first = self._on_any_server(attempt, timeout)
        try:
            yield from first
            with self._calling():
                yield from replies
        finally:
            replies.cancel()

    def upload(self, first: Message, rest: Iterable[Message], reply: type[Reply], timeout: float | None) -> Reply:
        # The requests can be read only once, so they must meet neither a stale channel nor a server that is away.
        self._current = self._current[0], None
        if len(self.endpoint.servers) > 1:
            self.call(catalog.GetServerInfoRequest(), catalog.GetServerInfoResponse, timeout)
        failures: list[Exception] = []

        def requests() -> Iterator[Message]:
            yield first
            try:
                yield from rest
            except Exception as failure:
                failures.append(failure)
                raise

        with self._calling() as channel:
            method = channel.stream_unary(_path(first), _serialize, reply.FromString)
            try:
                return method(requests(), timeout=timeout, metadata=self.endpoint.metadata)
            except grpc.RpcError:
                # gRPC would hide the cause behind "Exception iterating requests!".
                if failures:
                    raise failures[0] from None
                raise

    def _on_any_server(self, attempt: Callable[[grpc.Channel, float | None], Answer], timeout: float | None) -> Answer:
        """Tries each server, all within `timeout`.

        An idle channel learns that its server has restarted only by failing a call, so that try does not count.
        """
        started, failures = time.monotonic(), []
        tries = len(self.endpoint.servers) + (self._current[1] is not None)
        while True:
            try:
                with self._calling() as channel:
                    spent = time.monotonic() - started
                    return attempt(channel, None if timeout is None else max(timeout - spent, 0.001))
            except _errors.Unavailable as error:
                failures.append(str(error))
                if len(failures) == tries or isinstance(error, _errors.DeadlineExceeded):
                    raise type(error)(
                        "; ".join(failures[-len(self.endpoint.servers) :]), error.code, error.reason
                    ) from None

    @contextmanager
    def _calling(self) -> Iterator[grpc.Channel]:
        servers = self.endpoint.servers
        index, channel = self._current
        if channel is None:
            channel = self.endpoint.open(servers[index])
            self._current = index, channel
        started = time.monotonic()
        try:
            yield channel
        except grpc.RpcError as failure:
            error = _translate(failure, servers[index])
            if isinstance(error, _errors.Unavailable):
                # A failed channel waits ever longer to reconnect; a new one finds a restarted server at once.
                if self._current[1] is channel:
                    self._current = (index + 1) % len(servers), None
                lost = time.monotonic() - started
                if lost > _HUNG_SECONDS:
                    self._rest_until = time.monotonic() + _REST_FACTOR * min(lost, 20)
            raise error from None
        self._rest_until = 0.0
        self.answers += 1


def _translate(failure: Any, server: str) -> _errors.Error:
    code = failure.code().name
    kind = _ERRORS.get(code, _errors.Error)
    message = failure.details() or code
    if issubclass(kind, _errors.Unavailable):
        # gRPC puts a line of its own detail before the cause.
        cause = message.rpartition("Failed to connect to remote host: ")[2]
        message = f"no answer from {server}: {cause}"
    return kind(message, code, dict(failure.trailing_metadata() or ()).get("tunedb-reason", ""))


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


@functools.lru_cache(maxsize=None)
def _paths() -> dict[str, str]:
    """Each method's path, by the name of its request."""
    stubs = (importlib.import_module(f"{v1.__name__}.{stub.name}") for stub in pkgutil.iter_modules(v1.__path__))
    return {
        method.input_type.full_name: f"/{service.full_name}/{method.name}"
        for stub in stubs
        for service in stub.DESCRIPTOR.services_by_name.values()
        for method in service.methods
    }


def _path(request: Message) -> str:
    return _paths()[request.DESCRIPTOR.full_name]


_connections: dict[Endpoint, Connection] = {}
_inherited: list[grpc.Channel | None] = []


def connect(endpoint: Endpoint) -> Connection:
    return _connections.setdefault(endpoint, Connection(endpoint))


def _forget_channels() -> None:
    for connection in _connections.values():
        # Kept alive, since closing one here would shut down a socket that the parent still uses.
        _inherited.append(connection._current[1])
        connection._current = connection._current[0], None


os.register_at_fork(after_in_child=_forget_channels)
