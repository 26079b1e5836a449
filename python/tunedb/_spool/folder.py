"""The files that wait for one server, and the locks that let many processes share them.

Whoever holds a file's lock owns it: first its writer, then whichever process sends it. The kernel
frees the lock of a process that dies, so the next process can send a killed worker's file.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from pathlib import Path
from typing import Iterable, Iterator
from urllib.parse import quote, unquote

from .. import _disk

_LONGEST_NAME = 255
# A folder whose name is a hash has its server's address in this file.
_ADDRESS_FILE = "address"
_RETRY_LOCKS_SECONDS = 60

# Every descriptor that may hold a lock, and its process. A forked child closes its copies, since
# they would keep the locks after their owner has died.
_locks: dict[int, int] = {}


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
        name = quote(address, safe=":[],")
        self._is_hashed = len(name) > _LONGEST_NAME
        if self._is_hashed:
            # Loading it takes a while, and few addresses are this long.
            import hashlib

            name = f"servers-{hashlib.sha256(name.encode()).hexdigest()[:32]}"
        self.path = root / name
        self.refused = self.path / "refused"
        # Workers of release 1 may share the spool. They never look in this folder.
        self._coded = self.path / "coded"
        self._lock_failure: OSError | None = None
        self._retry_locks_at = 0.0

    @staticmethod
    def all_under(root: Path) -> list[Folder]:
        paths = [path for path in sorted(root.glob("*")) if path.is_dir()]
        return [Folder(root, _address_of(path)) for path in paths]

    def waiting_files(self) -> list[Path]:
        """The files to send, the oldest first. Some may still be open for writing."""
        return oldest_first(spool_files(self.path) + spool_files(self._coded))

    def refused_files(self) -> list[Path]:
        return spool_files(self.refused)

    def create(self, suits_release_1: bool, author: str) -> tuple[Path, int]:
        """A new, empty file and its locked descriptor. `author` names the process that fills it."""
        if self._lock_failure and time.monotonic() < self._retry_locks_at:
            raise OSError(self._lock_failure.errno, self._lock_failure.strerror)
        parent = self.path if suits_release_1 else self._coded
        self._make(parent)
        while True:
            path = parent / new_name(author)
            try:
                descriptor = _lock(path, os.O_CREAT | os.O_EXCL | os.O_APPEND)
            except CannotLock as failure:
                self._lock_failure = failure
                self._retry_locks_at = time.monotonic() + _RETRY_LOCKS_SECONDS
                path.unlink(missing_ok=True)
                raise
            if descriptor is not None:
                return path, descriptor

    def keep_refused(self, name: str, data: bytes) -> Path:
        """Keeps the refused records of the file `name`. Sending it twice keeps them once."""
        self._make(self.refused)
        replace(self.refused / name, data)
        return self.refused / name

    def _make(self, part: Path) -> None:
        part.mkdir(parents=True, exist_ok=True)
        if self._is_hashed and not (self.path / _ADDRESS_FILE).exists():
            replace(self.path / _ADDRESS_FILE, self.address.encode())


class CannotLock(OSError):
    """The file system has no locks."""


def _address_of(path: Path) -> str:
    with contextlib.suppress(OSError):
        return (path / _ADDRESS_FILE).read_text(encoding="utf-8")
    return unquote(path.name)


def new_name(author: str) -> str:
    return f"{time.time_ns():020}-{os.urandom(6).hex()}-{author}.spool"


def author_of(path: Path) -> str:
    return path.stem.rpartition("-")[2]


def replace(path: Path, data: bytes) -> None:
    """Gives `path` this content, wholly or not at all."""
    partial = path.with_suffix(f".{os.urandom(6).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            _disk.sync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def contents(paths: Iterable[Path]) -> Iterator[bytes]:
    for path in paths:
        # A running worker may send it meanwhile.
        with contextlib.suppress(FileNotFoundError):
            yield path.read_bytes()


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


def hold(path: Path) -> int | None:
    """Makes a file, and holds its lock until `release` or the end of this process."""
    return _lock(path, os.O_CREAT | os.O_APPEND)


def release(descriptor: int) -> None:
    if _locks.pop(descriptor, None) != os.getpid():
        return
    # Closing is not enough while a child that was just forked still has a copy.
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_UN)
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
    _locks[descriptor] = os.getpid()
    owned = False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Between the open and the lock, another process may have removed or replaced it.
        owned = os.fstat(descriptor).st_nlink > 0
    except BlockingIOError:
        pass
    except OSError as error:
        raise CannotLock(error.errno, f"files there cannot be locked: {error.strerror}") from None
    finally:
        if not owned:
            release(descriptor)
    return descriptor if owned else None


def _close_inherited() -> None:
    while _locks:
        os.close(_locks.popitem()[0])


os.register_at_fork(after_in_child=_close_inherited)
