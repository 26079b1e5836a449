"""Has TVM's own writer turn a record into its line.

That is ten times faster than walking the record from Python, and spells it exactly as a database file does.
The writer is reachable only through `JSONDatabase`, so one is pointed at nameless temporary files.
"""

from __future__ import annotations

import os
import tempfile
import threading
from typing import Any

from tvm.s_tir import meta_schedule as ms

import tvm

# A JSONDatabase keeps every record, in memory and in its file.
_RECORDS_PER_DATABASE = 256


class _Scratch:
    def __init__(self) -> None:
        self.process = os.getpid()
        self.records = 0
        self._files = [tempfile.TemporaryFile(buffering=0) for _ in range(2)]  # noqa: SIM115 (closed by __del__)
        self._database = ms.database.JSONDatabase(*(f"/dev/fd/{file.fileno()}" for file in self._files))
        # A line holds only its workload's index, so any module will do.
        self._workload = self._database.commit_workload(tvm.IRModule())
        self._read = 0

    def __del__(self) -> None:
        for file in getattr(self, "_files", ()):
            file.close()

    def write(self, trace: Any, *fields: Any) -> bytes:
        self.records += 1
        self._database.commit_tuning_record(ms.database.TuningRecord(trace, self._workload, *fields))
        descriptor = self._files[1].fileno()
        start, self._read = self._read, os.fstat(descriptor).st_size
        return os.pread(descriptor, self._read - start, start)


_threads = threading.local()


def line(trace: Any, run_secs: Any, target: Any, args_info: Any) -> str | None:
    """None if the disk is full, or if TVM wrote what is not JSON, as it does for names that are not ASCII."""
    scratch: _Scratch | None = getattr(_threads, "scratch", None)
    try:
        if scratch is None or scratch.process != os.getpid() or scratch.records >= _RECORDS_PER_DATABASE:
            scratch = _threads.scratch = _Scratch()
        text = scratch.write(trace, run_secs, target, args_info).decode()
    except (OSError, RuntimeError, ValueError):
        return None
    return text[:-1] if text.endswith("]\n") and "\\x" not in text else None
