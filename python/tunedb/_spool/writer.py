"""Appends one process's records to its own spool file. Safe for many threads."""

from __future__ import annotations

import contextlib
import errno
import os
import threading
from pathlib import Path

from .. import _disk
from .._errors import report
from . import entries, folder
from .entries import Header, Needs

# This bounds what a sender holds in memory, and what is repeated after one is killed.
_FILE_BYTES = 4 << 20
_NO_FILE = -1


class Writer:
    """Writes to one file at a time. Records that the disk will not take stay in memory."""

    def __init__(self, spool_folder: folder.Folder) -> None:
        self.sealed: set[Path] = set()
        """The finished files, until they are known to be sent."""
        self.author = os.urandom(6).hex()
        """It ends the name of each file, so that another process can tell whose they are."""
        self._folder = spool_folder
        self._lock = threading.RLock()
        self._path = spool_folder.path
        self._descriptor = _NO_FILE
        self._size = 0
        self._header: Header | None = None
        self._needs = Needs.NOTHING
        self._memory = bytearray()
        self._memory_header: Header | None = None
        self._has_reported_memory = False

    @property
    def pending(self) -> bool:
        return bool(self._size or self.sealed or self._memory)

    @property
    def has_records_in_memory(self) -> bool:
        return bool(self._memory)

    def append(self, header: Header, entry: bytes) -> bool:
        """Gives whether the record is in the file, where it outlives this process."""
        with self._lock:
            try:
                if header != self._header and entries.needs(header) != self._needs:
                    self.close()
                    self._needs = entries.needs(header)
                if self._descriptor == _NO_FILE or self._size > _FILE_BYTES:
                    self._next_file()
                data = entry
                if header != self._header:
                    data = entries.header_entry(header) + entry
                    # Until the write has succeeded, the file's last header is unknown.
                    self._header = None
                # The size grows first, so that after an interrupt the file does not seem empty.
                self._size += len(data)
                written = os.write(self._descriptor, data)
                if written < len(data):
                    size_before = os.fstat(self._descriptor).st_size - written
                    os.ftruncate(self._descriptor, size_before)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                self._header = header
                return True
            except OSError as error:
                self._keep_in_memory(header, entry, error)
                return False

    def seal(self) -> None:
        """Frees the file for sending, and opens the next one so that `append` need not."""
        with self._lock, contextlib.suppress(OSError):
            if self._size:
                self._next_file()

    def sync(self) -> None:
        """Makes records that have to wait outlive a power cut too."""
        with self._lock:
            paths = [*self.sealed, self._path]
        for path in paths:
            with contextlib.suppress(OSError), path.open("rb") as file:
                _disk.sync(file)

    def close(self) -> None:
        with self._lock:
            if self._descriptor == _NO_FILE:
                return
            descriptor = self._descriptor
            is_empty = self._size == 0
            self._descriptor = _NO_FILE
            self._size = 0
            self._header = None
            try:
                if is_empty:
                    self._path.unlink(missing_ok=True)
                elif os.fstat(descriptor).st_nlink:
                    self.sealed.add(self._path)
                else:
                    # Someone cleared the folder, but the open file still has the records.
                    self._memory += folder.read(descriptor)
                    self._memory_header = None
            finally:
                folder.release(descriptor)

    def in_memory(self) -> bytes:
        """The records that are in memory only, as a spool file."""
        with self._lock:
            # These bytes will be forgotten once sent, so later records need their own header.
            self._memory_header = None
            return bytes(self._memory)

    def replace_in_memory(self, tried: bytes, left: bytes) -> None:
        """Of the records that `in_memory` gave, keeps only those that are `left`."""
        with self._lock:
            self._memory[: len(tried)] = left

    def _next_file(self) -> None:
        self.close()
        suits_release_1 = self._needs == Needs.NOTHING
        self._path, self._descriptor = self._folder.create(suits_release_1, self.author)

    def _keep_in_memory(self, header: Header, entry: bytes, error: OSError) -> None:
        if header != self._memory_header:
            entry = entries.header_entry(header) + entry
        self._memory += entry
        self._memory_header = header
        if not self._has_reported_memory:
            self._has_reported_memory = True
            report(
                f"cannot write to the spool {self._folder.path} ({error.strerror}), "
                "so records wait in memory only"
            )
