"""Writes an export of many files into a folder, with the same steps as the command line.

The files are collected where no tuner looks, and put in place once all have arrived.
`docs/export.md` says what holds for each kind of folder.
"""

from __future__ import annotations

import contextlib
import fcntl
import filecmp
import os
import shutil
import tempfile
from pathlib import Path
from typing import Iterator

from .. import _disk
from .._errors import Error
from .._file_values import Exported
from ..v1 import record_service_pb2 as pb
from . import layout, swap

_SCRATCH_START = ".tunedb-export-"
# The folder in the scratch folder that has the export's files.
_NEW = "new"


def write(pieces: Iterator[pb.ExportLogResponse], given: Path) -> Exported:
    """Puts the files of the stream into the folder, or else raises and leaves it as it was."""
    with _scratch_for(given.resolve()) as scratch:
        files, withdrawn, summary = _receive(pieces, given, scratch / _NEW)
        variables = {variable.name: _value_of(variable, given) for variable in summary.variables}
        removed, warnings = _put_in_place(given.resolve(), scratch, list(files), withdrawn)
    return Exported(
        paths=[str(given / name) for name in sorted(files)],
        records=summary.records,
        warnings=[*summary.warnings, *warnings],
        revision=summary.revision,
        variables=variables,
        advice=list(summary.advice),
        borrowed={str(given / name): donors for name, donors in files.items() if donors},
        removed=[str(given / name) for name in removed],
    )


def _receive(
    pieces: Iterator[pb.ExportLogResponse], folder: Path, new: Path
) -> tuple[dict[str, dict[str, int]], list[str], pb.ExportLogResponse]:
    """Gives each file's name with its donors, the withdrawn names, and the last message."""
    files: dict[str, dict[str, int]] = {}
    withdrawn: set[str] = set()
    is_unfinished = False
    for piece in pieces:
        name = piece.file_name or piece.withdrawn_file
        if not name:
            return files, sorted(withdrawn), piece
        layout.file_in(folder, name)
        if piece.withdrawn_file:
            withdrawn.add(name)
            continue

        (new / name).parent.mkdir(parents=True, exist_ok=True)
        # A file system that ignores letter case may take a new name for an earlier one.
        with (new / name).open("ab" if is_unfinished else "xb") as file:
            file.write(piece.data)
        is_unfinished = not piece.HasField("file")
        files[name] = {lent.device: lent.records for lent in piece.file.borrowed}
    raise Error("the server ended the export before its last file")


def _value_of(variable: pb.ExportVariable, folder: Path) -> str:
    # Links are kept, since one such as `current` may be meant to move.
    folder = folder.resolve() if ".." in folder.parts else folder.absolute()
    paths = [layout.file_in(folder, path) if path else folder for path in variable.paths]
    return ":".join(map(str, paths)) or variable.value


def _put_in_place(
    folder: Path, scratch: Path, files: list[str], withdrawn: list[str]
) -> tuple[list[str], list[str]]:
    """Gives the names of the files that it removed, and its warnings."""
    new = scratch / _NEW
    if not folder.exists():
        _sync(new, files)
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            new.rename(folder)
            return [], []
        except OSError:
            # Another export may have made the folder just now.
            if not folder.is_dir():
                raise

    with swap.locked(folder):
        written = [name for name in files if _differs(_old_file(folder, name), new / name)]
        removed = [name for name in withdrawn if _old_file(folder, name)]
        _sync(new, written)
        cause = swap.apply(swap.Changes(new, written, removed), folder, scratch)
    if cause is None:
        return removed, []
    one_by_one = "the folder's files were replaced one by one, and not all in one step"
    return removed, [f"{one_by_one}, since {cause}"]


def _old_file(folder: Path, name: str) -> Path | None:
    """What the folder has under a file's name. It refuses a way there that could lead elsewhere."""
    for way in list(Path(name).parents)[:-1]:
        if (folder / way).is_symlink():
            raise Error(f"{folder / way} is a link, so {name} is not inside the folder")
        if (folder / way).exists() and not (folder / way).is_dir():
            raise Error(f"{folder / way} is not a folder")
    path = folder / name
    if path.is_dir() and not path.is_symlink():
        raise Error(f"{path} is a folder")
    return path if os.path.lexists(path) else None


def _differs(old: Path | None, new: Path) -> bool:
    """Whether the new file is a change. If it replaces a file, it gets that one's permissions."""
    if old is None or old.is_symlink() or not old.is_file():
        return True
    if os.access(old, os.R_OK) and filecmp.cmp(old, new, shallow=False):
        return False
    shutil.copymode(old, new)
    return True


def _sync(folder: Path, names: list[str]) -> None:
    """After a power cut, a file that was renamed before it was on disk could be empty."""
    for name in names:
        with (folder / name).open("rb") as file:
            _disk.sync(file)


@contextlib.contextmanager
def _scratch_for(folder: Path) -> Iterator[Path]:
    """A new folder from which files can be renamed into `folder`."""
    existing = next(start for start in (folder, *folder.parents) if start.exists())
    scratch = _make_scratch(existing)
    # It lies beside the folder, unless that is a mount point or its parent is not ours to write.
    if existing == folder:
        with contextlib.suppress(OSError):
            _remove_leftovers(folder.parent)
            scratch = scratch.rename(folder.parent / scratch.name)
    try:
        # The lock tells later exports that it is in use.
        with swap.locked(scratch):
            (scratch / _NEW).mkdir()
            yield scratch
    finally:
        if not swap.may_hold_real_folder(scratch):
            shutil.rmtree(scratch, ignore_errors=True)


def _make_scratch(home: Path) -> Path:
    _remove_leftovers(home)
    return Path(tempfile.mkdtemp(prefix=_SCRATCH_START, dir=home))


def _remove_leftovers(home: Path) -> None:
    """Removes the scratch folders of exports that were killed."""
    for path in home.glob(f"{_SCRATCH_START}*"):
        with contextlib.suppress(OSError), swap.opened(path) as descriptor:
            # One that has no files yet may not have its lock either.
            if (path / _NEW).is_dir() and not swap.may_hold_real_folder(path):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path)
