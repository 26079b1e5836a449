"""Finds the message of a failed trial, which TVM leaves out of the record that it commits.

Only the task scheduler has it. A measure callback could fetch it, but then users would have to change a second
argument, and rebuild TVM's default list of callbacks. So the scheduler is taken from the call stack instead.
"""

from __future__ import annotations

import inspect
from typing import Any

from tvm.s_tir import meta_schedule as ms


def error_text(record: Any) -> str:
    """Empty if the record is not being committed by a running scheduler."""
    scheduler = _running_scheduler()
    for task in scheduler.tasks_ if scheduler is not None else ():
        batch = zip(task.measure_candidates or (), task.builder_results or (), task.runner_futures or ())
        for candidate, built, running in batch:
            if candidate.sch.trace.same_as(record.trace):
                return str(built.error_msg or running.result().error_msg or "")
    return ""


def _running_scheduler() -> Any:
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code is ms.TaskScheduler.tune.__code__:
            return frame.f_locals["self"]
        frame = frame.f_back
    return None
