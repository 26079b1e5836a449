"""The client's methods that list and correct stored records.

A filter is given as keywords. It does not default to the client's target or device.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from .. import _wire
from .._values import Record
from .._wire import Filter
from ..v1 import catalog_service_pb2 as catalog_pb
from ..v1 import record_service_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client


def records(
    client: Client,
    *,
    top: int = 0,
    at: int | str | None = None,
    include_original: bool = False,
    retracted: bool = False,
    **conditions: Unpack[Filter],
) -> Iterator[Record]:
    """The chosen records in stored order, or with `top` that many of one workload's fastest."""
    request = pb.ListRecordsRequest(
        filter=_wire.record_filter(conditions, client.tuner),
        top=top,
        at=client._read_at(at),
        include_original=include_original,
        retracted=retracted,
    )
    pages = client._pages(request, pb.ListRecordsResponse)
    return (_wire.record(message) for page in pages for message in page.records)


def context(client: Client, context_id: str) -> str:
    """The text that a record's `original` needs beside it, such as a module or a file's header."""
    request = catalog_pb.GetContextRequest(id=context_id)
    pieces = client._connection.download(request, catalog_pb.GetContextResponse, client.timeout)
    return b"".join(piece.data for piece in pieces).decode()


def relabel(
    client: Client, label: str, *, dry_run: bool = False, **conditions: Unpack[Filter]
) -> int:
    """Gives the chosen records the device `label`, and counts those that changed."""
    record_filter = _wire.record_filter(conditions, client.tuner)
    request = pb.RelabelRecordsRequest(filter=record_filter, device=label, dry_run=dry_run)
    return client._call(request, pb.RelabelRecordsResponse).relabelled


def retract(
    client: Client, reason: str, *, dry_run: bool = False, **conditions: Unpack[Filter]
) -> int:
    """Hides the chosen records from every later read, and counts them."""
    record_filter = _wire.record_filter(conditions, client.tuner)
    request = pb.RetractRecordsRequest(filter=record_filter, reason=reason, dry_run=dry_run)
    return client._call(request, pb.RetractRecordsResponse).retracted


def restore(client: Client, *, dry_run: bool = False, **conditions: Unpack[Filter]) -> int:
    """Brings the chosen retracted records back, and counts them."""
    record_filter = _wire.record_filter(conditions, client.tuner)
    request = pb.RestoreRecordsRequest(filter=record_filter, dry_run=dry_run)
    return client._call(request, pb.RestoreRecordsResponse).restored
