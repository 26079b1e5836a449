"""Tunes a matrix product with TVM's auto_scheduler, and builds it from the service's best schedule.

python examples/tune_auto_scheduler.py 127.0.0.1:50051
"""

from __future__ import annotations

import platform
import sys
from typing import Any

import tunedb
import tvm
from tvm import auto_scheduler, te

TARGET = f"llvm -mtriple={platform.machine()}-linux-gnu"


def matmul(size: int) -> list[Any]:
    a, b = te.placeholder((size, size), name="A"), te.placeholder((size, size), name="B")
    k = te.reduce_axis((0, size), "k")
    return [a, b, te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")]


auto_scheduler.register_workload(matmul)

if __name__ == "__main__":
    db = tunedb.Client(sys.argv[1], device=tunedb.local_device())
    task = auto_scheduler.SearchTask(func=matmul, args=(64,), target=TARGET)
    small_search = {"evolutionary_search_population": 32, "evolutionary_search_num_iters": 1}
    known = tunedb.auto_scheduler.skip_measured(task, db)
    policy = auto_scheduler.SketchPolicy(task, params=small_search, init_search_callbacks=[known], verbose=0)

    # In place of auto_scheduler.RecordToFile(...).
    send = tunedb.auto_scheduler.RecordToTunedb(db)
    builder, runner = auto_scheduler.LocalBuilder(300, n_parallel=1), auto_scheduler.LocalRunner(300, min_repeat_ms=0)
    task.tune(auto_scheduler.TuningOptions(2, builder=builder, runner=runner, measure_callbacks=[send]), policy)

    # In place of task.apply_best(...).
    tvm.build(*tunedb.auto_scheduler.apply_best(task, db), TARGET)
    print("built the best stored schedule")
