"""Sends spool files to a server, and keeps what it refuses."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Iterable

from .._connection import Connection
from .._errors import Error, InvalidArgument, NotFound, Unavailable, Unsupported
from .._values import Delivery
from ..v1 import record_service_pb2 as pb
from . import entries
from .entries import Batch, Refusal
from .folder import Folder, claimed

_REQUEST_BYTES = 32 << 20
_MOST_PROBLEMS = 1000
# What reading a damaged entry or header may raise.
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)

Timeout = Callable[[], float]
"""Gives the seconds that the next call may take."""


class Sender:
    """Sends one folder's files, from one thread at a time. `delivery` counts what it has sent."""

    def __init__(
        self, connection: Connection, folder: Folder, report: Callable[[str], None]
    ) -> None:
        self.delivery = Delivery()
        self._connection = connection
        self._folder = folder
        self._report = report
        self._waiting_for_upgrade: set[Path] = set()
        self._has_reported_toolchain = False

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
                with claimed(path) as data:
                    if data is not None:
                        self.send(path.name, data, timeout, on_disk=True)
                        path.unlink(missing_ok=True)
                        on_sent(path)
            except Unavailable:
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

    def send(self, name: str, data: bytes, timeout: Timeout, on_disk: bool) -> None:
        """Sends the content of the spool file `name`, which is `on_disk` or only in memory."""
        outcomes: list[int] = []
        refusals: list[Refusal] = []
        for batch in entries.batches(data):
            for entry, result in zip(batch.entries, self._submit(batch, timeout)):
                outcomes.append(result.outcome)
                if result.outcome == pb.OUTCOME_REFUSED:
                    refusals.append(Refusal(batch.header, entry, result.reason))
        if refusals:
            self._keep_refused(name, refusals, on_disk)
        self.delivery.added += outcomes.count(pb.OUTCOME_ADDED)
        self.delivery.duplicates += outcomes.count(pb.OUTCOME_DUPLICATE)
        self.delivery.relabelled += outcomes.count(pb.OUTCOME_RELABELLED)

    def note_refused(self, reasons: list[str], kept: Path | None) -> None:
        """Counts and reports refused records. `kept` is the file that holds them, if any."""
        self.delivery.refused += len(reasons)
        space_left = _MOST_PROBLEMS - len(self.delivery.problems)
        self.delivery.problems += reasons[:space_left]
        where = f"kept in {kept}" if kept else "could not be kept on disk"
        self._report(f"{len(reasons)} record(s) were refused, and {where}. The first: {reasons[0]}")

    def _keep_refused(self, name: str, refusals: list[Refusal], on_disk: bool) -> None:
        try:
            kept = self._folder.keep_refused(name, entries.refusals_file(refusals))
        except OSError:
            # The original file is then the only copy, and raising keeps it from being removed.
            if on_disk:
                raise
            kept = None
        self.note_refused([refusal.reason for refusal in refusals], kept)

    def _submit(self, batch: Batch, timeout: Timeout) -> list[pb.ItemResult]:
        """A result for each entry, also for those that are too damaged to send."""
        try:
            request = batch.request()
        except _DAMAGE as error:
            return [_refused(f"its settings cannot be read: {error}")] * len(batch.entries)
        damaged: dict[int, pb.ItemResult] = {}
        for index, entry in enumerate(batch.entries):
            try:
                request.items.append(entries.item(entry, has_context=bool(request.contexts)))
            except _DAMAGE as error:
                damaged[index] = _refused(f"it cannot be sent: {error}")

        results = self._call_any_release(batch, request, timeout) if request.items else []
        for index, result in damaged.items():
            results.insert(index, result)
        return results

    def _call_any_release(
        self, batch: Batch, request: pb.SubmitRecordsRequest, timeout: Timeout
    ) -> list[pb.ItemResult]:
        """Leaves the client's toolchain out for a server of release 1, as its own client did."""
        try:
            return self._call(request, timeout)
        except Unsupported:
            if batch.needs_new_server:
                raise
        if not self._has_reported_toolchain:
            self._has_reported_toolchain = True
            self._report(
                f"the server at {self._folder.address} is too old to take a toolchain for lines, "
                f"so they are stored without {request.toolchain!r}; upgrade the server"
            )
        request.toolchain = ""
        request.replace_toolchain = False
        return self._call(request, timeout)

    def _call(self, request: pb.SubmitRecordsRequest, timeout: Timeout) -> list[pb.ItemResult]:
        if request.ByteSize() > _REQUEST_BYTES:
            reason = f"it is larger than a request's limit of {_REQUEST_BYTES} bytes"
            return [_refused(reason)] * len(request.items)
        try:
            results = self._connection.call(request, pb.SubmitRecordsResponse, timeout()).results
        except (InvalidArgument, NotFound) as error:
            return [_refused(str(error))] * len(request.items)
        if len(results) != len(request.items):
            raise Error(f"the server answered for {len(results)} of {len(request.items)} records")
        return list(results)


def _refused(reason: str) -> pb.ItemResult:
    return pb.ItemResult(outcome=pb.OUTCOME_REFUSED, reason=entries.valid_text(reason))
