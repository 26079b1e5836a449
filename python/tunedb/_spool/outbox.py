"""One process's side of a spool folder: a writer, a thread that sends, and a last try at exit."""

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
from typing import Callable

from .._connection import SHORTEST_TIMEOUT, Connection
from .._endpoint import Endpoint
from .._errors import DeadlineExceeded, Error, Unavailable, Unsupported, report
from .._values import Delivery
from . import entries
from .entries import Header
from .folder import Folder, oldest_first
from .sender import Sender, Timeout
from .writer import Writer

# All in seconds.
_SEND_INTERVAL = 0.5
_FLUSH_RETRY_INTERVAL = 0.25
# Looking for what others left means trying the lock of every worker that shares the folder.
_SCAN_INTERVAL = 10.0
_LONGEST_PAUSE = 15.0
_CALL_TIMEOUT = 30.0
_EXIT_TIMEOUT = 10.0
_FORK_TIMEOUT = 5.0


class Outbox:
    """Gets records to one server. The clients of a process share one, through `outbox_for`."""

    def __init__(self, connection: Connection, root: Path) -> None:
        self._connection = connection
        self._folder = Folder(root, connection.endpoint.address)
        self.reset()

    def reset(self) -> None:
        """Starts with no records, as a forked child does. Its parent still sends its own."""
        self._writer = Writer(self._folder)
        self._sender = Sender(self._connection, self._folder, report)
        # This is held for a round of sending. Take it before the writer's lock, never after.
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
        """Sends what waits, for up to `timeout` seconds. Gives what went since the last flush."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._send_own(deadline, include_others=True)
                break
            except (Unavailable, Unsupported) as error:
                is_late = time.monotonic() + _FLUSH_RETRY_INTERVAL >= deadline
                if is_late or isinstance(error, Unsupported):
                    message = f"{error}; {self._describe_unsent()}"
                    raise type(error)(message, error.code, error.reason) from None
                time.sleep(_FLUSH_RETRY_INTERVAL)
        with self._sending:
            delivery = self._sender.delivery
            self._sender.delivery = Delivery()
        return delivery

    def send_before_read(self, timeout: float) -> None:
        """Lets a read see this process's records. A failure is left for the thread to report."""
        if self._writer.pending and not self._connection.hung_recently:
            with contextlib.suppress(Error, OSError):
                self._send_own(time.monotonic() + timeout, include_others=False)

    def pause_for_fork(self) -> None:
        """gRPC cannot prepare for a fork while a thread is inside a call."""
        self._paused_for_fork = self._sending.acquire(timeout=_FORK_TIMEOUT)

    def resume_after_fork(self) -> None:
        if self._paused_for_fork:
            self._paused_for_fork = False
            self._sending.release()

    def _send_own(self, deadline: float, include_others: bool) -> None:
        """Returns once this process's records are stored, whichever process sent them."""
        self._send_round(deadline, include_others)
        # What is still sealed after a round is locked by another process, which is sending it.
        locked_by_others = self._writer.sealed.copy()
        while locked_by_others & self._writer.sealed:
            if time.monotonic() > deadline:
                message = "another process is still sending these records"
                raise DeadlineExceeded(message, "DEADLINE_EXCEEDED")
            time.sleep(0.01)
            self._send_round(deadline, include_others=False)

    def _send_round(self, deadline: float | None, include_others: bool) -> None:
        """Tries once to send this process's records, and perhaps those that others left."""

        def timeout() -> float:
            if deadline is None:
                return _CALL_TIMEOUT
            return max(deadline - time.monotonic(), SHORTEST_TIMEOUT)

        if not self._sending.acquire(timeout=timeout()):
            message = f"no answer from {self._folder.address} in time"
            raise DeadlineExceeded(message, "DEADLINE_EXCEEDED")
        try:
            if self._unreachable:
                # The old files test the server first. Sealing a new one at every try of a long
                # outage would leave thousands of small files.
                self._unreachable = False
                self._send_files([], timeout)
            self._writer.seal()
            self._send_from_memory(timeout)
            self._send_files(self._folder.waiting_files() if include_others else [], timeout)
        except Unavailable:
            self._unreachable = True
            raise
        finally:
            self._sending.release()

    def _send_from_memory(self, timeout: Timeout) -> None:
        data = self._writer.in_memory()
        if data:
            self._sender.send(f"{uuid.uuid4().hex}.spool", data, timeout, on_disk=False)
            self._writer.forget_in_memory(data)

    def _send_files(self, other_files: list[Path], timeout: Timeout) -> None:
        """Sends this process's sealed files, and `other_files`."""
        sealed = self._writer.sealed
        # Other threads add to the set meanwhile, so each loop is over a copy.
        own_files = sealed.copy()
        try:
            paths = oldest_first([*own_files, *other_files])
            self._sender.send_files(paths, timeout, on_sent=sealed.discard)
        except Unsupported:
            # Records that another program left for a newer server are not this one's failure.
            if any(path.exists() for path in own_files):
                raise
        for path in sealed.copy():
            if not path.exists():
                sealed.discard(path)
                self._note_refusals_of(path)

    def _note_refusals_of(self, path: Path) -> None:
        """Another process sent this file, but its submitter must hear of refusals too."""
        kept = self._folder.refused / path.name
        with contextlib.suppress(FileNotFoundError):
            self._sender.note_refused(entries.reasons(kept.read_bytes()), kept)

    def _start(self) -> None:
        with self._starting:
            if self._started:
                return
            self._started = True
            atexit.register(self._finish)
            # A child of multiprocessing leaves without running atexit's functions.
            multiprocessing.util.Finalize(None, self._finish, exitpriority=0)
            # No thread can start while the interpreter exits. The next run then sends the records.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=self._run, name="tunedb-sender", daemon=True).start()

    def _run(self) -> None:
        """The sending thread. After a failure it warns once, and waits twice as long each time."""
        pause = _SEND_INTERVAL
        failing = False
        next_scan = 0.0
        # Random pauses keep a fleet from calling in step. The tuner's own seed is left alone.
        jitter = random.SystemRandom()
        while not self._stopped.wait(pause * jitter.uniform(0.5, 1)):
            scan_is_due = time.monotonic() >= next_scan
            try:
                self._send_round(None, include_others=scan_is_due)
            except (Error, OSError) as error:
                self._writer.sync()
                if not failing and not self._stopped.is_set():
                    report(
                        f"{error}. Records wait in {self._folder.path}, "
                        "and are sent as soon as that is possible"
                    )
                pause = min(2 * pause, _LONGEST_PAUSE)
                failing = True
            else:
                if scan_is_due:
                    next_scan = time.monotonic() + _SCAN_INTERVAL
                pause = _SEND_INTERVAL
                failing = False

    def _finish(self) -> None:
        """Stops the thread and tries one last time, as the process exits."""
        if not self._started or self._stopped.is_set():
            return
        self._stopped.set()
        try:
            self._send_own(time.monotonic() + _EXIT_TIMEOUT, include_others=True)
        except (Error, OSError) as error:
            self._writer.sync()
            report(f"{error}; {self._describe_unsent()}")
        with contextlib.suppress(OSError):
            self._writer.close()

    def _describe_unsent(self) -> str:
        folder = self._folder.path
        command = f"python -m tunedb drain --spool {shlex.quote(str(folder.parent))}"
        text = f"unsent records wait in {folder} for the next run, or for `{command}`"
        in_memory = entries.count(self._writer.in_memory())
        if in_memory:
            text += f"; {in_memory} are in memory only, and end with this process"
        return text


_outboxes: dict[tuple[Endpoint, Path], Outbox] = {}


def outbox_for(connection: Connection, root: Path) -> Outbox:
    key = (connection.endpoint, root)
    if key in _outboxes:
        return _outboxes[key]
    # If two threads get here at once, both must end up with the same outbox.
    return _outboxes.setdefault(key, Outbox(connection, root))


def _for_each_outbox(action: Callable[[Outbox], None]) -> None:
    for outbox in list(_outboxes.values()):
        action(outbox)


os.register_at_fork(
    before=lambda: _for_each_outbox(Outbox.pause_for_fork),
    after_in_parent=lambda: _for_each_outbox(Outbox.resume_after_fork),
    after_in_child=lambda: _for_each_outbox(Outbox.reset),
)
