"""The suite of all adapters, with the real auto_scheduler."""

import contextlib
import time

import numpy
import tvm
from ansor import new_policy, new_task, steps, tuning_options
from tvm.auto_scheduler.measure import BuildResult, MeasureErrorNo, MeasureResult

import tunedb
from adapter_suite import FAILS, FAILURE_TEXT, AdapterSuite, Driver


@contextlib.contextmanager
def replaced(name, function):
    """The local builder and runner are C++ classes that call Python through these names."""
    original = tvm.get_global_func(name)
    tvm.register_func(name, function, override=True)
    try:
        yield
    finally:
        tvm.register_func(name, original, override=True)


@contextlib.contextmanager
def measuring_with(stopwatch):
    def build(inputs, *_):
        return [BuildResult("", [], 0, "", 0) for _ in inputs]

    def measure(measure_input):
        seconds = stopwatch.measure(steps(measure_input.task, measure_input.state))
        if seconds is FAILS:
            error_no = MeasureErrorNo.RUNTIME_DEVICE
            return MeasureResult([1e10], error_no, FAILURE_TEXT, 1.0, time.time())
        return MeasureResult([seconds], 0, "", 1.0, time.time())

    def run(inputs, *_):
        return [measure(measure_input) for measure_input in inputs]

    builder = replaced("auto_scheduler.local_builder.build", build)
    runner = replaced("auto_scheduler.local_runner.run", run)
    with builder, runner:
        yield


class AutoSchedulerDriver(Driver):
    tuner = "auto_scheduler"

    def tune(self, client, stopwatch, suggestions):
        task = new_task()
        # The default cost model draws its scores from NumPy.
        numpy.random.seed(1)
        with measuring_with(stopwatch):
            options = tuning_options(suggestions)
            tunedb.auto_scheduler.measure_suggestions(task, options, client, top=suggestions)
            policy = new_policy(task, tunedb.auto_scheduler.skip_measured(task, client))
            send = tunedb.auto_scheduler.RecordToTunedb(client)
            task.tune(tuning_options(stopwatch.trials_left, send), policy)

    def winner(self, client):
        task = new_task()
        with tunedb.auto_scheduler.ApplyHistoryBest(client) as context:
            state = context.query(task.target, task.workload_key, False, task.compute_dag, "matmul")
        return None if state is None else steps(task, state)


class TestAutoScheduler(AdapterSuite):
    driver = AutoSchedulerDriver()
