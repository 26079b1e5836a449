"""One attempt at a job, in a process of its own."""

from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable

from .._client import Client
from .._errors import InvalidArgument
from .._fleet_values import Job
from . import process_tree
from .budget import TALLY_VARIABLE

# Like `python -m`, but with the worker's own search path. `-m` would put the working folder first,
# where a file or folder could stand in for the package.
_START = f"""import sys
sys.argv, sys.path[:] = sys.argv[:3], sys.argv[3:]
import runpy
runpy.run_module("{__package__}", run_name="__main__", alter_sys=True)"""


def load_function(path: str) -> Callable[..., Any]:
    """Imports `module:name`."""
    module, _, name = path.partition(":")
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidArgument(f"cannot load the tuning function {path}: {error}") from error
    return function


def kill_attempt(pid: int, tally: str) -> None:
    """No two attempts have the same tally, so its variable marks all that this one has started."""
    process_tree.kill(pid, f"{TALLY_VARIABLE}={tally}")


class Attempt:
    """The tuning process, with all that it starts.

    They end with this object's `with` block, or with this process.
    """

    def __init__(self, function: str, job: Job, client: Client) -> None:
        with contextlib.ExitStack() as stack:
            self._error_file = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            descriptor, self._tally = tempfile.mkstemp(prefix="tunedb-attempt-")
            os.close(descriptor)
            stack.callback(Path(self._tally).unlink, missing_ok=True)
            # Nothing is written to this pipe. The tuning process ends itself when it closes.
            child_end, worker_end = os.pipe()
            stack.callback(os.close, worker_end)
            with os.fdopen(child_end):
                descriptors = (child_end, self._error_file.fileno())
                command = [sys.executable, "-c", _START, *map(str, [*descriptors, *sys.path])]
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    pass_fds=descriptors,
                    start_new_session=True,
                    env={**os.environ, TALLY_VARIABLE: self._tally},
                )
            stack.callback(self._kill)
            assert self._process.stdin
            with contextlib.suppress(BrokenPipeError), self._process.stdin:
                pickle.dump((function, job, client), self._process.stdin)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Attempt:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def error(self) -> str | None:
        """Once the process has ended: why it failed, or None if it succeeded."""
        status = self._process.returncode
        if status == 0:
            return None
        self._error_file.seek(0)
        if traceback := self._error_file.read():
            return traceback
        if status < 0:
            return f"the tuning process was killed by signal {-status}"
        return f"the tuning process exited with status {status}"

    def _kill(self) -> None:
        kill_attempt(self._process.pid, self._tally)
        self._process.wait()
