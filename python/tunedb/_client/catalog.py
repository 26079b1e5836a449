"""The client's methods that say what is stored: workloads, devices and snapshots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator

from .. import _wire
from .._catalog_values import Device, ServerInfo, Snapshot
from .._values import Workload
from ..v1 import catalog_service_pb2 as pb

if TYPE_CHECKING:
    from . import Client


def workloads(
    client: Client,
    *,
    tuner: str = "",
    name: str = "",
    device: str = "",
    at: int | str | None = None,
) -> Iterator[Workload]:
    """The workloads that have records. `name` matches any part of a workload's name."""
    request = pb.ListWorkloadsRequest(tuner=tuner, name=name, device=device, at=client._read_at(at))
    for page in client._pages(request, pb.ListWorkloadsResponse):
        for message in page.workloads:
            yield _wire.workload(message)


def workload(
    client: Client,
    workload: Any,
    *,
    tuner: str | None = None,
    variant: str | None = None,
    at: int | str | None = None,
) -> Workload:
    """One workload, with its tensors and where it was tuned. Raises NotFound if it is unknown."""
    reference = _wire.workload_ref(workload, tuner or client.tuner, variant)
    request = pb.GetWorkloadRequest(workload=reference, at=client._read_at(at))
    reply = client._call(request, pb.GetWorkloadResponse)
    return _wire.workload(reply.workload, reply.coverage)


def devices(client: Client, *, at: int | str | None = None) -> Iterator[Device]:
    """The devices that have records, by name."""
    request = pb.ListDevicesRequest(at=client._read_at(at))
    for page in client._pages(request, pb.ListDevicesResponse):
        for message in page.devices:
            yield _wire.to_dataclass(Device, message)


def alias_devices(client: Client, device: str, alias: str) -> bool:
    """Makes `alias` another name of `device`. False if they were one device already."""
    request = pb.AliasDevicesRequest(device=device, alias=alias)
    return client._call(request, pb.AliasDevicesResponse).changed


def unalias_device(client: Client, device: str) -> bool:
    """Makes a name a device of its own again. False if it had no alias."""
    return client._call(pb.UnaliasDeviceRequest(device=device), pb.UnaliasDeviceResponse).changed


def snapshot(client: Client, name: str, *, at: int | str | None = None) -> Snapshot:
    """Gives the latest revision, or `at`, a name that every read accepts as `at`."""
    request = pb.CreateSnapshotRequest(name=name, at=client._read_at(at))
    reply = client._call(request, pb.CreateSnapshotResponse)
    return _wire.to_dataclass(Snapshot, reply.snapshot)


def snapshots(client: Client) -> Iterator[Snapshot]:
    """The snapshots, by name."""
    for page in client._pages(pb.ListSnapshotsRequest(), pb.ListSnapshotsResponse):
        for message in page.snapshots:
            yield _wire.to_dataclass(Snapshot, message)


def info(client: Client) -> ServerInfo:
    """The server's version, capabilities, limits and latest revision."""
    reply = client._call(pb.GetServerInfoRequest(), pb.GetServerInfoResponse)
    return _wire.to_dataclass(ServerInfo, reply)
