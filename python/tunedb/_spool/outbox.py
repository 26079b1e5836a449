"""One process's side of a spool folder: a writer, a thread that sends, and a last try."""

from __future__ import annotations

import contextlib
import shlex
import threading
import time
from pathlib import Path

from .. import _statuses
from .._backoff import Backoff
from .._connection import SHORTEST_TIMEOUT, Connection
from .._errors import (
    DeadlineExceeded,
    Error,
    PermissionDenied,
    Unavailable,
    Unsupported,
    announce,
    report,
)
from .._values import Delivery
from . import entries, family
from .entries import Header
from .folder import Folder, author_of, new_name, oldest_first
from .sender import Sender
from .submitter import Timeout
from .writer import Writer

# All in seconds.
_SEND_INTERVAL = 0.5
_SHORTEST_FLUSH_PAUSE = 0.25
_LONGEST_FLUSH_PAUSE = 2.0
# Looking for what others left means trying the lock of every worker that shares the folder.
_SCAN_INTERVAL = 10.0
_LONGEST_PAUSE = 15.0
_CALL_TIMEOUT = 30.0
EXIT_TIMEOUT = 10.0

# A call with no deadline of its own gets the time that its request needs at this speed.
_SLOWEST_BYTES_PER_SECOND = 8000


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
        self._starting = threading.RLock()
        self._has_thread = False
        self._stopped = threading.Event()
        self._note: Path | None = None
        # Whether a record in the file is sure to be sent, or at least mentioned, with no more ado.
        self._is_looked_after = False
        self._is_blocked = False
        self._trouble_of_others: Exception | None = None
        self._read_backoff = Backoff(_SEND_INTERVAL, _LONGEST_PAUSE)
        self._reads_send_from = 0.0
        self._has_announced_failure = False
        self._announced_refusals = (0, 0)

    @property
    def pending(self) -> bool:
        """Whether this process has records that the server may lack."""
        return self._writer.pending

    @property
    def is_in_use(self) -> bool:
        return self._has_thread or self.pending

    def put(self, header: Header, entry: bytes) -> None:
        if not (self._writer.append(header, entry) and self._is_looked_after):
            self._look_after_record()

    def resume(self) -> None:
        """Starts sending if an earlier run left something behind."""
        if not self._has_thread and self._folder.waiting_files():
            self._start_thread()

    def adopt(self, authors: set[str]) -> None:
        """Makes the files of these dead processes count as this one's own."""
        waiting = [path for path in self._folder.waiting_files() if author_of(path) in authors]
        refused = [path for path in self._folder.refused_files() if author_of(path) in authors]
        self._writer.sealed.update(waiting)
        # A round of sending finds that these are gone, and counts their refusals.
        names = {path.name for path in waiting}
        self._writer.sealed.update(
            self._folder.path / path.name for path in refused if path.name not in names
        )
        if self.pending:
            self._start_thread()

    def flush(self, timeout: float) -> Delivery:
        """Sends what waits, for up to `timeout` seconds. Gives what went since the last flush."""
        try:
            self._keep_sending(time.monotonic() + timeout, outlast_outage=True)
        except Error as error:
            message = f"{error}; {self._describe_unsent()}"
            raise type(error)(message, error.code, error.reason) from None
        with self._sending:
            delivery = self._sender.delivery
            self._sender.delivery = Delivery()
        return delivery

    def send_before_read(self, timeout: float) -> None:
        """Lets a read see this process's records. A failure is left for the thread to report."""
        if not self.pending or self._connection.hung_recently:
            return
        if time.monotonic() >= self._reads_send_from:
            with contextlib.suppress(Error, OSError):
                self._send_own(time.monotonic() + timeout, include_others=False)

    def finish(self, deadline: float) -> None:
        """Stops the thread, tries one last time, and says what stays. The process is exiting."""
        self.stop()
        cause: Exception | None
        try:
            self._keep_sending(deadline, outlast_outage=False)
            cause = self._trouble_of_others
        except Exception as error:
            cause = error
        with contextlib.suppress(OSError):
            self._writer.close()
        self._writer.sync()
        if cause and (self._writer.has_records_in_memory or self._count_waiting()):
            announce(f"{cause}; {self._describe_unsent()}")
        self._announce_refusals()
        if self._note and not self.pending:
            with contextlib.suppress(OSError):
                self._note.unlink()

    def stop(self) -> None:
        """From here on, each record is sent as it is submitted."""
        self._stopped.set()
        self._is_looked_after = False

    def _look_after_record(self) -> None:
        """Sees to a process's first record, and to one that nothing else would send."""
        if self._stopped.is_set():
            self.finish(self._deadline_for_one_record())
            return
        with self._starting:
            if not self._note and not self._is_looked_after:
                root = str(self._folder.path.parent)
                note = family.Note(self._folder.address, root, self._writer.author)
                self._note = family.leave_note(note)
            self._start_thread()
            self._is_looked_after = bool(self._note) or not family.may_be_terminated()
        # The parent either does not know this package, or cannot reach this process's memory.
        is_on_its_own = not self._note or self._writer.has_records_in_memory
        if is_on_its_own and family.may_be_terminated():
            self._send_at_once()

    def _send_at_once(self) -> None:
        try:
            self._send_own(self._deadline_for_one_record(), include_others=False)
        except (Error, OSError) as error:
            if not self._has_announced_failure:
                announce(f"{error}; {self._describe_unsent()}. Later ones may join them")
            self._has_announced_failure = True
        self._announce_refusals()

    def _deadline_for_one_record(self) -> float:
        return time.monotonic() + (0 if self._connection.hung_recently else EXIT_TIMEOUT)

    def _keep_sending(self, deadline: float, outlast_outage: bool) -> None:
        """Sends all that waits, and backs off while the server is busy."""
        backoff = Backoff(_SHORTEST_FLUSH_PAUSE, _LONGEST_FLUSH_PAUSE)
        while True:
            try:
                self._send_own(deadline, include_others=True)
                return
            except Unavailable as error:
                time_left = deadline - time.monotonic()
                # An error with a reason is from a server that is there, and may soon have room.
                if time_left < _SHORTEST_FLUSH_PAUSE or not (outlast_outage or error.reason):
                    raise
                time.sleep(min(backoff.next_pause(), time_left / 2))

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

        def timeout(request_bytes: int) -> float:
            if deadline is None:
                return _CALL_TIMEOUT + request_bytes / _SLOWEST_BYTES_PER_SECOND
            return max(deadline - time.monotonic(), SHORTEST_TIMEOUT)

        if not self._sending.acquire(timeout=timeout(0)):
            message = f"no answer from {self._folder.address} in time"
            raise DeadlineExceeded(message, "DEADLINE_EXCEEDED")
        try:
            if self._is_blocked:
                # The old files test the server first. Sealing a new one at every try of a long
                # outage would leave thousands of small files.
                self._is_blocked = False
                self._send_files([], timeout)
            self._writer.seal()
            self._send_from_memory(timeout)
            self._send_files(self._folder.waiting_files() if include_others else [], timeout)
        except Error as error:
            self._note_failure(error)
            raise
        else:
            self._read_backoff.reset()
            self._reads_send_from = 0.0
        finally:
            self._sending.release()

    def _note_failure(self, error: Error) -> None:
        self._is_blocked = isinstance(error, (Unavailable, PermissionDenied))
        # A server that is away costs a read nothing, and may be back for the next. One that is
        # there and refuses must not be sent everything again before each read.
        is_away = isinstance(error, Unavailable) and not _statuses.is_overload(error)
        if not is_away and not isinstance(error, Unsupported):
            self._reads_send_from = time.monotonic() + self._read_backoff.next_pause()

    def _send_from_memory(self, timeout: Timeout) -> None:
        data = self._writer.in_memory()
        if data:
            name = new_name(self._writer.author)
            self._sender.send_from_memory(
                name, data, timeout, keep=lambda left: self._writer.replace_in_memory(data, left)
            )

    def _send_files(self, other_files: list[Path], timeout: Timeout) -> None:
        """Sends this process's sealed files, and `other_files`."""
        sealed = self._writer.sealed
        # Other threads add to the set meanwhile, so each loop is over a copy.
        own_files = sealed.copy()
        if other_files:
            self._trouble_of_others = None
        try:
            paths = oldest_first([*own_files, *other_files])
            self._sender.send_files(paths, timeout, on_sent=sealed.discard)
        except (Unsupported, OSError) as error:
            # A file of another program's that cannot be sent from here is not this one's failure.
            if any(path.exists() for path in own_files):
                raise
            self._trouble_of_others = error
        for path in sealed.copy():
            if not path.exists():
                sealed.discard(path)
                self._note_refusals_of(path)

    def _note_refusals_of(self, path: Path) -> None:
        """Another process sent this file, but its submitter must hear of refusals too."""
        kept = self._folder.refused / path.name
        with contextlib.suppress(FileNotFoundError):
            self._sender.note_refused(entries.reasons(kept.read_bytes()), kept)

    def _start_thread(self) -> None:
        with self._starting:
            if self._has_thread or self._stopped.is_set():
                return
            self._has_thread = True
            # No thread can start while the interpreter exits, and `finish` then sends the records.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=self._run, name="tunedb-sender", daemon=True).start()

    def _run(self) -> None:
        """The sending thread. After a failure it warns once, and waits twice as long each time."""
        backoff = Backoff(_SEND_INTERVAL, _LONGEST_PAUSE)
        failing = False
        next_scan = 0.0
        while not self._stopped.wait(backoff.next_pause()):
            scan_is_due = time.monotonic() >= next_scan
            try:
                self._send_round(None, include_others=scan_is_due)
            except Exception as error:
                self._writer.sync()
                if not failing and not self._stopped.is_set():
                    report(
                        f"{error}. Records wait in {self._folder.path}, "
                        "and are sent as soon as that is possible"
                    )
                failing = True
            else:
                if scan_is_due:
                    next_scan = time.monotonic() + _SCAN_INTERVAL
                backoff.reset()
                failing = False

    def _count_waiting(self) -> int:
        waiting = 0
        for path in self._folder.waiting_files():
            with contextlib.suppress(OSError):
                waiting += entries.count(path.read_bytes())
        return waiting

    def _describe_unsent(self) -> str:
        count = self._count_waiting()
        records = "1 unsent record waits" if count == 1 else f"{count} unsent records wait"
        command = self._command("drain")
        text = f"{records} in {self._folder.path} for the next run, or for `{command}`"
        in_memory = entries.count(self._writer.in_memory())
        if in_memory:
            text += f"; {in_memory} are in memory only, and end with this process"
        return text

    def _announce_refusals(self) -> None:
        kept, lost = self._sender.kept_refused, self._sender.lost_refused
        kept_before, lost_before = self._announced_refusals
        self._announced_refusals = (kept, lost)
        if kept > kept_before:
            announce(
                f"{kept} refused record(s) stay in {self._folder.refused}. "
                f"`{self._command('spool')}` says why, and `drain --refused` tries them again"
            )
        if lost > lost_before:
            announce(f"{lost} refused record(s) are lost, since the spool cannot be written")

    def _command(self, name: str) -> str:
        return f"python -m tunedb {name} --spool {shlex.quote(str(self._folder.path.parent))}"
