"""The one place that opens channels and makes gRPC calls.

A call is named by its request's type, which belongs to exactly one method of the API. Channels open lazily and
never cross a `fork`. gRPC's errors leave here as `tunedb.Error`.
"""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import pkgutil
import time
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Iterable, Iterator, TypeVar

import grpc
from google.protobuf.message import Message

from . import _errors, v1

Reply = TypeVar("Reply", bound=Message)
Result = TypeVar("Result")

DEFAULT_ADDRESS = "127.0.0.1:50051"

_CHANNEL_OPTIONS = (
    # Otherwise a forked child's new channel is handed its parent's sockets.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
)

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


@dataclass(frozen=True)
class Endpoint:
    """Everything that says how to reach a server. Clients with equal endpoints share a channel."""

    address: str

    @staticmethod
    def of(address: str | None) -> Endpoint:
        address = (address or os.environ.get("TUNEDB_SERVER") or DEFAULT_ADDRESS).strip()
        if address.startswith("http://"):
            address = address[len("http://") :].rstrip("/")
        return Endpoint(address)

    def open(self) -> grpc.Channel:
        return grpc.insecure_channel(self.address, options=_CHANNEL_OPTIONS)


class Connection:
    """This process's channel to one endpoint. Get it from `connect`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._channel: grpc.Channel | None = None
        self._rest_until = 0.0
        self.answers = 0
        """How many calls have succeeded, which tells one outage from the next."""

    @property
    def resting(self) -> bool:
        """Whether a call hung so recently that an optional one is not worth the wait."""
        return time.monotonic() < self._rest_until

    def call(self, request: Message, reply: type[Reply], timeout: float | None) -> Reply:
        return self._past_stale_channel(lambda left: self._call(request, reply, left), timeout)

    def download(self, request: Message, reply: type[Reply], timeout: float | None) -> Iterator[Reply]:
        def start(left: float | None) -> tuple[list[Reply], Iterator[Reply]]:
            replies = self._download(request, reply, left)
            return list(itertools.islice(replies, 1)), replies

        first, rest = self._past_stale_channel(start, timeout)
        yield from first
        yield from rest

    def _past_stale_channel(self, attempt: Callable[[float | None], Result], timeout: float | None) -> Result:
        """An idle channel learns that its server has restarted only by failing a call, so that call is made again."""
        reused, started = self._channel is not None, time.monotonic()
        try:
            return attempt(timeout)
        except _errors.Unavailable as error:
            if not reused or error.code != "UNAVAILABLE":
                raise
        return attempt(None if timeout is None else max(timeout - (time.monotonic() - started), 0.001))

    def _call(self, request: Message, reply: type[Reply], timeout: float | None) -> Reply:
        with self._calling() as channel:
            method = channel.unary_unary(_path(request), _serialize, reply.FromString)
            return method(request, timeout=timeout)

    def _download(self, request: Message, reply: type[Reply], timeout: float | None) -> Iterator[Reply]:
        with self._calling() as channel:
            method = channel.unary_stream(_path(request), _serialize, reply.FromString)
            replies = method(request, timeout=timeout)
            try:
                yield from replies
            finally:
                replies.cancel()

    def upload(self, first: Message, rest: Iterable[Message], reply: type[Reply], timeout: float | None) -> Reply:
        # The requests can be read only once, so they must not meet a stale channel.
        self._channel = None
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
                return method(requests(), timeout=timeout)
            except grpc.RpcError:
                # gRPC would hide the cause behind "Exception iterating requests!".
                if failures:
                    raise failures[0] from None
                raise

    @contextmanager
    def _calling(self) -> Iterator[grpc.Channel]:
        channel = self._channel = self._channel or self.endpoint.open()
        started = time.monotonic()
        try:
            yield channel
        except grpc.RpcError as failure:
            error = self._translate(failure)
            if isinstance(error, _errors.Unavailable):
                # A failed channel waits ever longer to reconnect; a new one finds a restarted server at once.
                self._channel = None
                lost = time.monotonic() - started
                if lost > _HUNG_SECONDS:
                    self._rest_until = time.monotonic() + _REST_FACTOR * min(lost, 20)
            raise error from None
        self._rest_until = 0.0
        self.answers += 1

    def _translate(self, failure: Any) -> _errors.Error:
        code = failure.code().name
        kind = _ERRORS.get(code, _errors.Error)
        message = failure.details() or code
        if issubclass(kind, _errors.Unavailable):
            # gRPC puts a line of its own detail before the cause.
            cause = message.rpartition("Failed to connect to remote host: ")[2]
            message = f"no answer from {self.endpoint.address}: {cause}"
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
        _inherited.append(connection._channel)
        connection._channel = None


os.register_at_fork(after_in_child=_forget_channels)
