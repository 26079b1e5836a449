"""Tunes a matrix product with AutoTVM, and builds it from the service's best config.

python examples/tune_autotvm.py 127.0.0.1:50051
"""

from __future__ import annotations

import platform
import sys
import time
from typing import Any

import tvm
from tvm import autotvm, te

import tunedb

TARGET = f"llvm -mtriple={platform.machine()}-linux-gnu"


def schedule_matmul(size: int) -> tuple[Any, list[Any]]:
    a = te.placeholder((size, size), name="A")
    b = te.placeholder((size, size), name="B")
    k = te.reduce_axis((0, size), "k")
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    schedule = te.create_schedule(c.op)
    config = autotvm.get_config()
    row, column = c.op.axis
    config.define_split("columns", column, num_outputs=2)
    outer, inner = config["columns"].apply(schedule, c, column)
    schedule[c].reorder(row, outer, k, inner)
    return schedule, [a, b, c]


matmul = autotvm.template("example/matmul")(schedule_matmul)


class InProcessRunner(autotvm.measure.measure.Runner):  # type: ignore[misc]
    """Times kernels in this process. `autotvm.LocalRunner` opens network ports to do the same."""

    def get_build_kwargs(self) -> dict[str, Any]:
        return {}

    def run(self, trials: list[Any], builds: list[Any]) -> list[Any]:
        return [self.measure(built) for built in builds]

    def measure(self, built: Any) -> Any:
        # A build that failed is already the trial's result.
        if isinstance(built, autotvm.MeasureResult):
            return built
        kernel = tvm.runtime.load_module(built.filename)
        arrays = [tvm.nd.empty(shape, dtype) for shape, dtype in built.arg_info]
        costs = kernel.time_evaluator(kernel.entry_name, tvm.cpu(), number=3)(*arrays).results
        return autotvm.MeasureResult(costs, 0, built.time_cost, time.time())


if __name__ == "__main__":
    db = tunedb.Client(sys.argv[1], device=tunedb.local_device())
    task = autotvm.task.create("example/matmul", args=(64,), target=TARGET)
    tuner = tunedb.autotvm.skip_measured(autotvm.tuner.RandomTuner(task), db)
    builder = autotvm.LocalBuilder(timeout=300, n_parallel=1)
    measure = autotvm.measure_option(builder, InProcessRunner())

    # In place of autotvm.callback.log_to_file(...).
    tuner.tune(n_trial=3, measure_option=measure, callbacks=[tunedb.autotvm.log_to_tunedb(db)])

    # In place of autotvm.apply_history_best(...).
    with tunedb.autotvm.ApplyHistoryBest(db) as best, tvm.target.Target(TARGET):
        tvm.build(*matmul(64))
        print("built with", best.query(task.target, task.workload))
