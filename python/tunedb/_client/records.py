"""Listing stored records, and correcting them. A filter is given as keywords, and takes no default from the client."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from .. import _wire
from .._values import Record
from .._wire import Filter
from ..v1 import catalog_service_pb2
from ..v1 import record_service_pb2 as pb
from .base import Base

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Records(Base):
    def records(
        self,
        *,
        top: int = 0,
        at: int | str | None = None,
        include_original: bool = False,
        retracted: bool = False,
        **chosen: Unpack[Filter],
    ) -> Iterator[Record]:
        """The chosen records in stored order, or with `top` that many of one workload's fastest."""
        request = pb.ListRecordsRequest(
            filter=_wire.record_filter(chosen, self.tuner),
            top=top,
            at=self._at(at),
            include_original=include_original,
            retracted=retracted,
        )
        return (_wire.record(item) for page in self._pages(request, pb.ListRecordsResponse) for item in page.records)

    def context(self, context_id: str) -> str:
        """The text that a record's `original` needs beside it, such as a MetaSchedule module."""
        request = catalog_service_pb2.GetContextRequest(id=context_id)
        pieces = self._connection.download(request, catalog_service_pb2.GetContextResponse, self.timeout)
        return b"".join(piece.data for piece in pieces).decode()

    def relabel(self, label: str, *, dry_run: bool = False, **chosen: Unpack[Filter]) -> int:
        """Gives the chosen records the device `label`, and counts those that changed."""
        request = pb.RelabelRecordsRequest(
            filter=_wire.record_filter(chosen, self.tuner), device=label, dry_run=dry_run
        )
        return self._call(request, pb.RelabelRecordsResponse).relabelled

    def retract(self, reason: str, *, dry_run: bool = False, **chosen: Unpack[Filter]) -> int:
        """Hides the chosen records from every later read, and counts them."""
        request = pb.RetractRecordsRequest(
            filter=_wire.record_filter(chosen, self.tuner), reason=reason, dry_run=dry_run
        )
        return self._call(request, pb.RetractRecordsResponse).retracted

    def restore(self, *, dry_run: bool = False, **chosen: Unpack[Filter]) -> int:
        """Brings the chosen retracted records back, and counts them."""
        request = pb.RestoreRecordsRequest(filter=_wire.record_filter(chosen, self.tuner), dry_run=dry_run)
        return self._call(request, pb.RestoreRecordsResponse).restored
