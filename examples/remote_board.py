"""A worker's function that builds on this host, and measures on a board through TVM's RPC.

It tunes and confirms. The board's RPC server must use the worker's device as its key.
docs/guides/tvm-boards.md shows how to run it.
"""

from __future__ import annotations

from typing import Sequence

from tvm.s_tir import meta_schedule as ms

import tunedb


def tune(job: tunedb.Job, client: tunedb.Client, again: Sequence[tunedb.Record] = ()) -> None:
    if not job.device:
        raise ValueError("this job names no device, so its times would not be the board's")
    # TVM takes the tracker's host and port from the environment.
    board = ms.runner.RPCConfig(tracker_key=job.device, session_timeout_sec=60)
    runner = ms.runner.RPCRunner(board, max_workers=1)
    tunedb.meta_schedule.tune_job(job, client, again, runner=runner)
