"""One attempt at a job, in a process group of its own."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from typing import Callable

from .._client import Client
from .._errors import InvalidArgument, Unavailable
from .._fleet_values import Job

Tune = Callable[[Job, Client], object]


def load(function: str) -> Tune:
    """Imports `module:name`."""
    module, _, name = function.partition(":")
    try:
        tune: Tune = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidArgument(f"cannot load the tuning function {function}: {error}") from error
    return tune


class Attempt:
    """The tuning process. It and all that it starts end with this object's `with` block, or with this process."""

    def __init__(self, function: str, job: Job, client: Client) -> None:
        with contextlib.ExitStack() as stack:
            self._failure = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            lifeline, held = os.pipe()
            stack.callback(os.close, held)
            with os.fdopen(lifeline):
                passed = (lifeline, self._failure.fileno())
                command = [sys.executable, "-m", __package__, *map(str, passed)]
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, pass_fds=passed, start_new_session=True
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
        """Why it failed, once it has ended."""
        status = self._process.returncode
        self._failure.seek(0)
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return self._failure.read() or f"the tuning process {ending}" if status else None

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def run(function: str, job: Job, worker: Client) -> None:
    """What the tuning process does. It raises unless the job's workload has a working config in the end."""
    source = f"job-{job.id}"
    client = worker.replace(
        tuner=job.tuner, target=job.target, device=job.device, toolchain=job.toolchain, source=source, at=None
    )
    trials = job.trials - sum(1 for _ in client.records(workload=job.workload_id, source=source, status="timed"))
    if trials > 0:
        load(function)(dataclasses.replace(job, trials=trials), client)
    _flush(client)
    if not any(client.records(top=1, workload=job.workload_id, target=job.target, device=job.device)):
        causes = [record.error_text for record in client.records(source=source, status="failed")]
        raise RuntimeError(
            f"every trial failed; the last: {causes[-1]}" if causes else "the tuner stored no record of this workload"
        )


def _flush(client: Client) -> None:
    """Waits out an outage; the worker ends this process if that costs the lease."""
    while True:
        with contextlib.suppress(Unavailable):
            client.flush()
            return
