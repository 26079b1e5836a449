"""Has TVM's own writer turn a record into its line.

That is ten times faster than walking the record from Python, and spells it exactly as a database
file does. The writer is reachable only through `JSONDatabase`, so one is pointed at nameless
temporary files.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
from typing import IO, Any

import tvm
from tvm.s_tir import meta_schedule as ms

# A JSONDatabase keeps every record, in memory and in its file.
_RECORDS_PER_DATABASE = 256


class _ScratchDatabase:
    """A `JSONDatabase` whose lines are read back as they are written. It serves one thread."""

    def __init__(self) -> None:
        self._open_files = contextlib.ExitStack()
        workload_file = self._open_files.enter_context(_nameless_file())
        self._record_file = self._open_files.enter_context(_nameless_file())
        self._database = ms.database.JSONDatabase(
            f"/dev/fd/{workload_file.fileno()}", f"/dev/fd/{self._record_file.fileno()}"
        )
        # A line holds only its workload's index, so any module will do.
        self._workload = self._database.commit_workload(tvm.IRModule())
        self._process_id = os.getpid()
        self._record_count = 0
        self._bytes_read = 0

    def __del__(self) -> None:
        self._open_files.close()

    @property
    def is_usable(self) -> bool:
        """A forked child needs files of its own, and a full database is thrown away."""
        return self._process_id == os.getpid() and self._record_count < _RECORDS_PER_DATABASE

    def write(self, trace: Any, *fields: Any) -> bytes:
        """Commits a record, and gives the bytes that TVM appended for it."""
        self._record_count += 1
        record = ms.database.TuningRecord(trace, self._workload, *fields)
        self._database.commit_tuning_record(record)
        descriptor = self._record_file.fileno()
        start = self._bytes_read
        self._bytes_read = os.fstat(descriptor).st_size
        return os.pread(descriptor, self._bytes_read - start, start)


_this_thread = threading.local()


def line(trace: Any, run_secs: Any, target: Any, args_info: Any) -> str | None:
    """The record's line, or None if TVM's writer cannot give it."""
    database: _ScratchDatabase | None = getattr(_this_thread, "database", None)
    try:
        if database is None or not database.is_usable:
            database = _ScratchDatabase()
            _this_thread.database = database
        text = database.write(trace, run_secs, target, args_info).decode()
    except (OSError, RuntimeError, ValueError):
        return None
    # A full disk cuts the line short. Names that are not ASCII get \x escapes, which JSON lacks.
    if not text.endswith("]\n") or "\\x" in text:
        return None
    return text[:-1]


def _nameless_file() -> IO[bytes]:
    return tempfile.TemporaryFile(buffering=0)
