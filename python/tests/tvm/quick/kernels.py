"""Tiny kernels for MetaSchedule, with a builder and a runner that need no other process."""

import tempfile

import numpy
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.builder.local_builder import default_build
from tvm.s_tir.meta_schedule.runner.local_runner import LocalRunnerFuture

import tvm
from tvm import te

TARGET = tvm.target.Target({"kind": "llvm", "num-cores": 1})


def matmul(rows, name="C"):
    a, b, k = te.placeholder((rows, 16), name="A"), te.placeholder((16, 16), name="B"), te.reduce_axis((0, 16), "k")
    return te.create_prim_func(
        [a, b, te.compute((rows, 16), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name=name)]
    )


def module(function):
    return ms.tune_context._normalize_mod(function)


def assert_multiplies(schedule, rows):
    a, b = (numpy.random.default_rng(n).integers(9, size=(n, 16)).astype("float32") for n in (rows, 16))
    arrays = [tvm.runtime.tensor(array) for array in (a, b, numpy.zeros_like(a))]
    tvm.compile(schedule.mod, target=TARGET)(*arrays)
    numpy.testing.assert_array_equal(arrays[2].numpy(), a @ b)


def tools(errors=()):
    """Keywords for tuning. The first trials fail with `errors`, in which "build" or "run" says when."""
    kernels, errors = {}, list(errors)

    @derived_object
    class Builder(ms.builder.PyBuilder):
        def build(self, inputs):
            return [self.one(each) for each in inputs]

        def one(self, each):
            if errors and "build" in errors[0]:
                return ms.builder.BuilderResult(None, errors.pop(0))
            # TVM removes the folder of each artifact after the batch.
            path = f"{tempfile.mkdtemp()}/kernel"
            kernels[path] = default_build(each.mod, each.target, None)
            return ms.builder.BuilderResult(path, None)

    @derived_object
    class Runner(ms.runner.PyRunner):
        def run(self, inputs):
            return [self.one(each) for each in inputs]

        def one(self, each):
            if errors:
                return LocalRunnerFuture(error_message=errors.pop(0))
            arrays = [tvm.runtime.tensor(numpy.ones(list(info.shape), str(info.dtype))) for info in each.args_info]
            timer = kernels.pop(each.artifact_path).time_evaluator("main", tvm.cpu(), number=3, repeat=2)
            return LocalRunnerFuture(res=list(timer(*arrays).results))

    return {"builder": Builder(), "runner": Runner(), "strategy": "replay-trace", "cost_model": "random"}


def tune(function, database, trials, **keywords):
    with tempfile.TemporaryDirectory() as logs:
        keywords = {**tools(), "num_trials_per_iter": 4, "num_tuning_cores": 1, **keywords}
        ms.tune_tir(function, TARGET, logs, trials, database=database, **keywords)
