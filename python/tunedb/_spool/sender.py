"""Sends spool files to a server. What it refuses is set aside, and the rest of a file waits."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import Callable, Iterable

from .. import _statuses
from .._connection import Connection
from .._errors import DeadlineExceeded, Error, PermissionDenied, Unavailable, Unsupported
from .._values import Delivery
from ..v1 import record_service_pb2 as pb
from . import entries, folder
from .entries import Batch, Unstored
from .submitter import Outcome, Submitter, Timeout, refused

_MOST_PROBLEMS = 1000
# Batches shrink to this on a slow link or for a busy server, and grow again after a quick call.
_SMALLEST_BATCH_BYTES = 16 << 10
_QUICK_SECONDS = 2.0


class _Pass:
    """What came of trying each record of a file once."""

    def __init__(self) -> None:
        self.unstored: list[Unstored] = []
        """After a failure with nothing stored, this may lack some: the whole file has to stay."""
        self.stored_any = False
        self.failure: Error | None = None
        """Why some records got no answer. With none, all of `unstored` were refused."""


class Sender:
    """Sends one folder's files, from one thread at a time. `delivery` counts what it has sent."""

    def __init__(
        self, connection: Connection, spool_folder: folder.Folder, report: Callable[[str], None]
    ) -> None:
        self.delivery = Delivery()
        self.stored = 0
        """The records that the server has taken. Unlike `delivery`, it is never reset."""
        self.kept_refused = 0
        self.lost_refused = 0
        self.was_too_much = False
        """Whether the last batch failed in a way that a smaller or later one may not."""
        self._folder = spool_folder
        self._report = report
        self._submitter = Submitter(connection, report)
        self._batch_bytes = entries.BATCH_BYTES
        self._waiting_for_upgrade: set[Path] = set()
        # For each record that made a call fail on its own: `stored` before that try.
        self._suspects: dict[int, int] = {}

    def send_files(
        self,
        paths: Iterable[Path],
        timeout: Timeout,
        on_sent: Callable[[Path], object] = lambda _: None,
    ) -> None:
        """Sends and removes each file that no other process holds. Raises if one has to stay."""
        failure: Exception | None = None
        too_old: Unsupported | None = None
        for path in paths:
            if too_old and path in self._waiting_for_upgrade:
                continue
            try:
                if self._send_file(path, timeout):
                    on_sent(path)
            except (Unavailable, PermissionDenied):
                # Every other file would fare the same.
                raise
            except Unsupported as error:
                self._waiting_for_upgrade.add(path)
                too_old = error
            except (Error, OSError) as error:
                # Trouble with one file must not hold up the rest.
                failure = error
        if failure:
            raise failure
        if too_old:
            raise too_old

    def send_from_memory(
        self, name: str, data: bytes, timeout: Timeout, keep: Callable[[bytes], None]
    ) -> None:
        """Sends what could not be written to a file. `keep` is given what is left of it."""
        done = self._send(data, timeout)
        if done.failure:
            keep(entries.file_of(done.unstored) if done.stored_any else data)
            raise done.failure
        keep(b"")
        try:
            self._set_aside(name, done.unstored)
        except OSError:
            self.note_refused([record.reason for record in done.unstored], None)

    def note_refused(self, reasons: list[str], kept: Path | None) -> None:
        """Counts and reports refused records. `kept` is the file that holds them, if any."""
        if not reasons:
            return
        self.delivery.refused += len(reasons)
        space_left = _MOST_PROBLEMS - len(self.delivery.problems)
        self.delivery.problems += reasons[:space_left]
        if kept:
            self.kept_refused += len(reasons)
        else:
            self.lost_refused += len(reasons)
        where = f"kept in {kept}" if kept else "could not be kept on disk"
        self._report(f"{len(reasons)} record(s) were refused, and {where}. The first: {reasons[0]}")

    def _send_file(self, path: Path, timeout: Timeout) -> bool:
        """False if another process holds the file, or has removed it."""
        with folder.claimed(path) as data:
            if data is None:
                return False
            done = self._send(data, timeout)
            if done.failure:
                # Refused records stay too, so that a file's are all set aside at once.
                if done.stored_any:
                    with contextlib.suppress(OSError):
                        folder.replace(path, entries.file_of(done.unstored))
                raise done.failure
            # If this raises, the file stays as the only copy of its refused records.
            self._set_aside(path.name, done.unstored)
            path.unlink(missing_ok=True)
            return True

    def _set_aside(self, name: str, refusals: list[Unstored]) -> None:
        if refusals:
            kept = self._folder.keep_refused(name, entries.file_of(refusals))
            self.note_refused([refusal.reason for refusal in refusals], kept)

    def _send(self, data: bytes, timeout: Timeout) -> _Pass:
        first = self._try_each(data, timeout)
        if not first.stored_any or type(first.failure) is not Error:
            return first
        # The server works, so a record that fails a second time is itself to blame.
        second = self._try_each(entries.file_of(first.unstored), timeout)
        if second.failure and not second.stored_any:
            return first
        second.stored_any = True
        return second

    def _try_each(self, data: bytes, timeout: Timeout) -> _Pass:
        done = _Pass()
        stored_before = self.stored
        stopped_by: Error | None = None
        self._submitter.start_afresh()
        for batch in entries.batches(data, lambda: self._batch_bytes):
            outcomes: list[Outcome] = [None] * len(batch.entries)
            if stopped_by is None:
                stopped_by = self._submit(batch, timeout, outcomes)
            for entry, outcome in zip(batch.entries, outcomes):
                if isinstance(outcome, Error):
                    outcome = self._judge(hash((batch.header, entry)), outcome, stored_before)
                if outcome is None:
                    done.failure = stopped_by or self._submitter.last_failure
                    done.unstored.append(Unstored(batch.header, entry))
                elif outcome.outcome == pb.OUTCOME_REFUSED:
                    reason = outcome.reason or "no reason was given"
                    done.unstored.append(Unstored(batch.header, entry, reason))
                else:
                    self._count(outcome)
            done.stored_any = self.stored > stored_before
            if stopped_by and not done.stored_any:
                # The file stays as it is, so the rest need not be read.
                done.failure = stopped_by
                break
        return done

    def _submit(self, batch: Batch, timeout: Timeout, outcomes: list[Outcome]) -> Error | None:
        """Fits the size of later batches to how this one fares. Gives the error that ended it."""
        started = time.monotonic()
        self.was_too_much = False
        try:
            self._submitter.submit(batch, timeout, outcomes)
        except Error as error:
            is_slow = isinstance(error, DeadlineExceeded) and batch.size > _SMALLEST_BATCH_BYTES
            self.was_too_much = is_slow or _statuses.is_overload(error)
            if self.was_too_much:
                self._batch_bytes = max(batch.size // 4, _SMALLEST_BATCH_BYTES)
            return error
        if time.monotonic() - started < _QUICK_SECONDS:
            self._batch_bytes = min(2 * self._batch_bytes, entries.BATCH_BYTES)
        return None

    def _judge(self, record: int, error: Error, stored_before: int) -> pb.ItemResult | None:
        """Refuses a record that fails again although the server has stored others meanwhile."""
        if record in self._suspects and self._suspects[record] < self.stored:
            return refused(f"the server fails on this record: {error}")
        self._suspects[record] = stored_before
        return None

    def _count(self, result: pb.ItemResult) -> None:
        self.stored += 1
        if result.outcome == pb.OUTCOME_ADDED:
            self.delivery.added += 1
        elif result.outcome == pb.OUTCOME_DUPLICATE:
            self.delivery.duplicates += 1
        elif result.outcome == pb.OUTCOME_RELABELLED:
            self.delivery.relabelled += 1
