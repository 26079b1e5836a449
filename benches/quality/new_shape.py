"""Eight suggestions against tuning from scratch, with real AutoTVM on this CPU.

    python benches/quality/new_shape.py [MCPU]

TOPI's x86 convolution is tuned at a few known shapes. Each new shape then gets 8 suggestions, and
64 trials from scratch. Those are random, as the first 64 of AutoTVM's model-based tuner are.
Nothing of a new shape is stored.
"""

from __future__ import annotations

import importlib
import os
import random
import sys
import time
from statistics import geometric_mean
from typing import Any, Callable, NamedTuple

import numpy as np
import tvm
from scratch_server import scratch_client
from tvm import autotvm, te

import tunedb

# This registers TOPI's templates.
importlib.import_module("tvm.topi")

MCPU = sys.argv[1] if len(sys.argv) > 1 else "core-avx2"
TARGET = f"llvm -mtriple=x86_64-linux-gnu -mcpu={MCPU}"
KNOWN_TRIALS = 64
SCRATCH_TRIALS = 64
FEW = 8


class Shape(NamedTuple):
    """A 3x3 convolution."""

    input_channels: int
    output_channels: int
    image_size: int
    stride: int


KNOWN = [Shape(16, 32, 28, 1), Shape(32, 64, 28, 2), Shape(64, 64, 14, 1), Shape(48, 96, 12, 1)]
NEW = [
    Shape(32, 32, 20, 1),
    Shape(24, 48, 24, 1),
    Shape(64, 128, 14, 2),
    Shape(96, 64, 10, 1),
    Shape(40, 80, 16, 1),
    Shape(16, 64, 36, 2),
]


class Kernel(NamedTuple):
    run: Callable[[], None]
    seconds: float


def task_for(shape: Shape) -> Any:
    data = te.placeholder((1, shape.input_channels, shape.image_size, shape.image_size))
    weights = te.placeholder((shape.output_channels, shape.input_channels, 3, 3))
    strides = (shape.stride, shape.stride)
    padding = (1, 1, 1, 1)
    dilation = (1, 1)
    arguments = (data, weights, strides, padding, dilation, "NCHW", "NCHW", "float32")
    return autotvm.task.create("conv2d_NCHWc.x86", arguments, TARGET)


def least_seconds(run: Callable[[], None], repeats: int = 10) -> float:
    """The least CPU time of a call, which other processes disturb far less than the clock."""

    def once() -> float:
        started = time.thread_time()
        run()
        return time.thread_time() - started

    return min(once() for _ in range(repeats))


class Bench(autotvm.measure.measure.Builder, autotvm.measure.measure.Runner):  # type: ignore[misc]
    """Builds and times in this process, one trial at a time, and keeps each kernel."""

    def __init__(self) -> None:
        autotvm.measure.measure.Builder.__init__(self, n_parallel=1)
        self.kernels: list[Kernel] = []

    def set_task(self, task: Any, *_: Any) -> None:
        self.task = task

    def get_build_kwargs(self) -> dict[str, Any]:
        return {}

    def build(self, trials: list[Any]) -> list[Callable[[], None]]:
        (trial,) = trials
        with trial.target:
            schedule, tensors = trial.task.instantiate(trial.config)
            function = tvm.build(schedule, tensors).entry_func
        arrays = [ones_like(tensor) for tensor in tensors]
        return [lambda: function(*arrays)]

    def run(self, _: list[Any], builds: list[Callable[[], None]]) -> list[Any]:
        (run,) = builds
        kernel = Kernel(run, least_seconds(run))
        self.kernels.append(kernel)
        return [autotvm.MeasureResult((kernel.seconds,), 0, 0, time.time())]


def ones_like(tensor: Any) -> Any:
    shape = [int(extent) for extent in tensor.shape]
    return tvm.nd.array(np.ones(shape, tensor.dtype))


def tune(tuner: Any, trials: int, *callbacks: Any) -> list[Kernel]:
    bench = Bench()
    tuner.tune(trials, {"builder": bench, "runner": bench}, callbacks=callbacks)
    return bench.kernels


def time_winners(searches: list[list[Kernel]]) -> list[float]:
    """Times each search's winner again, in turns, so that no lucky or busy moment favours one."""
    winners = [min(kernels, key=lambda kernel: kernel.seconds) for kernels in searches]
    turns = [[least_seconds(winner.run) for winner in winners] for _ in range(10)]
    return [min(times) for times in zip(*turns)]


def compare(client: tunedb.Client, shape: Shape) -> tuple[float, float]:
    """The best time of 8 suggestions, over the best of 8 and of 64 trials from scratch."""
    task = task_for(shape)
    suggesting = tunedb.autotvm.suggest_first(autotvm.tuner.RandomTuner(task), client, top=FEW)
    suggested = tune(suggesting, FEW)
    long_search = tune(autotvm.tuner.RandomTuner(task), SCRATCH_TRIALS)
    # The 64 trials are also eight searches of 8.
    starts = range(0, len(long_search), FEW)
    short_searches = [long_search[start : start + FEW] for start in starts]

    ours, after_many, *after_few = time_winners([suggested, long_search, *short_searches])
    over_few = ours / geometric_mean(after_few)
    over_many = ours / after_many
    print(
        f"{tuple(shape)!s:<18} {len(task.config_space):7} {ours * 1e6:9.0f} "
        f"{over_few:9.2f} {over_many:9.2f}",
        flush=True,
    )
    return over_few, over_many


def main() -> None:
    os.environ["TVM_NUM_THREADS"] = "1"
    random.seed(0)
    np.random.seed(0)
    with scratch_client() as unlabelled:
        client = unlabelled.replace(device="this CPU")
        for shape in KNOWN:
            tuner = autotvm.tuner.RandomTuner(task_for(shape))
            tune(tuner, KNOWN_TRIALS, tunedb.autotvm.log_to_tunedb(client))
        print(f"{'shape':<18} {'configs':>7} {'us':>9} {'over 8':>9} {'over 64':>9}")
        over_few, over_many = zip(*(compare(client, shape) for shape in NEW))
    means = f"{geometric_mean(over_few):9.2f} {geometric_mean(over_many):9.2f}"
    print(f"{'geometric mean':<36} {means}")


if __name__ == "__main__":
    main()
