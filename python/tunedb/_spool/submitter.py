"""Turns one batch into calls, and finds the records that are to blame when a whole call fails."""

from __future__ import annotations

from typing import Callable, Union

from .. import _statuses
from .._connection import Connection
from .._errors import Error, InvalidArgument, NotFound, Unavailable, Unsupported
from ..v1 import record_service_pb2 as pb
from . import entries
from .entries import Batch

_REQUEST_BYTES = 32 << 20
_REASON_CHARACTERS = 1000
# After this many failed calls in a row the server is at fault, and batches are not split further.
_MOST_FAILURES = 32

Timeout = Callable[[int], float]
"""Gives the seconds that the next call may take, from the bytes of its request."""

Outcome = Union[pb.ItemResult, Error, None]
"""The server's answer for a record; or the error of a call with only that record; or nothing."""


class Submitter:
    """Submits batches, from one thread at a time."""

    def __init__(self, connection: Connection, report: Callable[[str], None]) -> None:
        self.last_failure: Error | None = None
        """The latest error that left records without an answer."""
        self._connection = connection
        self._report = report
        self._failures_in_a_row = 0
        self._has_reported_toolchain = False

    def start_afresh(self) -> None:
        self.last_failure = None
        self._failures_in_a_row = 0

    def submit(self, batch: Batch, timeout: Timeout, outcomes: list[Outcome]) -> None:
        """Fills in the outcome of each entry. Raises if no record could be stored now."""
        try:
            request = batch.request()
        except MemoryError:
            raise
        except Exception as error:
            outcomes[:] = [refused(f"its settings cannot be read: {error}")] * len(outcomes)
            return
        items: dict[int, pb.SubmitItem] = {}
        for index, entry in enumerate(batch.entries):
            try:
                items[index] = entries.item(entry, has_context=bool(request.contexts))
            except MemoryError:
                raise
            except Exception as error:
                outcomes[index] = refused(f"it cannot be sent: {error}")

        def call(indexes: list[int]) -> list[pb.ItemResult]:
            del request.items[:]
            request.items.extend(items[index] for index in indexes)
            return self._call_any_release(batch, request, timeout)

        if items:
            self._submit_part(list(items), call, outcomes, is_whole=True)

    def _submit_part(
        self,
        indexes: list[int],
        call: Callable[[list[int]], list[pb.ItemResult]],
        outcomes: list[Outcome],
        is_whole: bool,
    ) -> None:
        """If the call fails as a whole, tries each half, so that one record costs no other."""
        failure = self._try(indexes, call, outcomes)
        if failure is None:
            return
        if _is_refusal(failure):
            # If the request is refused with no records too, its settings are to blame.
            if len(indexes) == 1 or (is_whole and _is_refusal(self._try([], call, outcomes))):
                for index in indexes:
                    outcomes[index] = refused(str(failure))
                return
        else:
            self.last_failure = failure
            self._failures_in_a_row += 1
            if len(indexes) == 1:
                outcomes[indexes[0]] = failure
                return
        middle = len(indexes) // 2
        for half in (indexes[:middle], indexes[middle:]):
            if self._failures_in_a_row < _MOST_FAILURES or _is_refusal(failure):
                self._submit_part(half, call, outcomes, is_whole=False)

    def _try(
        self,
        indexes: list[int],
        call: Callable[[list[int]], list[pb.ItemResult]],
        outcomes: list[Outcome],
    ) -> Error | None:
        """Gives the call's error if its records may have caused it, and raises any other."""
        try:
            results = call(indexes)
        except Error as error:
            if _is_refusal(error) or _may_be_caused_by_records(error):
                return error
            raise
        self._failures_in_a_row = 0
        for index, result in zip(indexes, results):
            outcomes[index] = result
        return None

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
            address = self._connection.endpoint.address
            self._report(
                f"the server at {address} is too old to take a toolchain for lines, "
                f"so they are stored without {request.toolchain!r}; upgrade the server"
            )
        request.toolchain = ""
        request.replace_toolchain = False
        return self._call(request, timeout)

    def _call(self, request: pb.SubmitRecordsRequest, timeout: Timeout) -> list[pb.ItemResult]:
        size = request.ByteSize()
        if size > _REQUEST_BYTES:
            raise InvalidArgument(f"it is larger than a request's limit of {_REQUEST_BYTES} bytes")
        results = self._connection.call(request, pb.SubmitRecordsResponse, timeout(size)).results
        if len(results) != len(request.items):
            raise Error(f"the server answered for {len(results)} of {len(request.items)} records")
        return list(results)


def refused(reason: str) -> pb.ItemResult:
    reason = entries.valid_text(reason[:_REASON_CHARACTERS])
    return pb.ItemResult(outcome=pb.OUTCOME_REFUSED, reason=reason)


def _is_refusal(error: Error | None) -> bool:
    """Whether the same request would always get this error."""
    if isinstance(error, (InvalidArgument, NotFound)):
        return True
    return error is not None and error.reason == _statuses.TOO_LARGE_FOR_PROXY


def _may_be_caused_by_records(error: Error) -> bool:
    """A server that is broken gives these too."""
    is_vague = error.code in ("INTERNAL", "UNKNOWN", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION")
    return is_vague and not isinstance(error, Unavailable)
