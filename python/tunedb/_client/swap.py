"""Changes many files of a folder in what is one step for whoever opens them by their paths.

1. A stand-in is made of hard links: to the export's files, and to all others in the folder.
2. The two are swapped. That is the one step.
3. The real folder, now out of sight, is changed file by file.
4. They are swapped back, which changes no file.

The last two keep the folder itself, which may be a working folder or be mounted in a container.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import shutil
import stat
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

# The name of the stand-in, in the scratch folder. The command line uses the same.
_STAND_IN = "stand-in"
# A folder with more entries is not stood in for, since that would take minutes.
_MOST_ENTRIES = 1_000_000
_AT_FDCWD = -100
# Linux's RENAME_EXCHANGE, and macOS's RENAME_SWAP.
_EXCHANGE = 2


class Changes(NamedTuple):
    """The names of the files to move in from the folder `new`, and of those to remove."""

    new: Path
    written: list[str]
    removed: list[str]


def may_hold_real_folder(scratch: Path) -> bool:
    """Whether a scratch folder was left during a swap, and so must not be removed."""
    return (scratch / _STAND_IN).exists()


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other export is changing the folder."""
    while True:
        with opened(folder) as descriptor:
            # Not every file system has locks.
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            # What was opened may have been another export's stand-in.
            if os.path.samestat(os.fstat(descriptor), folder.stat()):
                yield
                return


def apply(changes: Changes, folder: Path, scratch: Path) -> str | None:
    """Makes the changes. If they cannot be made in one step, it gives the cause."""
    names = changes.written + changes.removed
    backups = scratch / "old"
    if len(names) <= 1:
        _make(changes, folder.joinpath, backups)
        return None

    real = folder / os.path.commonpath(names)
    while not real.is_dir():
        real = real.parent
    aside = scratch / _STAND_IN
    if real in aside.parents:
        _make(changes, folder.joinpath, backups)
        return "it is a mount point, or the folder above it cannot be written"

    def place_aside(name: str) -> Path:
        return aside / (folder / name).relative_to(real)

    before = real.stat()
    inodes: set[int] = set()
    with contextlib.ExitStack() as at_end:
        # An interrupt may come between any two steps, so this goes by what is on the disk.
        at_end.callback(_restore, real, before, aside, inodes)
        try:
            _make_stand_in(changes, real, aside, place_aside, inodes)
            at_end.enter_context(locked(aside))
            _exchange(aside, real)
        except OSError as error:
            _make(changes, folder.joinpath, backups)
            return f"it cannot be swapped: {error}"
        _make(changes, place_aside, backups)
        _exchange(aside, real)
        _hand_over(aside, real, inodes)
    return None


def _restore(real: Path, before: os.stat_result, aside: Path, inodes: set[int]) -> None:
    """Brings the real folder back if it is still aside, and removes the stand-in."""
    if not os.path.samestat(real.stat(), before):
        _exchange(aside, real)
        _hand_over(aside, real, inodes)
    shutil.rmtree(aside, ignore_errors=True)


def _make(changes: Changes, place_of: Callable[[str], Path], backups: Path) -> None:
    """Moves the files into place, each in one step. After an exception all is as it was."""
    backups.mkdir()
    with contextlib.ExitStack() as undo:
        for number, name in enumerate(changes.written + changes.removed):
            path = place_of(name)
            for folder in reversed([above for above in path.parents if not above.exists()]):
                folder.mkdir()
                undo.callback(folder.rmdir)
            if os.path.lexists(path):
                backup = backups / str(number)
                _back_up(path, backup)
                undo.callback(backup.replace, path)
            else:
                undo.callback(path.unlink, missing_ok=True)

            if number < len(changes.written):
                (changes.new / name).replace(path)
            else:
                path.unlink()
        undo.pop_all()


def _back_up(path: Path, backup: Path) -> None:
    try:
        os.link(path, backup, follow_symlinks=False)
    except OSError:
        shutil.copy2(path, backup, follow_symlinks=False)


def _make_stand_in(
    changes: Changes, real: Path, aside: Path, place_aside: Callable[[str], Path], inodes: set[int]
) -> None:
    """Adds the files that it is made with to `inodes`. Any other was written while it stood in."""
    _make_folder_like(real, aside)
    for count, entry in enumerate(_walk(real)):
        if count >= _MOST_ENTRIES:
            raise OSError(f"it has over {_MOST_ENTRIES} entries")
        copy = aside / Path(entry.path).relative_to(real)
        # A running tuner's temporary files come and go.
        with contextlib.suppress(FileNotFoundError):
            if entry.is_dir(follow_symlinks=False):
                _make_folder_like(Path(entry.path), copy)
            else:
                os.link(entry.path, copy, follow_symlinks=False)
                inodes.add(copy.lstat().st_ino)

    for name in changes.written + changes.removed:
        place_aside(name).unlink(missing_ok=True)
    for name in changes.written:
        path = place_aside(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(changes.new / name, path)
        inodes.add(path.stat().st_ino)


def _make_folder_like(original: Path, copy: Path) -> None:
    status = original.stat()
    copy.mkdir()
    # Only root may give a folder away.
    with contextlib.suppress(OSError):
        os.chown(copy, status.st_uid, status.st_gid)
    copy.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRWXU)


def _hand_over(aside: Path, real: Path, inodes: set[int]) -> None:
    """Moves the files that other programs wrote into the stand-in to the real folder."""
    for entry in _walk(aside):
        is_known = entry.stat(follow_symlinks=False).st_ino in inodes
        if not is_known and not entry.is_dir(follow_symlinks=False):
            path = real / Path(entry.path).relative_to(aside)
            path.parent.mkdir(parents=True, exist_ok=True)
            Path(entry.path).replace(path)


def _walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Everything under a folder, each folder before what is in it. It follows no link."""
    with contextlib.suppress(FileNotFoundError):
        for entry in list(os.scandir(folder)):
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(Path(entry.path))


def _exchange(one: Path, other: Path) -> None:
    """Python has no call for this, so it is taken from the C library."""
    library = ctypes.CDLL(None, use_errno=True)
    first, second = os.fsencode(one), os.fsencode(other)
    if hasattr(library, "renameat2"):
        result = library.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE)
    elif hasattr(library, "renamex_np"):
        result = library.renamex_np(first, second, _EXCHANGE)
    else:
        raise OSError(errno.ENOSYS, "the C library has no call for it")
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
