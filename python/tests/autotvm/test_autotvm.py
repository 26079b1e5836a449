"""The real AutoTVM against a real server."""

import time
import unittest

import pytest
import tvm
from programs import assert_multiplies, dense_model
from tune_autotvm import TARGET, InProcessRunner, matmul
from tvm import autotvm, relay

import tunedb
from adapter_suite import FAILS, measure_again
from support import run_example

RUNTIME_ERROR = autotvm.MeasureErrorNo.RUNTIME_DEVICE


def new_task(size=16):
    return autotvm.task.create("example/matmul", args=(size,), target=TARGET)


def send(client, task, index, seconds):
    """Sends a trial of the config with this index. Without `seconds` it failed."""
    trial = autotvm.MeasureInput(task.target, task, task.config_space.get(index))
    if seconds is None:
        failure = ("Traceback", RuntimeError("no room"))
        result = autotvm.MeasureResult(failure, RUNTIME_ERROR, 1.0, time.time())
    else:
        result = autotvm.MeasureResult((seconds,), 0, 1.0, time.time())
    tunedb.autotvm.log_to_tunedb(client)(None, [trial], [result])


class FakeMeasurer(autotvm.measure.measure.Builder):
    """A builder and runner in one, which notes the configs. Config i takes i + 1 seconds."""

    def __init__(self):
        super().__init__(n_parallel=3)
        self.indexes = []

    def get_build_kwargs(self):
        return {}

    def build(self, trials):
        self.indexes += [trial.config.index for trial in trials]

    def run(self, trials, _):
        times = [trial.config.index + 1.0 for trial in trials]
        return [autotvm.MeasureResult((seconds,), 0, 1.0, time.time()) for seconds in times]


def test_it_tunes_sends_and_builds_from_the_best(client, tmp_path):
    task = new_task()
    log = str(tmp_path / "run.log")
    builder = autotvm.LocalBuilder(timeout=300, n_parallel=1)
    measure = autotvm.measure_option(builder, InProcessRunner())
    callbacks = [tunedb.autotvm.log_to_tunedb(client), autotvm.callback.log_to_file(log)]

    autotvm.tuner.GridSearchTuner(task).tune(3, measure, callbacks=callbacks)

    imported = client.import_log(log)
    assert (imported.added, imported.duplicates, imported.refused) == (0, 3, 0)
    expected = autotvm.apply_history_best(log).query(task.target, task.workload)
    with tunedb.autotvm.ApplyHistoryBest(client), tvm.target.Target(TARGET):
        schedule, arguments = matmul(16)
    with tvm.target.Target(TARGET):
        assert str(tvm.lower(schedule, arguments)) == str(tvm.lower(*task.instantiate(expected)))
    assert_multiplies(tvm.build(schedule, arguments, TARGET))


def test_a_compile_reads_one_revision(client):
    small = new_task(16)
    large = new_task(32)
    send(client, small, 1, 0.2)
    context = tunedb.autotvm.ApplyHistoryBest(client)

    with context:
        send(client, small, 2, 0.1)
        send(client, large, 2, 0.1)
        assert context.query(small.target, small.workload).index == 1
        assert context.query(large.target, large.workload).is_fallback
        revision = context.revision
    with context:
        assert context.query(small.target, small.workload).index == 2
        context.update(small.target, small.workload, small.config_space.get(3))
        assert context.query(small.target, small.workload).index == 3
    with tunedb.autotvm.ApplyHistoryBest(client, at=revision) as again:
        assert again.query(small.target, small.workload).cost == 0.2


def test_relay_chooses_between_implementations_by_stored_cost(client):
    model = dense_model()
    tasks = {task.name: task for task in autotvm.task.extract_from_program(model, {}, TARGET)}

    for seconds, name in [(0.2, "dense_pack.x86"), (0.1, "dense_nopack.x86")]:
        send(client, tasks[name], 1, seconds)
        with tunedb.autotvm.ApplyHistoryBest(client), tvm.transform.PassContext(opt_level=3):
            graph = relay.build(model, TARGET).get_graph_json()
        assert ("dense_pack" in graph) == (name == "dense_pack.x86")


