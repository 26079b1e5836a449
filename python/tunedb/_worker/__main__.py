"""The process that tunes one job.

Its arguments are two descriptors: a pipe that the worker holds open, and a file for its error.
The tuning function's name, the job and the worker's client come pickled on standard input.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pickle
import signal
import sys
import threading
import traceback

from .._client import Client
from .._errors import Unavailable
from .._fleet_values import Job
from .attempt import load_function


def _main(worker_pipe: int, error_file: int) -> int:
    threading.Thread(target=_end_with_worker, args=(worker_pipe,), daemon=True).start()
    try:
        function, job, worker = pickle.load(sys.stdin.buffer)
        _tune(function, job, worker)
    except Exception:
        os.write(error_file, traceback.format_exc().encode(errors="replace"))
        return 1
    return 0


def _end_with_worker(worker_pipe: int) -> None:
    """Waits for the pipe to close, which it does even if the worker is killed outright."""
    os.read(worker_pipe, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def _tune(function: str, job: Job, worker: Client) -> None:
    """Raises unless the job's workload has a working config in the end."""
    client = worker.replace(
        tuner=job.tuner,
        target=job.target,
        device=job.device,
        toolchain=job.toolchain,
        code=job.code,
        source=f"job-{job.id}",
        at=None,
    )
    # An earlier attempt may have spent part of the budget.
    earlier = client.records(workload=job.workload_id, source=client.source, status="timed")
    trials_spent = sum(1 for _ in earlier)
    trials_left = job.trials - trials_spent
    if trials_left > 0:
        tune = load_function(function)
        tune(dataclasses.replace(job, trials=trials_left), client)
    _flush(client)
    _check_tuned(job, client)


def _flush(client: Client) -> None:
    """Waits out an outage. The worker ends this process if that costs the lease."""
    while True:
        with contextlib.suppress(Unavailable):
            client.flush()
            return


def _check_tuned(job: Job, client: Client) -> None:
    fastest = client.records(
        top=1, workload=job.workload_id, target=job.target, device=job.device, code=job.code
    )
    if next(fastest, None) is not None:
        return
    failures = client.records(source=client.source, status="failed")
    error_texts = [failure.error_text for failure in failures]
    if error_texts:
        raise RuntimeError(f"every trial failed; the last: {error_texts[-1]}")
    raise RuntimeError("the tuner stored no record of this workload")


if __name__ == "__main__":
    sys.exit(_main(worker_pipe=int(sys.argv[1]), error_file=int(sys.argv[2])))
