"""Appends one process's records to its own spool file. Safe for many threads."""

from __future__ import annotations

import contextlib
import errno
import os
import threading
from pathlib import Path

from .._errors import report
from . import entries, folder
from .entries import Header

# A file is sent whole or not at all, so this bounds what an interrupted sender repeats.
_FILE_BYTES = 4 << 20


class Writer:
    """`sealed` holds its finished files until they are known to be sent. What no disk would take stays in memory."""

    def __init__(self, place: folder.Folder) -> None:
        self.sealed: set[Path] = set()
        self._folder = place
        self._lock = threading.RLock()
        self._path = place.path
        self._descriptor = -1
        self._size = 0
        self._header: Header | None = None
        self._held = bytearray()
        self._held_header: Header | None = None

    @property
    def pending(self) -> bool:
        return bool(self._size or self.sealed or self._held)

    def append(self, header: Header, entry: bytes) -> None:
        """One system call, after which the record outlives this process."""
        with self._lock:
            try:
                if self._descriptor < 0 or self._size > _FILE_BYTES:
                    self._next_file()
                data = entry
                if header != self._header:
                    data, self._header = entries.header_entry(header) + entry, None
                # Counted first: if an interrupt comes next, the file must not pass for empty.
                self._size += len(data)
                written = os.write(self._descriptor, data)
                if written < len(data):
                    os.ftruncate(self._descriptor, os.fstat(self._descriptor).st_size - written)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                self._header = header
            except OSError as error:
                self._hold(header, entry, error)

    def seal(self) -> None:
        """Frees what has been written for sending, and opens the next file so that no `append` has to."""
        with self._lock, contextlib.suppress(OSError):
            if self._size:
                self._next_file()

    def sync(self) -> None:
        """Makes records that have to wait outlive a power cut too."""
        with self._lock:
            paths = [*self.sealed, self._path]
        for path in paths:
            with contextlib.suppress(OSError), path.open("rb") as file:
                os.fsync(file.fileno())

    def close(self) -> None:
        with self._lock:
            if self._descriptor < 0:
                return
            descriptor, size = self._descriptor, self._size
            self._descriptor, self._size, self._header = -1, 0, None
            try:
                if not size:
                    self._path.unlink(missing_ok=True)
                elif os.fstat(descriptor).st_nlink:
                    self.sealed.add(self._path)
                else:
                    # Someone cleared the folder, but the open file still has the records.
                    self._held += folder.read(descriptor)
                    self._held_header = None
            finally:
                folder.release(descriptor)

    def held(self) -> bytes:
        """The records that are in memory only, as a spool file."""
        with self._lock:
            self._held_header = None
            return bytes(self._held)

    def forget_held(self, sent: bytes) -> None:
        with self._lock:
            del self._held[: len(sent)]

    def _next_file(self) -> None:
        self.close()
        self._path, self._descriptor = self._folder.create()

    def _hold(self, header: Header, entry: bytes, error: OSError) -> None:
        if header != self._held_header:
            entry = entries.header_entry(header) + entry
        first = not self._held
        self._held += entry
        self._held_header = header
        if first:
            report(f"cannot write to the spool {self._folder.path} ({error.strerror}), so records wait in memory only")