@pytest.mark.parametrize(
    "new_tuner",
    [
        autotvm.tuner.GridSearchTuner,
        autotvm.tuner.RandomTuner,
        lambda task: autotvm.tuner.GATuner(task, pop_size=4, elite_num=2),
    ],
)
def test_measured_configs_are_skipped(client, new_tuner):
    task = new_task(48)
    measurer = FakeMeasurer()
    known = {*range(4), 6}
    for index in known:
        send(client, task, index, None if index == 6 else index + 1.0)
    send(client.replace(device="other"), task, 8, 0.1)

    tuner = tunedb.autotvm.skip_measured(new_tuner(task), client)
    tuner.tune(100, {"builder": measurer, "runner": measurer})

    assert set(measurer.indexes) == set(range(len(task.config_space))) - known
    assert tuner.best_config.index == 0
    assert "no room" in next(client.records(status="failed")).error_text


@pytest.mark.parametrize(
    ("seconds", "message"),
    [(0.1, "Nothing was left to measure"), (None, "Could not find any valid schedule")],
)
def test_a_run_with_every_config_stored_says_whether_one_works(client, seconds, message):
    task = new_task()
    for index in range(len(task.config_space)):
        send(client, task, index, seconds)
    measurer = FakeMeasurer()

    tuner = tunedb.autotvm.skip_measured(autotvm.tuner.GridSearchTuner(task), client)
    with unittest.TestCase().assertLogs(level="WARNING") as log:
        tuner.tune(100, {"builder": measurer, "runner": measurer})

    assert measurer.indexes == []
    assert [entry.getMessage()[: len(message)] for entry in log.records] == [message]


def test_a_tuners_own_best_is_not_a_stored_config_that_is_banned_or_failing(client):
    task = new_task(48)
    for index in range(3):
        send(client, task, index, index + 1.0)
    failing, banned, _ = client.records()
    measure_again(client, failing, FAILS)
    measure_again(client, failing, FAILS)
    client.ban(name="MATMUL", config=banned.config["entity"], reason="wrong results")
    measurer = FakeMeasurer()

    tuner = tunedb.autotvm.skip_measured(autotvm.tuner.GridSearchTuner(task), client)
    tuner.tune(2, {"builder": measurer, "runner": measurer})

    assert tuner.best_config.index == 2
    assert tuner.best_measure_pair[1].costs == (3.0,)


def test_a_caveat_warns_once_for_a_whole_compile_and_each_is_logged(client):
    tasks = [new_task(size) for size in (16, 32, 48)]
    for task in tasks:
        send(client, task, 1, 0.1)
    context = tunedb.autotvm.ApplyHistoryBest(client, code="v2")

    logged = unittest.TestCase().assertLogs("tunedb", "INFO")
    warned = pytest.warns(tunedb.TunedbWarning, match="unknown_code")
    with logged as log, warned as caught, context:
        assert [context.query(task.target, task.workload).index for task in tasks] == [1, 1, 1]

    assert sum("unknown_code" in str(warning.message) for warning in caught) == 1
    assert sum("unknown_code" in line for line in log.output) == 3


def test_history_trains_a_model_for_another_shape(client):
    for index, seconds in enumerate([None, 2.0, 3.0, 4.0, 5.0]):
        send(client, new_task(16), index, seconds)
    send(client.replace(device="other"), new_task(16), 1, 0.1)
    task = new_task(32)

    pairs = tunedb.autotvm.history(task, client)

    assert {trial.task.args for trial, _ in pairs} == {(16,)}
    assert [trial.config.index for trial, _ in pairs] == [0, 1, 2, 3, 4]
    assert [result.error_no for _, result in pairs] == [RUNTIME_ERROR, 0, 0, 0, 0]
    assert len(tunedb.autotvm.history(task, client, other_devices=True)) == 6
    tuner = autotvm.tuner.XGBTuner(task, feature_type="knob", plan_size=2, num_threads=1)
    tuner.load_history(pairs, min_seed_records=4)
    assert tuner.cost_model.base_model.bst is not None


def test_the_example_runs(server, client):
    assert "built with [('columns'" in run_example("tune_autotvm.py", server)
    assert [record.status for record in client.records()] == ["timed"] * 3
