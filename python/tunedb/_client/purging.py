"""The client's methods that delete for good: records and snapshots. They need an admin token."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _wire
from .._catalog_values import Snapshot
from .._errors import InvalidArgument, report
from .._wire import Filter
from ..v1 import catalog_service_pb2, purge_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client


@dataclass(frozen=True)
class Purged:
    """What a purge deleted, and how many of the chosen records it kept for each reason."""

    purged: int
    kept_for_snapshots: int
    kept_as_best: int
    kept_as_evidence: int
    revision: int
    bytes_before: int
    bytes_after: int
    warnings: list[str]


def purge(
    client: Client,
    *,
    retracted: bool = False,
    older_than: datetime.timedelta | float | None = None,
    keep_top: int = 0,
    dry_run: bool = False,
    timeout: float | None = None,
    **conditions: Unpack[Filter],
) -> Purged:
    """Deletes the retracted records, or those measured longer ago than `older_than` seconds.

    Each place keeps its `keep_top` best configs, and every record that a snapshot shows is kept.
    Nothing undoes a purge. It may take minutes, so it has no time limit but `timeout`.
    """
    if retracted == (older_than is not None):
        raise InvalidArgument("give either retracted=True or older_than")
    if keep_top < 0:
        raise InvalidArgument(f"keep_top: {keep_top} is below 0")
    for name, value in conditions.items():
        if value is None or (isinstance(value, str) and not value.strip()):
            raise InvalidArgument(f"{name}: is empty, and so would choose every record")
    request = purge_pb2.PurgeRecordsRequest(
        filter=_wire.record_filter(conditions, client.tuner), keep_top=keep_top, dry_run=dry_run
    )
    if older_than is None:
        request.retracted = True
    elif isinstance(older_than, datetime.timedelta):
        request.older_than = older_than.total_seconds()
    else:
        request.older_than = older_than

    client._send_before_read()
    reply = client._connection.call(request, purge_pb2.PurgeRecordsResponse, timeout)
    for warning in reply.warnings:
        report(warning)
    return _wire.to_dataclass(Purged, reply)


def delete_snapshot(client: Client, name: str) -> Snapshot:
    """Removes a snapshot's name, so that its records can be purged. Raises NotFound if unknown."""
    request = catalog_service_pb2.DeleteSnapshotRequest(name=name)
    reply = client._call(request, catalog_service_pb2.DeleteSnapshotResponse)
    return _wire.to_dataclass(Snapshot, reply.snapshot)
