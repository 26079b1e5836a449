"""Finds the message of a failed trial, which TVM leaves out of the record that it commits.

Only the task scheduler has it. A measure callback could fetch it, but then users would have to
change a second argument, and rebuild TVM's default list of callbacks. So the scheduler is taken
from the call stack instead.
"""

from __future__ import annotations

import inspect
from typing import Any

from tvm.s_tir import meta_schedule as ms


def error_text(record: Any) -> str:
    """Empty if the record is not being committed by a running scheduler."""
    scheduler = _running_scheduler()
    if scheduler is None:
        return ""
    for task in scheduler.tasks_:
        candidates = task.measure_candidates or ()
        builds = task.builder_results or ()
        runs = task.runner_futures or ()
        for candidate, build, run in zip(candidates, builds, runs):
            if candidate.sch.trace.same_as(record.trace):
                return str(build.error_msg or run.result().error_msg or "")
    return ""


def _running_scheduler() -> Any:
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code is ms.TaskScheduler.tune.__code__:
            return frame.f_locals["self"]
        frame = frame.f_back
    return None
