"""Notes the workloads that are looked up while a suite is recorded.

Each recording has a file, which the environment names. So threads and child processes take part,
and a lookup counts however its process ends.

Every lookup asks `is_recording`, so what only a recording needs is imported where it is used.
"""

from __future__ import annotations

import base64
import contextlib
import contextvars
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

from .._errors import Error, report

if TYPE_CHECKING:
    from ..v1.suite_service_pb2 import NewSuiteEntry

# The paths of all recordings that are under way, since one may be inside another.
_FILES_VARIABLE = "TUNEDB_SUITE_FILES"

_is_paused = contextvars.ContextVar("is_paused", default=False)
_changing_files = threading.Lock()
# The lines that this process has written, by file.
_written: dict[str, set[bytes]] = {}


def is_recording() -> bool:
    return bool(os.environ.get(_FILES_VARIABLE)) and not _is_paused.get()


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """For a lookup that only explores, and so says nothing of what the program runs."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


@contextlib.contextmanager
def recording() -> Iterator[Path]:
    """Gives the file in which this process and its new children note their lookups."""
    import tempfile

    descriptor, path = tempfile.mkstemp(prefix="tunedb-suite-")
    os.close(descriptor)
    with _changing_files:
        _set_files([*_files(), path])
    try:
        yield Path(path)
    finally:
        with _changing_files:
            _set_files([other for other in _files() if other != path])
        _written.pop(path, None)
        Path(path).unlink(missing_ok=True)


def add(**fields: Any) -> None:
    """Notes a `NewSuiteEntry` in every recording. A file's trouble never makes a kernel fail."""
    from ..v1.suite_service_pb2 import NewSuiteEntry

    entry = NewSuiteEntry(**fields)
    line = base64.b64encode(entry.SerializeToString(deterministic=True)) + b"\n"
    for path in _files():
        written = _written.setdefault(path, set())
        if line not in written:
            _append(path, line)
            written.add(line)


def read(path: Path) -> list[NewSuiteEntry]:
    """The distinct entries, in the order of their first lookups."""
    from ..v1.suite_service_pb2 import NewSuiteEntry

    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise Error(f"the list of lookups was lost, so no suite is stored: {error}") from error
    return [NewSuiteEntry.FromString(base64.b64decode(line)) for line in dict.fromkeys(lines)]


def _append(path: str, line: bytes) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            # One write keeps the lines of several processes apart.
            if os.write(descriptor, line) < len(line):
                raise OSError("the disk is full")
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        # A daemon may outlive the recording.
        pass
    except OSError as error:
        report(f"a lookup could not be noted, so no suite will be stored: {error}")
        # A suite that silently lacked a workload would give a wrong total.
        with contextlib.suppress(OSError):
            Path(path).unlink()


def _files() -> list[str]:
    return [path for path in os.environ.get(_FILES_VARIABLE, "").split(os.pathsep) if path]


def _set_files(paths: list[str]) -> None:
    if paths:
        os.environ[_FILES_VARIABLE] = os.pathsep.join(paths)
    else:
        os.environ.pop(_FILES_VARIABLE, None)
