"""Eight suggestions against tuning from scratch, with real AutoTVM on this CPU.

    python benches/suggest/new_shape.py [MCPU]

TOPI's x86 convolution is tuned at a few known shapes. Each new shape then gets 8 suggestions, and 64 trials from
scratch, which are random, as AutoTVM's model-based tuner's first 64 are. Nothing of a new shape is stored.
"""

from __future__ import annotations

import importlib
import os
import random
import sys
import time
from statistics import geometric_mean
from typing import Any, Callable

import numpy as np
from scratch_server import scratch_client

import tunedb
import tvm
from tvm import autotvm, te

# This registers TOPI's templates.
importlib.import_module("tvm.topi")

TARGET = f"llvm -mtriple=x86_64-linux-gnu -mcpu={sys.argv[1] if len(sys.argv) > 1 else 'core-avx2'}"
# Input channels, output channels, image size and stride of a 3x3 convolution.
KNOWN = [(16, 32, 28, 1), (32, 64, 28, 2), (64, 64, 14, 1), (48, 96, 12, 1)]
NEW = [(32, 32, 20, 1), (24, 48, 24, 1), (64, 128, 14, 2), (96, 64, 10, 1), (40, 80, 16, 1), (16, 64, 36, 2)]
KNOWN_TRIALS, SCRATCH_TRIALS, FEW = 64, 64, 8


def task_for(inputs: int, outputs: int, size: int, stride: int) -> Any:
    data, kernel = te.placeholder((1, inputs, size, size)), te.placeholder((outputs, inputs, 3, 3))
    arguments = (data, kernel, (stride, stride), (1, 1, 1, 1), (1, 1), "NCHW", "NCHW", "float32")
    return autotvm.task.create("conv2d_NCHWc.x86", arguments, TARGET)


def seconds(run: Callable[[], None], repeats: int = 10) -> float:
    """The least CPU time of a call, which other processes disturb far less than the clock."""

    def once() -> float:
        started = time.thread_time()
        run()
        return time.thread_time() - started

    return min(once() for _ in range(repeats))


class Bench(autotvm.measure.measure.Builder, autotvm.measure.measure.Runner):  # type: ignore[misc]
    """Builds and times in this process, and keeps each kernel with its time."""

    def __init__(self) -> None:
        autotvm.measure.measure.Builder.__init__(self, n_parallel=1)
        self.kernels: list[tuple[float, Callable[[], None]]] = []

    def set_task(self, task: Any, *_: Any) -> None:
        self.task = task

    def get_build_kwargs(self) -> dict[str, Any]:
        return {}

    def build(self, trials: list[Any]) -> list[Callable[[], None]]:
        (trial,) = trials
        with trial.target:
            schedule, tensors = trial.task.instantiate(trial.config)
            kernel = tvm.build(schedule, tensors).entry_func
        arrays = [tvm.nd.array(np.ones([int(extent) for extent in one.shape], one.dtype)) for one in tensors]
        return [lambda: kernel(*arrays)]

    def run(self, _: list[Any], builds: list[Callable[[], None]]) -> list[Any]:
        self.kernels.append((seconds(builds[0]), builds[0]))
        return [autotvm.MeasureResult((self.kernels[-1][0],), 0, 0, time.time())]


def tune(tuner: Any, trials: int, *callbacks: Any) -> list[tuple[float, Callable[[], None]]]:
    bench = Bench()
    tuner.tune(trials, {"builder": bench, "runner": bench}, callbacks=callbacks)
    return bench.kernels


def compare(client: tunedb.Client, shape: tuple[int, int, int, int]) -> tuple[float, float]:
    """The time of the best of 8 suggestions, over that of the best of 8 and of 64 trials from scratch."""
    task = task_for(*shape)
    suggested = tune(tunedb.autotvm.suggest_first(autotvm.tuner.RandomTuner(task), client, top=FEW), FEW)
    scratch = tune(autotvm.tuner.RandomTuner(task), SCRATCH_TRIALS)
    # The 64 trials are also eight runs of 8.
    runs = [suggested, scratch, *(scratch[start : start + FEW] for start in range(0, len(scratch), FEW))]
    winners = [min(run, key=lambda kernel: kernel[0])[1] for run in runs]
    # Winners are timed again, in turns, so that neither luck nor a busy moment favours one.
    ours, many, *few = (min(times) for times in zip(*([seconds(one) for one in winners] for _ in range(10))))
    ratios = ours / geometric_mean(few), ours / many
    print(f"{shape!s:<18} {len(task.config_space):7} {ours * 1e6:9.0f} {ratios[0]:9.2f} {ratios[1]:9.2f}", flush=True)
    return ratios


def main() -> None:
    os.environ["TVM_NUM_THREADS"] = "1"
    random.seed(0)
    np.random.seed(0)
    with scratch_client() as server:
        client = server.replace(device="this CPU")
        for shape in KNOWN:
            tune(autotvm.tuner.RandomTuner(task_for(*shape)), KNOWN_TRIALS, tunedb.autotvm.log_to_tunedb(client))
        print(f"{'shape':<18} {'configs':>7} {'us':>9} {'over 8':>9} {'over 64':>9}")
        over_few, over_many = zip(*(compare(client, shape) for shape in NEW))
    print(f"{'geometric mean':<36} {geometric_mean(over_few):9.2f} {geometric_mean(over_many):9.2f}")


if __name__ == "__main__":
    main()
