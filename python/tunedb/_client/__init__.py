"""`Client`: its settings, the list of its methods, and the ways in which they reach the server.

Each group of methods is a module of plain functions that take the client first. The class body
binds them, so `client.best(key)` is `lookups.best(client, key)`. A group that is reached through
`late` is imported at its first use.
"""

from __future__ import annotations

import functools
import itertools
import os
import socket
import time
from typing import TYPE_CHECKING, Any, Callable, Generator, Iterator, TypeVar

from google.protobuf.message import Message

from .. import _wire
from .._connection import Reply, connect
from .._endpoint import Endpoint
from .._errors import Error, InvalidArgument, Unavailable, report, warn
from .._notices import Outages
from .._spool.folder import spool_root
from .._spool.outboxes import adopt_orphans, outbox_for
from . import late, lookups, submitting
from .settings import Settings

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Answer = TypeVar("Answer")

_PAGE_SIZE = 1000
_unanswered_pinned_lookups = itertools.count(1)


class Client:
    """A tunedb server. It is safe to share between threads, to use after `fork` and to pickle.

    Wherever a call takes a workload, give the tuner's key as any JSON value, or a `WorkloadId` or
    `Workload`. A target is a string, a dict or TVM's own object.
    """

    submit = submitting.submit
    submit_line = submitting.submit_line
    flush = submitting.flush

    best = lookups.best
    best_many = lookups.best_many
    measured = lookups.measured

    records = late.stored_records.records
    context = late.stored_records.context
    relabel = late.stored_records.relabel
    retract = late.stored_records.retract
    restore = late.stored_records.restore
    purge = late.purging.purge

    ban = late.banning.ban
    unban = late.banning.unban
    bans = late.banning.bans

    log = late.undoing.log
    revert = late.undoing.revert
    check = late.undoing.check

    workloads = late.catalog.workloads
    workload = late.catalog.workload
    devices = late.catalog.devices
    sources = late.inventory.sources
    toolchains = late.inventory.toolchains
    compare = late.comparing.compare
    alias_devices = late.catalog.alias_devices
    unalias_device = late.catalog.unalias_device
    snapshot = late.catalog.snapshot
    snapshots = late.catalog.snapshots
    delete_snapshot = late.purging.delete_snapshot
    info = late.catalog.info

    create_suite = late.suite_methods.create_suite
    record_suite = late.suite_methods.record_suite
    suite = late.suite_methods.suite
    suites = late.suite_methods.suites
    delete_suite = late.suite_methods.delete_suite
    create_jobs_from_suite = late.suite_methods.create_jobs_from_suite

    import_log = late.files.import_log
    export_log = late.files.export_log
    backup = late.files.backup

    describe_tensor = late.tensors.describe_tensor
    attach_tensors = late.tensors.attach_tensors

    suggest = late.learning.suggest
    profile = late.learning.profile
    dataset = late.learning.dataset
    dataset_batches = late.learning.dataset_batches

    leaders = late.confirming.leaders
    confirm = late.confirming.confirm
    create_confirm_jobs = late.confirming.create_confirm_jobs
    to_time_again = late.confirming.to_time_again

    watch = late.watching.watch

    register_worker = late.fleet_workers.register_worker
    set_resource = late.fleet_workers.set_resource
    resources = late.fleet_workers.resources
    external_resources = late.fleet_workers.external_resources
    workers = late.fleet_workers.workers
    stop_worker = late.fleet_workers.stop_worker
    resume_worker = late.fleet_workers.resume_worker
    remove_worker = late.fleet_workers.remove_worker

    misses = late.fleet_jobs.misses
    export_misses = late.miss_lists.export_misses
    remove_misses = late.fleet_jobs.remove_misses
    create_job = late.fleet_jobs.create_job
    create_jobs_from_misses = late.fleet_jobs.create_jobs_from_misses
    jobs = late.fleet_jobs.jobs
    job = late.fleet_jobs.job
    cancel_job = late.fleet_jobs.cancel_job
    retry_job = late.fleet_jobs.retry_job
    lease_job = late.fleet_jobs.lease_job
    heartbeat = late.fleet_jobs.heartbeat
    finish_job = late.fleet_jobs.finish_job

    def __init__(
        self,
        address: str | None = None,
        *,
        tuner: str = "",
        target: Any = None,
        device: str | None = None,
        toolchain: str = "",
        code: str = "",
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
        """Connects on first use, so it succeeds even if no server is running.

        Args:
            address: "host:port", or "https://host:port" for TLS. Give several, with commas between,
                to use whichever answers. Default: $TUNEDB_SERVER, else 127.0.0.1:50051.
            tuner: Whose keys name the workloads. Without it, records are submitted under "custom".
            target, device, toolchain: The defaults of `submit`, `best` and `measured`. The device
                is a label for the hardware; without one it is the target's model.
            code: Which version of the kernel is measured and asked for, such as a commit.
            source: The name of this run, by which its records can be found. Default: a unique one.
            worker: Who sends the records. Default: the host's name.
            at: A revision or a snapshot's name that every read is pinned to. Default: the latest.
            timeout: The seconds that one call may take.
            strict: Whether a lookup that cannot reach the server raises. If not, it warns and
                misses. A build that is pinned with `at` should be strict.
            spool: Where records wait to be sent. Default: $TUNEDB_SPOOL, else
                ~/.local/state/tunedb/spool.
            token: For a server that asks for one. Default: $TUNEDB_TOKEN.
            ca_cert: A PEM file with the authority to trust, which switches TLS on. Default:
                $TUNEDB_CA_CERT.
            client_cert, client_key: PEM files, for a server that asks for a certificate.
                Default: $TUNEDB_CLIENT_CERT and $TUNEDB_CLIENT_KEY.
        """
        if not timeout > 0:
            raise InvalidArgument(f"timeout: {timeout} is not above 0 seconds")
        endpoint = Endpoint.of(address, token, ca_cert, client_cert, client_key)
        self.address = endpoint.address
        self.tuner = tuner
        self.target = _wire.target_text(target)
        self.device = device or ""
        self.toolchain = toolchain
        self.code = code
        self.source = source or new_source()
        self.worker = socket.gethostname() if worker is None else worker
        self.at = at
        self.timeout = timeout
        self.strict = strict
        self.spool = spool_root(spool)
        self.token = token
        self.ca_cert = ca_cert
        self.client_cert = client_cert
        self.client_key = client_key

        self._connection = connect(endpoint)
        self._unanswered_lookups = 0
        self._outages = Outages()
        self._device_check = submitting.DeviceCheck()
        self._outbox = outbox_for(self._connection, self.spool)
        self._outbox.resume()

    def replace(self, **options: Unpack[Settings]) -> Self:
        """A copy of this client with other settings, such as `timeout`, `device` or `at`."""
        settings = {**self._settings(), **options}
        return type(self)(self.address, **settings)

    def pinned(self) -> Self:
        """A client whose reads all see the database as it is now. A pinned one gives itself."""
        if self.at is not None:
            return self
        return self.replace(at=self.info().revision)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Flushes. If the server is away this warns, or raises if the client is strict."""
        try:
            self.flush()
        except Error as error:
            if self.strict:
                raise
            report(str(error))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), self.address, **self._settings()), ()

    def __repr__(self) -> str:
        return f"tunedb.Client({self.address!r}, device={self.device!r}, source={self.source!r})"

    def _settings(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in Settings.__annotations__}
        if not self.code:
            # A subclass that was written for release 1 may not take this keyword.
            del settings["code"]
        return settings

    def _read_at(self, at: int | str | None) -> str:
        """A request's `at` field: the call's own revision, else the client's, else the latest."""
        if at is None:
            at = self.at
        return "" if at is None else str(at)

    def _send_before_read(self) -> None:
        """Lets a read see what this process has submitted, and its children that have ended."""
        adopt_orphans()
        self._outbox.send_before_read(self.timeout)

    def _call(self, request: Message, reply_type: type[Reply]) -> Reply:
        """Makes a call that sees whatever this process has submitted."""
        self._send_before_read()
        return self._connection.call(request, reply_type, self.timeout)

    def _download(
        self, request: Message, reply_type: type[Reply], timeout: float | None
    ) -> Generator[Reply, None, None]:
        """Like `_call`, for a reply that is a stream."""
        self._send_before_read()
        return self._connection.download(request, reply_type, timeout)

    def _pages(self, request: Any, reply_type: type[Reply]) -> Iterator[Reply]:
        """Fetches each page when it is needed. All are of one revision."""
        request.page_size = _PAGE_SIZE
        page: Any = self._call(request, reply_type)
        yield page
        while page.next_page_token:
            request.page_token = page.next_page_token
            page = self._connection.call(request, reply_type, self.timeout)
            yield page

    def _look_up(
        self, ask: Callable[[], Answer], miss: Callable[[str], Answer], at: int | str | None = None
    ) -> Answer:
        """Gives `ask()`, or `miss(reason)` if the server is away and the client is not strict."""
        if self.strict:
            return ask()
        if self._connection.hung_recently:
            reason = f"no answer from {self.address} a moment ago"
        else:
            try:
                return ask()
            except Error as error:
                if _is_callers_mistake(error):
                    raise
                reason = str(error)
        self._unanswered_lookups += 1
        if pin := self._read_at(at):
            _warn_of_pinned_miss(pin, reason)
        else:
            # No call succeeds during an outage, so the count of successes identifies it.
            self._outages.show(self._connection.successful_calls, reason)
        return miss(reason)


def _warn_of_pinned_miss(pin: str, reason: str) -> None:
    """Every such miss makes a build differ from the one that was pinned, so each one warns."""
    # Python shows the same text only once, so each has a number.
    number = next(_unanswered_pinned_lookups)
    warn(
        f"a lookup pinned to {pin} was not answered ({number} so far): {reason}. "
        "Lookups miss until it is back; pass strict=True to make this an error"
    )


def new_source() -> str:
    """A name for a run that no other has."""
    started = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    return f"run-{started}-{os.urandom(3).hex()}"


def _is_callers_mistake(error: Error) -> bool:
    """A miss would hide such an error. A plain `Error` is the server's own failure."""
    return type(error) is not Error and not isinstance(error, Unavailable)
