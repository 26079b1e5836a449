"""One process's side of a spool folder: a writer, a thread that sends, and a last attempt at exit."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing.util
import os
import random
import shlex
import threading
import time
import uuid
from pathlib import Path

from .._connection import Connection
from .._endpoint import Endpoint
from .._errors import DeadlineExceeded, Error, Unavailable, report
from .._values import Delivery
from . import entries
from .courier import Courier, Timeout
from .entries import Header
from .folder import Folder
from .writer import Writer

_SEND_EVERY = 0.5
# Looking for what others left means trying the lock of every worker that shares the folder.
_SCAN_EVERY = 10.0
_LONGEST_PAUSE = 15.0
_CALL_SECONDS = 30.0
_EXIT_SECONDS = 10.0
_FORK_SECONDS = 5.0


class Outbox:
    """Get it from `outbox_for`: every client of a process with the same server and folder shares one."""

    def __init__(self, connection: Connection, root: Path) -> None:
        self._connection = connection
        self._folder = Folder(root, connection.endpoint.address)
        self._reset()

    def _reset(self) -> None:
        self._writer = Writer(self._folder)
        self._courier = Courier(self._connection, self._folder, report)
        # Held for a round of sending; taken before the writer's lock, never after.
        self._sending = threading.Lock()
        self._starting = threading.Lock()
        self._started = False
        self._stopped = threading.Event()
        self._unreachable = False
        self._paused_for_fork = False

    @property
    def pending(self) -> bool:
        """Whether this process has records that the server may lack."""
        return self._writer.pending

    def put(self, header: Header, entry: bytes) -> None:
        self._writer.append(header, entry)
        if not self._started:
            self._start()

    def resume(self) -> None:
        """Starts sending if an earlier run left something behind."""
        if not self._started and self._folder.waiting_files():
            self._start()

    def flush(self, timeout: float) -> Delivery:
        """Sends what waits, trying again for `timeout` seconds. Gives what was sent since the last flush."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._send_own(deadline, others=True)
                break
            except Unavailable as error:
                if time.monotonic() + _SEND_EVERY / 2 >= deadline:
                    raise type(error)(f"{error}; {self._what_waits()}", error.code, error.reason) from None
                time.sleep(_SEND_EVERY / 2)
        with self._sending:
            delivery, self._courier.delivery = self._courier.delivery, Delivery()
        return delivery

    def settle(self, timeout: float) -> None:
        """Lets a read see this process's own records. If they cannot be sent, the thread says so in its turn."""
        if self._writer.pending and not self._connection.resting:
            with contextlib.suppress(Error, OSError):
                self._send_own(time.monotonic() + timeout, others=False)

    def _send_own(self, deadline: float, others: bool) -> None:
        """Returns once this process's records are stored, whichever process sent them."""
        self._send_round(deadline, others)
        theirs = self._writer.sealed.copy()
        while theirs & self._writer.sealed:
            if time.monotonic() > deadline:
                raise DeadlineExceeded("another process is still sending these records", "DEADLINE_EXCEEDED")
            time.sleep(0.01)
            self._send_round(deadline, others=False)

    def _send_round(self, deadline: float | None, others: bool) -> None:
        def timeout() -> float:
            return _CALL_SECONDS if deadline is None else max(deadline - time.monotonic(), 0.001)

        if not self._sending.acquire(timeout=timeout()):
            raise DeadlineExceeded(f"no answer from {self._folder.address} in time", "DEADLINE_EXCEEDED")
        try:
            writer = self._writer
            unreachable, self._unreachable = self._unreachable, False
            if unreachable:
                # Sealing at every attempt of a long outage would leave thousands of small files.
                self._send_files([], timeout)
            writer.seal()
            held = writer.held()
            if held:
                self._courier.send(f"{uuid.uuid4().hex}.spool", held, timeout, on_disk=False)
                writer.forget_held(held)
            self._send_files(self._folder.waiting_files() if others else [], timeout)
        except Unavailable:
            self._unreachable = True
            raise
        finally:
            self._sending.release()

    def _send_files(self, others: list[Path], timeout: Timeout) -> None:
        sealed = self._writer.sealed
        self._courier.send_files(dict.fromkeys(sorted(sealed.copy()) + others), timeout, sealed.discard)
        for path in sealed.copy():
            if not path.exists():
                # Another process sent it, but whoever submitted the records must hear of refusals too.
                sealed.discard(path)
                kept = self._folder.refused / path.name
                with contextlib.suppress(FileNotFoundError):
                    self._courier.note_refused(entries.reasons(kept.read_bytes()), kept)

    def _start(self) -> None:
        with self._starting:
            if self._started:
                return
            self._started = True
            atexit.register(self._finish)
            # A child of multiprocessing leaves without running atexit's functions.
            multiprocessing.util.Finalize(None, self._finish, exitpriority=0)
            # No thread can start while the interpreter exits; the records are on disk for the next run.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=self._run, name="tunedb-sender", daemon=True).start()

    def _run(self) -> None:
        pause, failing, next_scan = _SEND_EVERY, False, 0.0
        while not self._stopped.wait(pause * random.SystemRandom().uniform(0.5, 1)):
            try:
                scan = time.monotonic() >= next_scan
                self._send_round(None, others=scan)
                if scan:
                    next_scan = time.monotonic() + _SCAN_EVERY
                pause, failing = _SEND_EVERY, False
            except (Error, OSError) as error:
                self._writer.sync()
                if not failing and not self._stopped.is_set():
                    report(f"{error}. Records wait in {self._folder.path}, and are sent as soon as that is possible")
                pause, failing = min(2 * pause, _LONGEST_PAUSE), True

    def _finish(self) -> None:
        if not self._started or self._stopped.is_set():
            return
        self._stopped.set()
        try:
            self._send_own(time.monotonic() + _EXIT_SECONDS, others=True)
        except (Error, OSError) as error:
            self._writer.sync()
            report(f"{error}; {self._what_waits()}")
        with contextlib.suppress(OSError):
            self._writer.close()

    def _what_waits(self) -> str:
        command = f"python -m tunedb drain --spool {shlex.quote(str(self._folder.path.parent))}"
        in_memory = entries.count(self._writer.held())
        warning = f"; {in_memory} are in memory only, and end with this process" if in_memory else ""
        return f"unsent records wait in {self._folder.path} for the next run, or for `{command}`{warning}"


_outboxes: dict[tuple[Endpoint, Path], Outbox] = {}


def outbox_for(connection: Connection, root: Path) -> Outbox:
    key = (connection.endpoint, root)
    return _outboxes.get(key) or _outboxes.setdefault(key, Outbox(connection, root))


def _pause_senders() -> None:
    """gRPC cannot prepare for a fork while a thread is inside a call."""
    for outbox in list(_outboxes.values()):
        outbox._paused_for_fork = outbox._sending.acquire(timeout=_FORK_SECONDS)


def _resume_senders() -> None:
    for outbox in list(_outboxes.values()):
        if outbox._paused_for_fork:
            outbox._paused_for_fork = False
            outbox._sending.release()


def _start_afresh() -> None:
    """The parent still sends its own records; the child starts with none."""
    for outbox in _outboxes.values():
        outbox._reset()


os.register_at_fork(before=_pause_senders, after_in_parent=_resume_senders, after_in_child=_start_afresh)
