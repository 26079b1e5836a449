"""The suite of all adapters, with the real MetaSchedule."""

import tempfile

from kernels import TARGET, matmul, tune
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.runner.local_runner import LocalRunnerFuture

import tunedb
from adapter_suite import FAILS, FAILURE_TEXT, AdapterSuite, Driver


@derived_object
class Builder(ms.builder.PyBuilder):
    """Builds nothing. It notes each scheduled module under the path that the runner gets."""

    def __init__(self, scripts):
        self.scripts = scripts

    def build(self, inputs):
        results = []
        for builder_input in inputs:
            # TVM removes the folder of each artifact after the batch.
            path = f"{tempfile.mkdtemp()}/kernel"
            self.scripts[path] = builder_input.mod.script()
            results.append(ms.builder.BuilderResult(path, None))
        return results


@derived_object
class Runner(ms.runner.PyRunner):
    def __init__(self, scripts, stopwatch):
        self.scripts = scripts
        self.stopwatch = stopwatch

    def run(self, inputs):
        return [self.measure(runner_input.artifact_path) for runner_input in inputs]

    def measure(self, path):
        seconds = self.stopwatch.measure(self.scripts[path])
        if seconds is FAILS:
            return LocalRunnerFuture(error_message=FAILURE_TEXT)
        return LocalRunnerFuture(res=[seconds])


class MetaScheduleDriver(Driver):
    tuner = "meta_schedule"

    def tune(self, client, stopwatch, suggestions):
        database = tunedb.meta_schedule.Database(client, target=TARGET)
        strategy = database.suggest_first(database.skip_measured("replay-trace"), top=suggestions)
        scripts = {}
        tune(
            matmul(32),
            database,
            stopwatch.trials_left,
            strategy=strategy,
            builder=Builder(scripts),
            runner=Runner(scripts, stopwatch),
            seed=1,
        )

    def winner(self, client):
        database = tunedb.meta_schedule.Database(client, target=TARGET)
        schedule = ms.tir_integration.compile_tir(database, matmul(32), TARGET)
        return None if schedule is None else schedule.mod.script()


class TestMetaSchedule(AdapterSuite):
    driver = MetaScheduleDriver()
