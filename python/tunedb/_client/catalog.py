"""What is stored: workloads, devices and snapshots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator

from .. import _wire
from .._values import Device, ServerInfo, Snapshot, Workload
from ..v1 import catalog_service_pb2 as pb
from .base import Base

if TYPE_CHECKING:
    from typing_extensions import Self


class Catalog(Base):
    def workloads(
        self, *, tuner: str = "", name: str = "", device: str = "", at: int | str | None = None
    ) -> Iterator[Workload]:
        """The workloads that have records; only those of `tuner`, with `name` in their name, or on `device`."""
        request = pb.ListWorkloadsRequest(tuner=tuner, name=name, device=device, at=self._at(at))
        for page in self._pages(request, pb.ListWorkloadsResponse):
            yield from map(_wire.workload, page.workloads)

    def workload(
        self, workload: Any, *, tuner: str | None = None, variant: str | None = None, at: int | str | None = None
    ) -> Workload:
        """One workload, with its tensors and where it was tuned. Raises NotFound if it is unknown."""
        reference = _wire.workload_ref(workload, tuner or self.tuner, variant)
        reply = self._call(pb.GetWorkloadRequest(workload=reference, at=self._at(at)), pb.GetWorkloadResponse)
        return _wire.workload(reply.workload, reply.coverage)

    def devices(self, *, at: int | str | None = None) -> Iterator[Device]:
        """The devices that have records, by name."""
        for page in self._pages(pb.ListDevicesRequest(at=self._at(at)), pb.ListDevicesResponse):
            yield from (_wire.plain(Device, device) for device in page.devices)

    def snapshot(self, name: str, *, at: int | str | None = None) -> Snapshot:
        """Gives the latest revision, or `at`, a name that every read accepts as `at`."""
        reply = self._call(pb.CreateSnapshotRequest(name=name, at=self._at(at)), pb.CreateSnapshotResponse)
        return _wire.plain(Snapshot, reply.snapshot)

    def snapshots(self) -> Iterator[Snapshot]:
        """The snapshots, by name."""
        for page in self._pages(pb.ListSnapshotsRequest(), pb.ListSnapshotsResponse):
            yield from (_wire.plain(Snapshot, snapshot) for snapshot in page.snapshots)

    def info(self) -> ServerInfo:
        """The server's version, capabilities, limits and latest revision."""
        return _wire.plain(ServerInfo, self._call(pb.GetServerInfoRequest(), pb.GetServerInfoResponse))

    def pinned(self) -> Self:
        """A client whose reads all see the database as it is now, or this one if it is pinned already."""
        return self if self.at is not None else self.replace(at=self.info().revision)
