"""The file in which the processes of one job note their choices, a line for each."""

from __future__ import annotations

import contextlib
import fcntl
import os
from pathlib import Path
from typing import Iterator

# Locks are taken on single bytes, which need not exist. Unlike `flock`, they also work over NFS.
# Every member holds a shared lock on the first for as long as it lives.
_MEMBERS_BYTE = 0
_TURN_BYTE = 1
# A user may name the file, and one that has other content must not be emptied.
_FIRST_LINE = b"tunedb job\n"


class JobFile:
    """A process may have only one, and only one thread may use it at a time.

    The first member empties the file, so that a job never gets the choices of one that was killed.
    The last member deletes it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._choices: dict[str, str] = {}
        self._bytes_read = len(_FIRST_LINE)
        has_joined = False
        while not has_joined:
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                has_joined = self._try_to_join()
            finally:
                if not has_joined:
                    os.close(self._descriptor)

    def first(self, name: str, proposal: str | None) -> str | None:
        """The first text that was proposed for `name`. With no proposal, it only looks."""
        with self._turn():
            self._read_new_lines()
            if name in self._choices or proposal is None:
                return self._choices.get(name)
            line = f"{name} {proposal}\n".encode()
            # This overwrites the part of a line that a full disk may have left.
            if os.pwrite(self._descriptor, line, self._bytes_read) < len(line):
                raise OSError("the disk is full")
            return proposal

    def close(self) -> None:
        with self._turn():
            # A forked child holds none of its parent's locks, but may outlive it.
            if self._is_alone() and not self._is_deleted():
                self._path.unlink()
        os.close(self._descriptor)

    def _try_to_join(self) -> bool:
        """False if the last member of an earlier job deleted the file just after it was opened."""
        if os.fstat(self._descriptor).st_uid != os.geteuid():
            raise PermissionError("it belongs to another user")
        with self._turn():
            if self._is_deleted():
                return False
            if os.pread(self._descriptor, len(_FIRST_LINE), 0) not in (b"", _FIRST_LINE):
                raise FileExistsError("it is not a job's file")
            if self._is_alone():
                os.ftruncate(self._descriptor, 0)
                os.pwrite(self._descriptor, _FIRST_LINE, 0)
            fcntl.lockf(self._descriptor, fcntl.LOCK_SH, 1, _MEMBERS_BYTE)
        return True

    def _is_deleted(self) -> bool:
        return os.fstat(self._descriptor).st_nlink == 0

    def _is_alone(self) -> bool:
        try:
            fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _MEMBERS_BYTE)
        except (BlockingIOError, PermissionError):
            return False
        return True

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX, 1, _TURN_BYTE)
        try:
            yield
        finally:
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, _TURN_BYTE)

    def _read_new_lines(self) -> None:
        unread = max(os.fstat(self._descriptor).st_size - self._bytes_read, 0)
        *lines, _unfinished = os.pread(self._descriptor, unread, self._bytes_read).split(b"\n")
        for line in lines:
            name, _, text = line.decode().partition(" ")
            self._choices.setdefault(name, text)
            self._bytes_read += len(line) + 1
