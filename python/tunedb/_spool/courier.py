"""Sends spool files to a server, and keeps what it refuses."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Iterable

from .._connection import Connection
from .._errors import Error, InvalidArgument, NotFound, Unavailable
from .._values import Delivery
from ..v1 import record_service_pb2 as pb
from . import entries
from .entries import Batch, Refusal
from .folder import Folder, claimed

_REQUEST_BYTES = 32 << 20
_PROBLEMS = 1000
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)

Timeout = Callable[[], float]
"""Gives the seconds that the next call may take."""


class Courier:
    """Not for two threads at once. `delivery` counts what it has sent."""

    def __init__(self, connection: Connection, folder: Folder, report: Callable[[str], None]) -> None:
        self.delivery = Delivery()
        self._connection = connection
        self._folder = folder
        self._report = report

    def send_files(self, paths: Iterable[Path], timeout: Timeout, done: Callable[[Path], object] = id) -> None:
        """Sends and removes each file that no other process holds. Raises if one has to stay."""
        failure: Exception | None = None
        for path in paths:
            try:
                with claimed(path) as data:
                    if data is not None:
                        self.send(path.name, data, timeout, on_disk=True)
                        path.unlink(missing_ok=True)
                        done(path)
            except Unavailable:
                raise
            except (Error, OSError) as error:
                # Trouble with one file must not hold up the rest.
                failure = error
        if failure:
            raise failure

    def send(self, name: str, data: bytes, timeout: Timeout, on_disk: bool) -> None:
        outcomes: list[int] = []
        refusals: list[Refusal] = []
        for batch in entries.batches(data):
            for entry, result in zip(batch.entries, self._submit(batch, timeout)):
                outcomes.append(result.outcome)
                if result.outcome == pb.OUTCOME_REFUSED:
                    refusals.append(Refusal(batch.header, entry, result.reason))
        if refusals:
            kept: Path | None = None
            try:
                kept = self._folder.keep_refused(name, entries.refusals_file(refusals))
            except OSError:
                if on_disk:
                    raise
            self.note_refused([refusal.reason for refusal in refusals], kept)
        self.delivery.added += outcomes.count(pb.OUTCOME_ADDED)
        self.delivery.duplicates += outcomes.count(pb.OUTCOME_DUPLICATE)
        self.delivery.relabelled += outcomes.count(pb.OUTCOME_RELABELLED)

    def note_refused(self, reasons: list[str], kept: Path | None) -> None:
        self.delivery.refused += len(reasons)
        self.delivery.problems += reasons[: _PROBLEMS - len(self.delivery.problems)]
        where = f"kept in {kept}" if kept else "could not be kept on disk"
        self._report(f"{len(reasons)} record(s) were refused, and {where}. The first: {reasons[0]}")

    def _submit(self, batch: Batch, timeout: Timeout) -> list[pb.ItemResult]:
        """A result for each entry, those that cannot even be sent included."""
        try:
            request = batch.request()
        except _DAMAGE as error:
            return [_refused(f"its settings cannot be read: {error}")] * len(batch.entries)
        unsent: dict[int, pb.ItemResult] = {}
        for index, entry in enumerate(batch.entries):
            try:
                request.items.append(entries.item(entry, bool(request.contexts)))
            except _DAMAGE as error:
                unsent[index] = _refused(f"it cannot be sent: {error}")
        answers = iter(self._call(request, timeout) if request.items else ())
        return [unsent[index] if index in unsent else next(answers) for index in range(len(batch.entries))]

    def _call(self, request: pb.SubmitRecordsRequest, timeout: Timeout) -> list[pb.ItemResult]:
        if request.ByteSize() > _REQUEST_BYTES:
            return [_refused(f"it is larger than a request's limit of {_REQUEST_BYTES} bytes")] * len(request.items)
        try:
            results = self._connection.call(request, pb.SubmitRecordsResponse, timeout()).results
        except (InvalidArgument, NotFound) as error:
            return [_refused(str(error))] * len(request.items)
        if len(results) != len(request.items):
            raise Error(f"the server answered for {len(results)} of {len(request.items)} records")
        return list(results)


def _refused(reason: str) -> pb.ItemResult:
    return pb.ItemResult(outcome=pb.OUTCOME_REFUSED, reason=reason.encode(errors="backslashreplace").decode())
