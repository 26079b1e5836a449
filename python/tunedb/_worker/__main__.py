"""The process that tunes or confirms one job.

Its arguments are two descriptors: a pipe that the worker holds open, and a file for its error.
The tuning function's name, the job and the worker's client come pickled on standard input.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import pickle
import sys
import threading
import time
import traceback
from typing import Any, Callable, Sequence

from .._client import Client
from .._errors import Unavailable
from .._fleet_values import Job
from .._values import Record
from . import budget
from .attempt import kill_attempt, load_function
from .confirming import Turns, can_confirm

# How long a function has to end by itself once a trial has been refused.
_GRACE_SECONDS = 3.0
_BUDGET_POLL_SECONDS = 0.5


def _main(worker_pipe: int, error_file: int) -> int:
    threading.Thread(target=_end_with_worker, args=(worker_pipe,), daemon=True).start()
    return _exit_status(lambda: _run(error_file), error_file)


def _exit_status(step: Callable[[], None], error_file: int) -> int:
    try:
        step()
    except Exception:
        os.write(error_file, traceback.format_exc().encode(errors="replace"))
        return 1
    return 0


def _run(error_file: int) -> None:
    function, job, worker = pickle.load(sys.stdin.buffer)
    client = _client_for(job, worker)
    check: Callable[[], None]
    if job.kind == "confirm":
        turns = Turns(job, client)
        again, trials_left, check = turns.records, len(turns.records), turns.check_taken
    else:
        again, trials_left = [], _trials_left(job, client)
        check = functools.partial(_check_tuned, job, client)
    conclude = functools.partial(_conclude, job, client, check)

    budget.allow(trials_left)
    threading.Thread(target=_end_overrun, args=(conclude, error_file), daemon=True).start()
    if trials_left > 0:
        _call(load_function(function), dataclasses.replace(job, trials=trials_left), client, again)
    conclude()


def _end_with_worker(worker_pipe: int) -> None:
    """Waits for the pipe to close, which it does even if the worker is killed outright."""
    os.read(worker_pipe, 1)
    tally = budget.tally_file()
    tally.unlink(missing_ok=True)
    kill_attempt(os.getpid(), str(tally))


def _end_overrun(conclude: Callable[[], None], error_file: int) -> None:
    """Ends a function that ignores the refusal of a trial, or waits for a child that died of it."""
    while not budget.refused_trials():
        time.sleep(_BUDGET_POLL_SECONDS)
    time.sleep(_GRACE_SECONDS)
    os._exit(_exit_status(conclude, error_file))


def _client_for(job: Job, worker: Client) -> Client:
    return budget.BudgetedClient(worker.address, **worker._settings()).replace(
        tuner=job.tuner,
        target=job.target,
        device=job.device,
        toolchain=job.toolchain,
        code=job.code,
        source=f"job-{job.id}",
        at=None,
    )


def _trials_left(job: Job, client: Client) -> int:
    """An earlier attempt may have spent part of the budget."""
    earlier = client.records(workload=job.workload_id, source=client.source, status="timed")
    return max(0, job.trials - sum(1 for _ in earlier))


def _call(function: Callable[..., Any], job: Job, client: Client, again: Sequence[Record]) -> None:
    keywords = {"again": again} if can_confirm(function) else {}
    try:
        function(job, client, **keywords)
    except Exception:
        # The refusal of a trial may have been wrapped in any other error on its way here.
        if not budget.refused_trials():
            raise


def _conclude(job: Job, client: Client, check: Callable[[], None]) -> None:
    """Sends what is left. Then `check` raises unless the job is done."""
    if refused := budget.refused_trials():
        message = f"its budget of {job.trials} trials is spent; {refused} more were refused"
        print(f"job {job.id}: {message}", file=sys.stderr, flush=True)
    _flush(client)
    check()


def _flush(client: Client) -> None:
    """Waits out an outage. The worker ends this process if that costs the lease."""
    while True:
        with contextlib.suppress(Unavailable):
            client.flush()
            return


def _check_tuned(job: Job, client: Client) -> None:
    """Raises unless the job's workload has a working config."""
    fastest = functools.partial(
        client.records, top=1, workload=job.workload_id, device=job.device, code=job.code
    )
    # The job's own records count whatever their target, since the tuner may know a tag, or fill in
    # options, that the server does not.
    if list(fastest(source=client.source)) or list(fastest(target=job.target)):
        return
    failures = client.records(source=client.source, status="failed")
    error_texts = [failure.error_text for failure in failures]
    if error_texts:
        raise RuntimeError(f"every trial failed; the last: {error_texts[-1]}")
    raise RuntimeError("the tuner stored no record of this workload")


if __name__ == "__main__":
    sys.exit(_main(worker_pipe=int(sys.argv[1]), error_file=int(sys.argv[2])))
