"""Importing and exporting tuners' own files, and backups. All stream, and by default may take any time."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Iterator

from .. import _json, _wire
from .._errors import AlreadyExists, InvalidArgument
from .._values import Exported, Imported, Problem
from .._wire import Filter
from ..v1 import admin_service_pb2 as admin_pb
from ..v1 import record_service_pb2 as pb
from .base import Base

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CHUNK_BYTES = 1 << 20
# MetaSchedule keeps a database as two files in a folder.
_RECORDS_FILE = "database_tuning_record.json"
_WORKLOADS_FILE = "database_workload.json"


class Files(Base):
    def import_log(
        self,
        path: str | os.PathLike[str],
        *,
        format: str = "",
        device: str | None = None,
        target: Any = None,
        workload: Any = None,
        variant: str = "",
        companion: str | os.PathLike[str] | None = None,
        dry_run: bool = False,
        timeout: float | None = None,
    ) -> Imported:
        """Stores a tuning file, plain or gzip, or a MetaSchedule folder. A bad line costs only itself.

        `device` defaults to the client's. `target` and `workload` (a key) are for files that state none.
        `companion` is MetaSchedule's workload file, if it is not beside the records under its usual name.
        """
        path = Path(path).absolute()
        if path.is_dir():
            path /= _RECORDS_FILE
        if companion is None and path.name == _RECORDS_FILE:
            companion = path.with_name(_WORKLOADS_FILE)
        settings = pb.ImportLogRequest(
            source=os.fsencode(path).decode(errors="replace"),
            format=format,
            device=self.device if device is None else device,
            target=_wire.target_text(target),
            key_json="" if workload is None else _json.dumps(workload),
            variant=variant,
            dry_run=dry_run,
        )
        self._outbox.settle(self.timeout)
        with path.open("rb") as data, Path(companion or os.devnull).open("rb") as beside:
            reply = self._connection.upload(settings, _pieces(beside, data), pb.ImportLogResponse, timeout)
        return _wire.plain(Imported, reply, problems=[_wire.plain(Problem, problem) for problem in reply.problems])

    def export_log(
        self,
        path: str | os.PathLike[str],
        format: str,
        *,
        best: bool = False,
        drop_old_options: bool = False,
        at: int | str | None = None,
        timeout: float | None = None,
        **chosen: Unpack[Filter],
    ) -> Exported:
        """Writes the chosen records, or only the `best`, as a tuner's own file. A failure leaves `path` as it was.

        For MetaSchedule `path` is a folder. For others it may be one, if the tuner expects a certain file name.
        """
        request = pb.ExportLogRequest(
            format=format,
            filter=_wire.record_filter(chosen, self.tuner),
            best=best,
            drop_old_options=drop_old_options,
            at=self._at(at),
        )
        path, two_files = Path(path), format == "meta_schedule"
        if two_files:
            path.mkdir(parents=True, exist_ok=True)
        self._outbox.settle(self.timeout)
        with tempfile.TemporaryDirectory(dir=path if path.is_dir() else path.parent) as scratch:
            data, companion, last = Path(scratch, "data"), Path(scratch, "companion"), pb.ExportLogResponse()
            with data.open("wb") as data_file, companion.open("wb") as companion_file:
                for last in self._connection.download(request, pb.ExportLogResponse, timeout):
                    data_file.write(last.data)
                    companion_file.write(last.companion)
            if two_files:
                written = [data.replace(path / _RECORDS_FILE), companion.replace(path / _WORKLOADS_FILE)]
            elif not path.is_dir():
                written = [data.replace(path)]
            elif last.file_name:
                written = [data.replace(path / Path(last.file_name).name)]
            else:
                raise InvalidArgument(f"path: {path} is a folder, and a file of {format} has no usual name")
        return _wire.plain(Exported, last, paths=list(map(str, written)))

    def backup(self, path: str | os.PathLike[str], *, timeout: float | None = None) -> int:
        """Writes a consistent copy of a SQLite server's database to a new file, and gives its size in bytes."""
        path = Path(path)
        if path.exists():
            # It may be a database in use, whose write-ahead log would then damage the copy.
            raise AlreadyExists(f"path: {path} exists; a backup goes to a new file")
        self._outbox.settle(self.timeout)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch, "backup")
            with partial.open("wb") as file:
                for piece in self._connection.download(admin_pb.BackupRequest(), admin_pb.BackupResponse, timeout):
                    file.write(piece.data)
                file.flush()
                os.fsync(file.fileno())
            return partial.replace(path).stat().st_size


def _pieces(companion: IO[bytes], data: IO[bytes]) -> Iterator[pb.ImportLogRequest]:
    while piece := companion.read(_CHUNK_BYTES):
        yield pb.ImportLogRequest(companion=piece)
    while piece := data.read(_CHUNK_BYTES):
        yield pb.ImportLogRequest(data=piece)
