"""The files that wait for one server, and the locks that let many processes share them.

Whoever holds a file's lock owns it: first its writer, then whichever process sends it. The kernel
frees the lock of a process that dies, so the next process can send a killed worker's file.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
import uuid
from pathlib import Path
from typing import Iterable, Iterator
from urllib.parse import quote, unquote

# Every descriptor that may hold a lock. A forked child closes its copies, since they would keep the
# locks after their owner has died.
_locks: set[int] = set()


def spool_root(given: str | os.PathLike[str] | None) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    root = Path(given or os.environ.get("TUNEDB_SPOOL") or f"{state}/tunedb/spool")
    # A process whose user has no home keeps the tilde, and so spools under its working folder.
    with contextlib.suppress(RuntimeError):
        root = root.expanduser()
    return root.absolute()


class Folder:
    """One server's part of a spool."""

    def __init__(self, root: Path, address: str) -> None:
        self.address = address
        self.path = root / quote(address, safe=":[],")
        self.refused = self.path / "refused"
        # Workers of release 1 may share the spool. They never look in this folder.
        self._coded = self.path / "coded"

    @staticmethod
    def all_under(root: Path) -> list[Folder]:
        paths = [path for path in sorted(root.glob("*")) if path.is_dir()]
        return [Folder(root, unquote(path.name)) for path in paths]

    def waiting_files(self) -> list[Path]:
        """The files to send, the oldest first. Some may still be open for writing."""
        return oldest_first(spool_files(self.path) + spool_files(self._coded))

    def refused_files(self) -> list[Path]:
        return spool_files(self.refused)

    def create(self, suits_release_1: bool) -> tuple[Path, int]:
        """A new, empty file and its locked descriptor."""
        parent = self.path if suits_release_1 else self._coded
        parent.mkdir(parents=True, exist_ok=True)
        while True:
            path = parent / f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}.spool"
            descriptor = _lock(path, os.O_CREAT | os.O_EXCL | os.O_APPEND)
            if descriptor is not None:
                return path, descriptor

    def keep_refused(self, name: str, data: bytes) -> Path:
        """Keeps the refused records of the file `name`. Sending it twice keeps them once."""
        self.refused.mkdir(parents=True, exist_ok=True)
        path = self.refused / name
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return partial.replace(path)


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[bytes | None]:
    """Holds a file's lock and gives its content. Gives None if it is gone or locked by another."""
    try:
        descriptor = _lock(path, 0)
    except (FileNotFoundError, PermissionError):
        descriptor = None
    if descriptor is None:
        yield None
        return
    try:
        yield read(descriptor)
    finally:
        release(descriptor)


def read(descriptor: int) -> bytes:
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(0)
        return file.read()


def release(descriptor: int) -> None:
    _locks.discard(descriptor)
    os.close(descriptor)


def spool_files(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(path for path in folder.iterdir() if path.suffix == ".spool")
    return []


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    """A file's name starts with its time. Order matters, since the code stored last answers."""
    return sorted(set(paths), key=lambda path: path.name)


def _lock(path: Path, flags: int) -> int | None:
    """Opens and locks a file without waiting. Gives its descriptor, or None if that fails."""
    descriptor = os.open(path, os.O_RDWR | flags, 0o666)
    _locks.add(descriptor)
    owned = False
    try:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Between the open and the lock, another process may have sent and removed it.
            owned = os.fstat(descriptor).st_nlink > 0
    finally:
        if not owned:
            release(descriptor)
    return descriptor if owned else None


def _close_inherited() -> None:
    while _locks:
        os.close(_locks.pop())


os.register_at_fork(after_in_child=_close_inherited)
