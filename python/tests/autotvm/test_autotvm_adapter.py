"""The suite of all adapters, with the real AutoTVM."""

import time

from tune_autotvm import TARGET
from tvm import autotvm

import tunedb
from adapter_suite import FAILS, FAILURE_TEXT, AdapterSuite, Driver


class Measurer(autotvm.measure.measure.Builder):
    """A builder and runner in one."""

    def __init__(self, stopwatch):
        super().__init__(n_parallel=2)
        self.stopwatch = stopwatch

    def get_build_kwargs(self):
        return {}

    def build(self, inputs):
        return None

    def run(self, inputs, builds):
        return [self.measure(measure_input.config) for measure_input in inputs]

    def measure(self, config):
        seconds = self.stopwatch.measure(config.index)
        if seconds is FAILS:
            failure = ("Traceback", RuntimeError(FAILURE_TEXT))
            error_no = autotvm.MeasureErrorNo.RUNTIME_DEVICE
            return autotvm.MeasureResult(failure, error_no, 1.0, time.time())
        return autotvm.MeasureResult((seconds,), 0, 1.0, time.time())


def new_task():
    return autotvm.task.create("example/matmul", args=(48,), target=TARGET)


class AutotvmDriver(Driver):
    tuner = "autotvm"

    def tune(self, client, stopwatch, suggestions):
        tuner = tunedb.autotvm.skip_measured(autotvm.tuner.GridSearchTuner(new_task()), client)
        tunedb.autotvm.suggest_first(tuner, client, top=suggestions)
        measurer = Measurer(stopwatch)
        tuner.tune(
            stopwatch.trials_left,
            {"builder": measurer, "runner": measurer},
            callbacks=[tunedb.autotvm.log_to_tunedb(client)],
        )

    def winner(self, client):
        task = new_task()
        with tunedb.autotvm.ApplyHistoryBest(client) as context:
            config = context.query(task.target, task.workload)
        return None if config.is_fallback else config.index


class TestAutotvm(AdapterSuite):
    driver = AutotvmDriver()
