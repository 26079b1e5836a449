"""The one place that makes gRPC calls.

A call is named by its request's type, which belongs to exactly one method of the API. With several
servers, a call that one cannot answer goes to the next. A call that a `fork` cuts off is made
again. gRPC's errors leave here as `tunedb.Error`. No request goes to a server that is too old to
understand all of it.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import time
from typing import Callable, Generator, Iterable, Iterator, TypeVar

import grpc
from google.protobuf.message import Message

from . import _capabilities, _errors, _forks, _statuses
from ._channels import Channel, Channels, let_grpc_shut_down
from ._endpoint import Endpoint
from ._forks import CutOffByFork
from .v1 import catalog_service_pb2 as catalog

Reply = TypeVar("Reply", bound=Message)
Answer = TypeVar("Answer")

# A call that fails only after this long has hung. The server then counts as down for a multiple of
# that time, so that a silent server costs a tuning run only a bounded share of its time.
_HUNG_SECONDS = 0.2
_DOWN_FACTOR = 5
_LONGEST_DOWN_SECONDS = 100

# A larger request may keep a slow link busy for so long that its server only seems to be silent.
_SMALL_REQUEST_BYTES = 16 << 10

# How the requests start whose replies are often as large.
_LARGE_REPLIES = ("List", "BatchGet")

# How the requests start whose calls a fork may cut off, since a repeat gives the same result.
_REPEATABLE = (
    *("Get", "BatchGet", "List", "Find", "Suggest", "Describe", "Export", "Stream", "Watch"),
    *("Submit", "Heartbeat"),
)
# The seconds that a fork lets a call run if its server may be silent.
_FORK_GRACE = 0.3
# The seconds for which forks are then left in peace.
_REST_AFTER_CUT_OFF = 1.0

SHORTEST_TIMEOUT = 0.001

# Those that a lookup uses come first.
_SERVICES = ("record", "catalog", "fleet", "learning", "suite", "admin")


class _Call:
    """One call, over all of its tries."""

    def __init__(self, request: Message, timeout: float | None, is_stream: bool) -> None:
        self.request = request
        self.is_large = request.ByteSize() > _SMALL_REQUEST_BYTES
        self.needs_patience = is_stream or self.is_large
        self.was_cut_off = False
        self.started = time.monotonic()
        self._deadline = None if timeout is None else self.started + timeout

    def time_left(self) -> float | None:
        if self._deadline is None:
            return None
        return max(self._deadline - time.monotonic(), SHORTEST_TIMEOUT)

    def cut_off_after(self) -> float | None:
        name = self.request.DESCRIPTOR.name
        if not name.startswith(_REPEATABLE):
            return None
        if not self.was_cut_off:
            return _FORK_GRACE
        # With no deadline, frequent forks could make a slow export start again for ever.
        if self._deadline is None and not name.startswith("Watch"):
            return None
        # A repeat follows an answer from the server, which is therefore slow and not silent.
        return _forks.LONGEST_WAIT


class Connection:
    """This process's way to one endpoint. `connect` gives the shared one."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.successful_calls = 0
        self._channels = Channels(endpoint)
        self._server_index = 0
        self._down_until = 0.0
        self._calls_at_fork: int | None = None

    @property
    def hung_recently(self) -> bool:
        """Whether a call hung so recently that an optional one is not worth the wait."""
        return time.monotonic() < self._down_until

    def call(self, request: Message, reply_type: type[Reply], timeout: float | None) -> Reply:
        call = _Call(request, timeout, is_stream=False)
        if len(self.endpoint.servers) > 1 and request.DESCRIPTOR.name.startswith(_LARGE_REPLIES):
            call.needs_patience = True

        def attempt(channel: Channel) -> Reply:
            self._check_capabilities(call, channel)
            with channel.in_use(call.cut_off_after()):
                return self._call_on(channel, request, reply_type, call.time_left())

        channel, reply = self._on_any_server(call, attempt)
        self._channels.give_back(channel)
        return reply

    def download(
        self,
        request: Message,
        reply_type: type[Reply],
        timeout: float | None,
        resumable: bool = False,
    ) -> Generator[Reply, None, None]:
        """Makes a call whose reply is a stream. Once a server has begun it, no other is tried.

        A `resumable` one raises CutOffByFork rather than hold up a fork.
        """
        call = _Call(request, timeout, is_stream=True)

        def attempt(channel: Channel) -> Reply | None:
            self._check_capabilities(call, channel)
            with channel.in_use(call.cut_off_after()):
                path = _path(request)
                method = channel.grpc.unary_stream(path, _serialize, reply_type.FromString)
                replies = method(request, timeout=call.time_left(), metadata=self.endpoint.metadata)
                first: Reply | None = next(replies, None)
                if first is not None:
                    channel.begin_stream(replies, _FORK_GRACE if resumable else None)
                return first

        channel, reply = self._on_any_server(call, attempt)
        try:
            while reply is not None:
                yield reply
                reply = channel.next_reply()
        except grpc.RpcError as failure:
            channel.close()
            raise _statuses.translate(failure, channel.server) from None
        except CutOffByFork:
            channel.close()
            if resumable:
                raise
            message = "this stream belongs to the process that this one was forked from"
            raise _errors.Unavailable(message, "UNAVAILABLE") from None
        except BaseException:
            channel.close()
            raise
        self._channels.give_back(channel)

    def upload(
        self,
        first: Message,
        rest: Iterable[Message],
        reply_type: type[Reply],
        timeout: float | None,
    ) -> Reply:
        """Makes a call whose request is a stream. It is tried once, since `rest` is read once."""
        call = _Call(first, timeout, is_stream=True)
        read_errors: list[Exception] = []

        def requests() -> Iterator[Message]:
            yield first
            try:
                yield from rest
            except Exception as error:
                read_errors.append(error)
                raise

        def prepare(channel: Channel) -> None:
            # That one try must meet neither a stale channel nor a server that is away.
            self._ask_capabilities(call, channel)
            self._check_capabilities(call, channel)

        channel, _ = self._on_any_server(call, prepare)
        try:
            with channel.in_use(cut_off_after=None):
                method = channel.grpc.stream_unary(_path(first), _serialize, reply_type.FromString)
                return method(requests(), timeout=call.time_left(), metadata=self.endpoint.metadata)
        except grpc.RpcError as failure:
            # gRPC would hide the cause behind "Exception iterating requests!".
            if read_errors:
                raise read_errors[0] from None
            raise _statuses.translate(failure, channel.server) from None
        finally:
            channel.close()

    def close_idle_channels(self) -> None:
        self._channels.close_idle()

    def forget_channels(self) -> None:
        self._channels = Channels(self.endpoint)
        self._calls_at_fork = self.successful_calls

    def _call_on(
        self, channel: Channel, request: Message, reply_type: type[Reply], timeout: float | None
    ) -> Reply:
        method = channel.grpc.unary_unary(_path(request), _serialize, reply_type.FromString)
        return method(request, timeout=timeout, metadata=self.endpoint.metadata)

    def _ask_capabilities(self, call: _Call, channel: Channel) -> None:
        question = catalog.GetServerInfoRequest()
        with channel.in_use(_FORK_GRACE):
            info = self._call_on(channel, question, catalog.GetServerInfoResponse, call.time_left())
        channel.capabilities = frozenset(info.capabilities)

    def _check_capabilities(self, call: _Call, channel: Channel) -> None:
        """Raises Unsupported if the server behind `channel` would ignore a part of the request."""
        needs = _capabilities.needs(call.request)
        if not needs:
            return
        # A channel outlives a restart of its server, which may come back newer or older. So what
        # it remembers is enough only to allow a request that changes no record.
        is_offered = all(need.capability in channel.capabilities for need in needs)
        if is_offered and not _capabilities.changes_records(call.request):
            return
        self._ask_capabilities(call, channel)
        for need in needs:
            if need.capability not in channel.capabilities:
                raise _errors.Unsupported(
                    f"{need.part}: the server at {self.endpoint.address} lacks the capability "
                    f'"{need.capability}", so the request was not sent; upgrade the server',
                    "UNIMPLEMENTED",
                )

    def _on_any_server(
        self, call: _Call, attempt: Callable[[Channel], Answer]
    ) -> tuple[Channel, Answer]:
        """Tries each server in turn. The caller must give the channel back, or close it."""
        server_count = len(self.endpoint.servers)
        tries = server_count
        # An idle channel learns that its server has restarted only by failing a call. And a child's
        # first channel is sometimes reset, if the fork cut off a call of its parent.
        if self._channels.has_idle or self._calls_at_fork == self.successful_calls:
            tries += 1
        failures: list[str] = []
        while True:
            index = self._server_index
            try:
                return self._on_server(index, call, attempt)
            except CutOffByFork:
                if call.was_cut_off:
                    time.sleep(min(_REST_AFTER_CUT_OFF, call.time_left() or _REST_AFTER_CUT_OFF))
                call.was_cut_off = True
            except _errors.Unavailable as error:
                # Another thread may have moved on already.
                if self._server_index == index:
                    self._server_index = (index + 1) % server_count
                failures.append(str(error))
                # The server may only have seemed silent, behind a large reply on a slow link.
                call.needs_patience |= server_count > 1
                is_refused_by_all = _statuses.is_overload(error) and len(failures) == server_count
                is_late = isinstance(error, _errors.DeadlineExceeded)
                if len(failures) == tries or is_refused_by_all or is_late:
                    message = "; ".join(failures[-server_count:])
                    raise type(error)(message, error.code, error.reason) from None

    def _on_server(
        self, index: int, call: _Call, attempt: Callable[[Channel], Answer]
    ) -> tuple[Channel, Answer]:
        server = self.endpoint.servers[index]
        if self._should_ask_first(call):
            with self._lent(call, server, patient=False) as channel:
                self._ask_capabilities(call, channel)
            self._channels.give_back(channel)
        with self._lent(call, server, call.needs_patience) as channel:
            return channel, attempt(channel)

    def _should_ask_first(self, call: _Call) -> bool:
        """Whether to see with a small question that the server answers, before making the call."""
        # A repeat may hold up a fork, and a large request cannot tell silence from a slow link.
        if call.was_cut_off or call.is_large:
            return True
        # A patient channel would be slow to fail over.
        return call.needs_patience and len(self.endpoint.servers) > 1

    @contextlib.contextmanager
    def _lent(self, call: _Call, server: str, patient: bool) -> Iterator[Channel]:
        """Gives a channel for one try, and notes how that ends. It takes it back after an error."""
        channel = self._channels.take(server, patient)
        try:
            yield channel
        except grpc.RpcError as failure:
            error = _statuses.translate(failure, server)
            if isinstance(error, _errors.Unavailable) and not _statuses.is_overload(error):
                self._note_outage(call, channel)
            self._channels.give_back(channel)
            raise error from None
        except _errors.Unsupported:
            self._channels.give_back(channel)
            raise
        except BaseException:
            channel.close()
            raise
        self._down_until = 0.0
        self.successful_calls += 1

    def _note_outage(self, call: _Call, channel: Channel) -> None:
        # A failed channel waits ever longer to reconnect, while a new one finds a restarted server
        # at once.
        channel.close()
        self._channels.close_idle()
        seconds_lost = time.monotonic() - call.started
        may_be_slow_link = call.is_large and channel.patient
        if seconds_lost > _HUNG_SECONDS and not may_be_slow_link:
            down_seconds = min(_DOWN_FACTOR * seconds_lost, _LONGEST_DOWN_SECONDS)
            self._down_until = time.monotonic() + down_seconds


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


def _path(request: Message) -> str:
    """The method that takes this request. No stub is imported past that of its service."""
    name = request.DESCRIPTOR.full_name
    return next(paths[name] for paths in map(_paths, _SERVICES) if name in paths)


@functools.lru_cache(maxsize=None)
def _paths(service_name: str) -> dict[str, str]:
    """The path of each of a service's methods, by the name of its request."""
    stub = importlib.import_module(f"tunedb.v1.{service_name}_service_pb2")
    return {
        method.input_type.full_name: f"/{service.full_name}/{method.name}"
        for service in stub.DESCRIPTOR.services_by_name.values()
        for method in service.methods
    }


_connections: dict[Endpoint, Connection] = {}


def connect(endpoint: Endpoint) -> Connection:
    """The connection that all of this process's clients of `endpoint` share."""
    return _connections.setdefault(endpoint, Connection(endpoint))


def disconnect_all() -> None:
    """For exit. If a channel with TLS is still open then, grpcio 1.70 waits and logs an error."""
    for connection in list(_connections.values()):
        connection.close_idle_channels()
    let_grpc_shut_down()


def _forget_inherited_channels() -> None:
    for connection in _connections.values():
        connection.forget_channels()


os.register_at_fork(after_in_child=_forget_inherited_channels)
