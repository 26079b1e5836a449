"""Which files a path stands for. The server knows every format's rules, and this module asks it.

A server of release 1 cannot say. With one, the fixed names in the list of tuners apply.
"""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import Error
from .._tuners import TUNERS
from ..v1 import record_service_pb2 as pb

if TYPE_CHECKING:
    from . import Client

_RELEASE_1_PAIRS = {tuner.name: tuner.release_1_files for tuner in TUNERS if tuner.release_1_files}


@dataclass(frozen=True)
class ImportFiles:
    """The files that an import reads."""

    data: Path
    companion: Path | None


@dataclass(frozen=True)
class ExportFiles:
    """The files that an export writes. None of them is outside `folder`."""

    folder: Path
    may_create_folder: bool
    data: Path | None
    """None if the export itself names its files."""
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
        return _release_1_import(path, is_folder, companion)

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
    required = _required_companion(client, path) if choices else None
    return ImportFiles(path, required)


def for_export(client: Client, given: str | os.PathLike[str], format: str) -> ExportFiles:
    """The files that `format` writes to a path. One that ends in a slash is a folder."""
    path = Path(given)
    is_folder = path.is_dir() or os.fspath(given).endswith("/")
    choices = _ask(client, path, is_folder, format)
    choice = choices[0] if choices else _release_1_export(path, is_folder, format)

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


def _required_companion(client: Client, path: Path) -> Path | None:
    """The companion of a file that has a pair's usual name. If it is missing, opening it raises.

    A file whose name only ends like the usual one may be of another format, and needs none.
    """
    choices = _ask(client, path.parent, is_folder=True)
    if choices and choices[0].data == path.name:
        return file_in(path.parent, choices[0].companion)
    return None


def _release_1_import(path: Path, is_folder: bool, companion: Path | None) -> ImportFiles:
    """A folder, or a file of records under its fixed name, stands for both files of the pair."""
    for pair in _RELEASE_1_PAIRS.values():
        data = path / pair.data if is_folder else path
        if data.name == pair.data:
            return ImportFiles(data, companion or data.with_name(pair.companion))
    return ImportFiles(path, None)


def _release_1_export(path: Path, is_folder: bool, format: str) -> pb.FileChoice:
    """A pair always goes into a folder. A single file does so only if the path is one."""
    pair = _RELEASE_1_PAIRS.get(format)
    if pair:
        return pb.FileChoice(inside=True, data=pair.data, companion=pair.companion)
    if is_folder:
        return pb.FileChoice(inside=True)
    return pb.FileChoice(data=as_text(path.name))


def _ask(
    client: Client, path: Path, is_folder: bool, export_format: str = ""
) -> list[pb.FileChoice] | None:
    """The server's choices, or None from a server of release 1, which lacks the call."""
    request = pb.GetFileLayoutRequest(
        name=as_text(path.name), is_folder=is_folder, export_format=export_format
    )
    try:
        return list(client._call(request, pb.GetFileLayoutResponse).choices)
    except Error as error:
        # Release 1 demands an admin's token for any call that it does not know, so it answers other
        # tokens with PERMISSION_DENIED. A later server allows this call to every valid token.
        if error.code in ("UNIMPLEMENTED", "PERMISSION_DENIED"):
            return None
        raise


def _nothing_to_import(folder: Path, choices: list[pb.FileChoice]) -> FileNotFoundError:
    usual = [name for choice in choices[:1] for name in (choice.data, choice.companion) if name]
    message = f"Name the file to import, since this folder lacks {' or '.join(usual) or 'one'}"
    return FileNotFoundError(errno.ENOENT, message, str(folder))
