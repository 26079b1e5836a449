"""The client's methods that import, export and back up. All stream, and may take any time."""

from __future__ import annotations

import contextlib
import itertools
import os
import tempfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Iterable, Iterator

from .. import _disk, _enums, _json, _wire
from .._errors import AlreadyExists, InvalidArgument, Unsupported, report
from .._file_values import Exported, Imported, Problem
from .._values import Policy, Rank
from .._wire import Filter
from ..v1 import admin_service_pb2 as admin_pb
from ..v1 import best_pb2
from ..v1 import record_service_pb2 as pb
from . import folders, layout

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client

_PIECE_BYTES = 1 << 20


def import_log(
    client: Client,
    path: str | os.PathLike[str],
    *,
    format: str = "",
    device: str | None = None,
    target: Any = None,
    workload: Any = None,
    variant: str = "",
    toolchain: str = "",
    code: str | None = None,
    companion: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    timeout: float | None = None,
) -> Imported:
    """Stores a tuning file, plain or gzip. A bad line costs only itself.

    For a format of two files, give either one, or their folder if they have the usual names.
    `companion` is the second file, if it is not beside the first under a matching name.
    `device` and `code` default to the client's. `target`, `toolchain` and `workload` (a key) are
    for files that state none. The result's `warnings` are also given as Python warnings.
    """
    found = layout.for_import(client, Path(path).absolute(), Path(companion) if companion else None)
    settings = pb.ImportLogRequest(
        source=layout.as_text(found.data),
        format=format,
        device=client.device if device is None else device,
        target=_wire.target_text(target),
        key_json="" if workload is None else _json.dumps(workload),
        variant=variant,
        toolchain=toolchain,
        code=client.code if code is None else code,
        dry_run=dry_run,
    )
    client._send_before_read()
    companion_path = found.companion or Path(os.devnull)
    with found.data.open("rb") as data_file, companion_path.open("rb") as companion_file:
        pieces = _import_pieces(companion_file, data_file)
        reply = client._connection.upload(settings, pieces, pb.ImportLogResponse, timeout)
    _report_warnings(found.data, reply.warnings)
    problems = [_wire.to_dataclass(Problem, problem) for problem in reply.problems]
    return _wire.to_dataclass(Imported, reply, problems=problems)


def export_log(
    client: Client,
    path: str | os.PathLike[str],
    format: str,
    *,
    best: bool = False,
    rank: Rank | None = None,
    policy: Policy | None = None,
    dialect: str = "",
    drop_old_options: bool = False,
    at: int | str | None = None,
    timeout: float | None = None,
    **conditions: Unpack[Filter],
) -> Exported:
    """Writes the chosen records, or only the `best`, as a tuner's own file.

    `path` means what it does to `tunedb export -o`. It may be a folder if the tuner expects certain
    file names; end it with a slash if it does not exist yet. The folder then gets every file that
    the records need, and the result's `variables` make the tuner read it. A failure replaces no
    file. `rank` and `policy` imply `best`. The result's `warnings` are also given as Python
    warnings.
    """
    request = pb.ExportLogRequest(
        format=format,
        filter=_wire.record_filter(conditions, client.tuner),
        best=best or rank is not None or policy is not None,
        dialect=dialect,
        drop_old_options=drop_old_options,
        at=client._read_at(at),
    )
    if rank is not None:
        request.rank = _enums.number(best_pb2.Rank, "rank", rank)
    if policy is not None:
        request.policy = _enums.number(best_pb2.Policy, "policy", policy)

    destination = layout.for_export(client, path, format)
    if destination.data is None:
        # A server that is too old to fill a folder can still give it one file.
        with contextlib.suppress(Unsupported):
            request.folder = True
            with _pieces_of(client, request, timeout) as pieces:
                exported = folders.write(pieces, destination.folder)
            _report_warnings(destination.folder, exported.warnings)
            return exported
        request.folder = False

    with _pieces_of(client, request, timeout) as pieces:
        if destination.may_create_folder:
            destination.folder.mkdir(parents=True, exist_ok=True)
        exported = _write_export(pieces, destination, format)
    _report_warnings(exported.paths[0], exported.warnings)
    return exported


def backup(client: Client, path: str | os.PathLike[str], *, timeout: float | None = None) -> int:
    """Copies a SQLite server's database to a new file, and gives its size in bytes."""
    path = Path(path)
    if path.exists():
        # It may be a database in use, whose write-ahead log would then damage the copy.
        raise AlreadyExists(f"path: {path} exists; a backup goes to a new file")
    pieces = client._download(admin_pb.BackupRequest(), admin_pb.BackupResponse, timeout)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch, "backup")
        with partial.open("wb") as file:
            for piece in pieces:
                file.write(piece.data)
            _disk.sync(file)
        partial.replace(path)
    return path.stat().st_size


def _report_warnings(path: str | Path, warnings: Iterable[str]) -> None:
    """The work is done by then, so a filter that turns warnings into errors must not undo it."""
    for warning in warnings:
        report(f"{layout.as_text(path)}: {warning}")


def _import_pieces(companion: IO[bytes], data: IO[bytes]) -> Iterator[pb.ImportLogRequest]:
    while piece := companion.read(_PIECE_BYTES):
        yield pb.ImportLogRequest(companion=piece)
    while piece := data.read(_PIECE_BYTES):
        yield pb.ImportLogRequest(data=piece)


@contextlib.contextmanager
def _pieces_of(
    client: Client, request: pb.ExportLogRequest, timeout: float | None
) -> Iterator[Iterator[pb.ExportLogResponse]]:
    with contextlib.closing(client._download(request, pb.ExportLogResponse, timeout)) as pieces:
        # An export that is refused at once must leave no folder behind.
        first_piece = next(pieces)
        yield itertools.chain([first_piece], pieces)


def _write_export(
    pieces: Iterable[pb.ExportLogResponse],
    destination: layout.ExportFiles,
    format: str,
) -> Exported:
    """Writes to temporary files, and gives them their names only once the export is whole."""
    with tempfile.TemporaryDirectory(dir=destination.folder) as scratch:
        data = Path(scratch, "data")
        companion = Path(scratch, "companion")
        with data.open("wb") as data_file, companion.open("wb") as companion_file:
            for piece in pieces:
                data_file.write(piece.data)
                companion_file.write(piece.companion)
        summary = piece

        data_path = destination.data or _named_by_export(destination.folder, summary, format)
        paths = [str(data_path)]
        # The data refers to its companion, so a reader must never find it without one.
        if destination.companion:
            companion.replace(destination.companion)
            paths.append(str(destination.companion))
        data_path.parent.mkdir(parents=True, exist_ok=True)
        data.replace(data_path)
    return Exported(paths, summary.records, list(summary.warnings), summary.revision)


def _named_by_export(folder: Path, summary: pb.ExportLogResponse, format: str) -> Path:
    if not summary.file_name:
        raise InvalidArgument(
            f"path: {folder} is a folder, and a file of {format} has no usual name"
        )
    return layout.file_in(folder, summary.file_name)
