"""Tunes a matrix product with TVM's auto_scheduler, and builds the best stored schedule.

python examples/tune_auto_scheduler.py 127.0.0.1:50051
"""

from __future__ import annotations

import platform
import sys
from typing import Any

import tvm
from tvm import auto_scheduler, te

import tunedb

TARGET = f"llvm -mtriple={platform.machine()}-linux-gnu"


def matmul(size: int) -> list[Any]:
    a = te.placeholder((size, size), name="A")
    b = te.placeholder((size, size), name="B")
    k = te.reduce_axis((0, size), "k")
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    return [a, b, c]


auto_scheduler.register_workload(matmul)

if __name__ == "__main__":
    db = tunedb.Client(sys.argv[1], device=tunedb.local_device())
    task = auto_scheduler.SearchTask(func=matmul, args=(64,), target=TARGET)
    small_search = {"evolutionary_search_population": 32, "evolutionary_search_num_iters": 1}
    known = tunedb.auto_scheduler.skip_measured(task, db)
    policy = auto_scheduler.SketchPolicy(
        task, params=small_search, init_search_callbacks=[known], verbose=0
    )

    # In place of auto_scheduler.RecordToFile(...).
    send = tunedb.auto_scheduler.RecordToTunedb(db)
    options = auto_scheduler.TuningOptions(
        num_measure_trials=2,
        builder=auto_scheduler.LocalBuilder(timeout=300, n_parallel=1),
        runner=auto_scheduler.LocalRunner(timeout=300, min_repeat_ms=0),
        measure_callbacks=[send],
    )
    task.tune(options, policy)

    # In place of task.apply_best(...).
    schedule, tensors = tunedb.auto_scheduler.apply_best(task, db)
    tvm.build(schedule, tensors, TARGET)
    print("built the best stored schedule")
