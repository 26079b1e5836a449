"""Tiny kernels for MetaSchedule, with a builder and a runner that need no other process."""

import tempfile

import numpy
import tvm
from tvm import te
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.builder.local_builder import default_build
from tvm.s_tir.meta_schedule.runner.local_runner import LocalRunnerFuture

import tunedb

TARGET = tvm.target.Target({"kind": "llvm", "num-cores": 1})


def matmul(rows, name="C"):
    a = te.placeholder((rows, 16), name="A")
    b = te.placeholder((16, 16), name="B")
    k = te.reduce_axis((0, 16), "k")
    product = te.compute((rows, 16), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name=name)
    return te.create_prim_func([a, b, product])


def module(function):
    return ms.tune_context._normalize_mod(function)


def random_matrix(rows, columns, seed):
    """It holds small whole numbers, so that products are exact."""
    return numpy.random.default_rng(seed).integers(9, size=(rows, columns)).astype("float32")


def assert_multiplies(schedule, rows):
    left = random_matrix(rows, 16, seed=1)
    right = random_matrix(16, 16, seed=2)
    product = tvm.runtime.tensor(numpy.zeros_like(left))
    kernel = tvm.compile(schedule.mod, target=TARGET)
    kernel(tvm.runtime.tensor(left), tvm.runtime.tensor(right), product)
    numpy.testing.assert_array_equal(product.numpy(), left @ right)


@derived_object
class Builder(ms.builder.PyBuilder):
    """Builds in this process, and keeps each kernel under the path that the runner gets."""

    def __init__(self, kernels, errors):
        self.kernels = kernels
        self.errors = errors

    def build(self, inputs):
        return [self.build_one(builder_input) for builder_input in inputs]

    def build_one(self, builder_input):
        if self.errors and "build" in self.errors[0]:
            return ms.builder.BuilderResult(None, self.errors.pop(0))
        # TVM removes the folder of each artifact after the batch.
        path = f"{tempfile.mkdtemp()}/kernel"
        self.kernels[path] = default_build(builder_input.mod, builder_input.target, None)
        return ms.builder.BuilderResult(path, None)


@derived_object
class Runner(ms.runner.PyRunner):
    def __init__(self, kernels, errors):
        self.kernels = kernels
        self.errors = errors

    def run(self, inputs):
        return [self.run_one(runner_input) for runner_input in inputs]

    def run_one(self, runner_input):
        if self.errors:
            return LocalRunnerFuture(error_message=self.errors.pop(0))
        arrays = [numpy.ones(list(info.shape), str(info.dtype)) for info in runner_input.args_info]
        kernel = self.kernels[runner_input.artifact_path]
        device = tvm.device(runner_input.device_type)
        timer = kernel.time_evaluator("main", device, number=3, repeat=2)
        timing = timer(*map(tvm.runtime.tensor, arrays))
        return LocalRunnerFuture(res=list(timing.results))


def tools(errors=()):
    """Keywords for tuning. The first trials fail with `errors`; one with "build" fails to build."""
    kernels = {}
    errors = list(errors)
    return {
        "builder": Builder(kernels, errors),
        "runner": Runner(kernels, errors),
        "strategy": "replay-trace",
        "cost_model": "random",
    }


def tune(function, database, trials, **keywords):
    with tempfile.TemporaryDirectory() as logs:
        keywords = {**tools(), "num_trials_per_iter": 4, "num_tuning_cores": 1, **keywords}
        ms.tune_tir(function, TARGET, logs, trials, database=database, **keywords)


@derived_object
class FixedRunner(ms.runner.PyRunner):
    """Runs nothing, and says that every kernel takes `seconds`."""

    def __init__(self, seconds):
        self.seconds = seconds

    def run(self, inputs):
        return [LocalRunnerFuture(res=[self.seconds]) for _ in inputs]


def work(job, client, again=()):
    """A worker's function that tunes and confirms in its own process."""
    tunedb.meta_schedule.tune_job(job, client, again, **tools())
