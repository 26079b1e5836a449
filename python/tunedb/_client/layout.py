"""Which files a path stands for. The server knows every format's rules, and this module asks it.

A server of release 1 cannot say. With one, a path that names a single file still works.
"""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import Error
from ..v1 import record_service_pb2 as pb

if TYPE_CHECKING:
    from . import Client


@dataclass(frozen=True)
class ImportFiles:
    """The files that an import reads."""

    data: Path
    companion: Path | None
    is_guess: bool = False
    """The server was too old to ask, so `data` may have a companion that was not found."""


@dataclass(frozen=True)
class ExportFiles:
    """The files that an export writes. None of them is outside `folder`."""

    folder: Path
    may_create_folder: bool
    data: Path | None
    """None if the export itself gives the name, in its last message."""
    companion: Path | None


def for_import(client: Client, path: Path, companion: Path | None) -> ImportFiles:
    """The files behind `path`. A `companion` from the caller replaces the one beside the data."""
    # A path that is missing must raise as such, even if the server is away.
    path.stat()
    is_folder = path.is_dir()
    if companion and not is_folder:
        return ImportFiles(path, companion)

    choices = _ask(client, path, is_folder)
    if choices is None:
        if is_folder:
            raise Error(too_old_to_import(client, path), "UNIMPLEMENTED")
        return ImportFiles(path, None, is_guess=True)

    for choice in choices:
        folder = path if choice.inside else path.parent
        data = file_in(folder, choice.data)
        if companion and data.is_file():
            return ImportFiles(data, companion)
        beside = file_in(folder, choice.companion) if choice.companion else None
        if data.is_file() and (beside is None or beside.is_file()):
            return ImportFiles(data, beside)
    if is_folder:
        raise _nothing_to_import(path, choices)
    return ImportFiles(path, None)


def for_export(client: Client, given: str | os.PathLike[str], format: str) -> ExportFiles:
    """The files that `format` writes to a path. One that ends in a slash is a folder."""
    path = Path(given)
    is_folder = path.is_dir() or os.fspath(given).endswith("/")
    choices = _ask(client, path, is_folder, format)
    # Without the server's word, the path is a file, or a folder for the file that the export names.
    assumed = pb.FileChoice(inside=is_folder, data="" if is_folder else as_text(path.name))
    choice = choices[0] if choices else assumed

    folder = path if choice.inside else path.parent

    def locate(name: str) -> Path | None:
        if not choice.inside and name == as_text(path.name):
            return path
        return file_in(folder, name) if name else None

    return ExportFiles(
        folder=folder,
        may_create_folder=choice.inside or bool(choice.companion),
        data=locate(choice.data),
        companion=locate(choice.companion),
    )


def file_in(folder: Path, name: str) -> Path:
    """`folder / name`, for a name from the server. Raises if that would be outside the folder."""
    relative = Path(name)
    path = folder / relative
    is_plain = bool(relative.parts) and not relative.is_absolute() and ".." not in relative.parts
    # One of the name's own folders may be a link to somewhere else.
    real_parent = path.parent.resolve()
    if not is_plain or folder.resolve() not in (real_parent, *real_parent.parents):
        raise Error(f"the server named the file {name!r}, which is not inside {folder}")
    return path


def as_text(path: str | Path) -> str:
    """A path as the API takes it. A file's name may hold bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def too_old_to_import(client: Client, path: Path) -> str:
    return (
        f"{client.address} is too old to say which files {path} stands for; "
        "upgrade it, or name the file of records and pass the other one as companion="
    )


def too_old_to_export(client: Client, format: str) -> str:
    return (
        f"{client.address} is too old to say where the two files of {format} go; "
        "upgrade it, or run `tunedb export`"
    )


def _ask(
    client: Client, path: Path, is_folder: bool, export_format: str = ""
) -> list[pb.FileChoice] | None:
    """The server's choices, or None if it is too old to have the call."""
    request = pb.GetFileLayoutRequest(
        name=as_text(path.name), is_folder=is_folder, export_format=export_format
    )
    try:
        return list(client._call(request, pb.GetFileLayoutResponse).choices)
    except Error as error:
        # Any valid token may make this call, but a server lets only an admin try one that it lacks.
        if error.code in ("UNIMPLEMENTED", "PERMISSION_DENIED"):
            return None
        raise


def _nothing_to_import(folder: Path, choices: list[pb.FileChoice]) -> FileNotFoundError:
    usual = [name for choice in choices[:1] for name in (choice.data, choice.companion) if name]
    message = f"Name the file to import, since this folder lacks {' or '.join(usual) or 'one'}"
    return FileNotFoundError(errno.ENOENT, message, str(folder))
