"""A client's settings, and the ways in which its calls reach the server."""

from __future__ import annotations

import functools
import os
import socket
import time
import uuid
from typing import TYPE_CHECKING, Any, Callable, Iterator, TypedDict, TypeVar

from google.protobuf.message import Message

from .. import _wire
from .._connection import Reply, connect
from .._endpoint import Endpoint
from .._errors import Error, InvalidArgument, Unavailable, warn
from .._spool.folder import spool_root
from .._spool.outbox import outbox_for

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Answer = TypeVar("Answer")


class Options(TypedDict, total=False):
    """The keywords of `Client` that every adapter takes too."""

    target: Any
    device: str | None
    toolchain: str
    source: str | None
    worker: str | None
    at: int | str | None
    timeout: float
    strict: bool
    spool: str | os.PathLike[str] | None
    token: str | None
    ca_cert: str | os.PathLike[str] | None
    client_cert: str | os.PathLike[str] | None
    client_key: str | os.PathLike[str] | None


class Settings(Options, total=False):
    """All keywords of `Client`. It keeps each as an attribute, and is copied and pickled as these and its address."""

    tuner: str


class Base:
    def __init__(
        self,
        address: str | None = None,
        *,
        tuner: str = "",
        target: Any = None,
        device: str | None = None,
        toolchain: str = "",
        source: str | None = None,
        worker: str | None = None,
        at: int | str | None = None,
        timeout: float = 10.0,
        strict: bool = False,
        spool: str | os.PathLike[str] | None = None,
        token: str | None = None,
        ca_cert: str | os.PathLike[str] | None = None,
        client_cert: str | os.PathLike[str] | None = None,
        client_key: str | os.PathLike[str] | None = None,
    ) -> None:
        """Connects on first use, so it never fails for want of a server.

        Args:
            address: "host:port", or "https://host:port" for TLS; or several, with commas between, to use whichever
                answers. Default: $TUNEDB_SERVER, else 127.0.0.1:50051.
            tuner: Whose keys name the workloads. Without it, records are submitted under "custom".
            target, device, toolchain: What `submit`, `best` and `measured` mean unless they say otherwise.
                The device is a label for the hardware; without one it is the target's model.
            source: The name of this run, by which its records can be found. Default: a new, unique one.
            worker: Who sends the records. Default: the host's name.
            at: A revision or a snapshot's name that every read is pinned to. Default: the latest.
            timeout: The seconds that one call may take.
            strict: Whether a lookup that cannot reach the server raises, instead of warning and missing.
            spool: Where records wait to be sent. Default: $TUNEDB_SPOOL, else ~/.local/state/tunedb/spool.
            token: For a server that asks for one. Default: $TUNEDB_TOKEN.
            ca_cert: A PEM file with the authority to trust, which switches TLS on. Default: $TUNEDB_CA_CERT.
            client_cert, client_key: PEM files, for a server that asks for a certificate.
                Default: $TUNEDB_CLIENT_CERT and $TUNEDB_CLIENT_KEY.
        """
        if not timeout > 0:
            raise InvalidArgument(f"timeout: {timeout} is not above 0 seconds")
        self._connection = connect(Endpoint.of(address, token, ca_cert, client_cert, client_key))
        self.token, self.ca_cert, self.client_cert, self.client_key = token, ca_cert, client_cert, client_key
        self.address = self._connection.endpoint.address
        self.tuner = tuner
        self.target = _wire.target_text(target)
        self.device = device or ""
        self.toolchain = toolchain
        self.source = source or f"run-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:6]}"
        self.worker = socket.gethostname() if worker is None else worker
        self.at = at
        self.timeout = timeout
        self.strict = strict
        self.spool = spool_root(spool)
        self._missed = 0
        self._warned_at_answer = -1
        self._outbox = outbox_for(self._connection, self.spool)
        self._outbox.resume()

    def replace(self, **options: Unpack[Settings]) -> Self:
        """A client like this one but for `options`, such as another `timeout`, `device` or `at`."""
        return type(self)(self.address, **{**self._options(), **options})

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), self.address, **self._options()), ()

    def __repr__(self) -> str:
        return f"tunedb.Client({self.address!r}, device={self.device!r}, source={self.source!r})"

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Settings.__annotations__}

    def _at(self, at: int | str | None) -> str:
        at = self.at if at is None else at
        return "" if at is None else str(at)

    def _call(self, request: Message, reply: type[Reply]) -> Reply:
        """Makes a call that sees whatever this process has submitted."""
        self._outbox.settle(self.timeout)
        return self._connection.call(request, reply, self.timeout)

    def _pages(self, request: Any, reply: type[Reply]) -> Iterator[Reply]:
        """Fetches each page when it is needed. All are of one revision."""
        request.page_size = 1000
        page: Any = self._call(request, reply)
        yield page
        while page.next_page_token:
            request.page_token = page.next_page_token
            page = self._connection.call(request, reply, self.timeout)
            yield page

    def _look_up(self, ask: Callable[[], Answer], miss: Callable[[str], Answer]) -> Answer:
        """Gives `ask()`; or if the server is away and that is allowed, warns once an outage and gives `miss(why)`."""
        if self.strict:
            return ask()
        why = f"no answer from {self.address} a moment ago"
        if not self._connection.resting:
            try:
                return ask()
            except Error as error:
                # The other kinds are the caller's mistakes, which a miss would hide.
                if not isinstance(error, Unavailable) and type(error) is not Error:
                    raise
                why = str(error)
        self._missed += 1
        if self._warned_at_answer != self._connection.answers:
            self._warned_at_answer = self._connection.answers
            warn(f"{why}. Lookups miss until it is back; pass strict=True to make this an error")
        return miss(why)
