"""The real AutoTVM against a real server."""

import time

import numpy
import pytest
from tune_autotvm import TARGET, InProcessRunner, matmul

import tunedb
import tvm
from support import run_example
from tvm import autotvm, relay


def new_task(size=16):
    return autotvm.task.create("example/matmul", args=(size,), target=TARGET)


def send(client, task, index, seconds):
    trial = autotvm.MeasureInput(task.target, task, task.config_space.get(index))
    result = autotvm.MeasureResult((seconds,), 0, 1.0, time.time())
    if seconds is None:
        result = autotvm.MeasureResult(("Traceback", RuntimeError("no room")), 4, 1.0, time.time())
    tunedb.autotvm.log_to_tunedb(client)(None, [trial], [result])


class Pretend(autotvm.measure.measure.Builder):
    """A builder and runner in one, for tests about which configs are chosen: config i takes i + 1 seconds."""

    def __init__(self):
        super().__init__(n_parallel=3)
        self.indexes = []

    def get_build_kwargs(self):
        return {}

    def build(self, trials):
        self.indexes += [trial.config.index for trial in trials]

    def run(self, trials, _):
        return [autotvm.MeasureResult((trial.config.index + 1.0,), 0, 1.0, time.time()) for trial in trials]


def test_it_tunes_sends_and_builds_from_the_best(client, tmp_path):
    task, log = new_task(), str(tmp_path / "run.log")
    measure = autotvm.measure_option(autotvm.LocalBuilder(timeout=300, n_parallel=1), InProcessRunner())
    callbacks = [tunedb.autotvm.log_to_tunedb(client), autotvm.callback.log_to_file(log)]

    autotvm.tuner.GridSearchTuner(task).tune(3, measure, callbacks=callbacks)

    imported = client.import_log(log)
    assert (imported.added, imported.duplicates, imported.refused) == (0, 3, 0)
    expected = autotvm.apply_history_best(log).query(task.target, task.workload)
    with tunedb.autotvm.ApplyHistoryBest(client), tvm.target.Target(TARGET):
        schedule, arguments = matmul(16)
    with tvm.target.Target(TARGET):
        assert str(tvm.lower(schedule, arguments)) == str(tvm.lower(*task.instantiate(expected)))
    a, b = numpy.random.default_rng(1).integers(9, size=(2, 16, 16)).astype("float32")
    arrays = [tvm.nd.array(array) for array in (a, b, numpy.zeros_like(a))]
    tvm.build(schedule, arguments, TARGET)(*arrays)
    numpy.testing.assert_array_equal(arrays[2].numpy(), a @ b)


def test_a_compile_reads_one_revision(client):
    small, large = new_task(16), new_task(32)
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


def test_a_compile_without_a_server_falls_back(server, client):
    task = new_task()
    server.kill()
    with pytest.warns(tunedb.TunedbWarning, match="Lookups miss"), tunedb.autotvm.ApplyHistoryBest(client) as context:
        assert context.query(task.target, task.workload).is_fallback


def test_relay_chooses_between_implementations_by_stored_cost(client):
    data, weights = relay.var("data", shape=(8, 16)), relay.var("weights", shape=(16, 16))
    model = tvm.IRModule.from_expr(relay.nn.dense(data, weights))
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
    task, pretend = new_task(48), Pretend()
    known = {*range(4), 6}
    for index in known:
        send(client, task, index, None if index == 6 else index + 1.0)
    send(client.replace(device="other"), task, 8, 0.1)

    tuner = tunedb.autotvm.skip_measured(new_tuner(task), client)
    tuner.tune(100, {"builder": pretend, "runner": pretend})

    assert set(pretend.indexes) == set(range(len(task.config_space))) - known
    assert tuner.best_config.index == 0
    assert "no room" in next(client.records(status="failed")).error_text


def test_history_trains_a_model_for_another_shape(client):
    for index in range(5):
        send(client, new_task(16), index, index + 1.0 if index else None)
    send(client.replace(device="other"), new_task(16), 1, 0.1)
    task = new_task(32)

    pairs = tunedb.autotvm.history(task, client)

    assert [(trial.task.args, trial.config.index, result.error_no) for trial, result in pairs] == [
        ((16,), index, 0 if index else 4) for index in range(5)
    ]
    assert len(tunedb.autotvm.history(task, client, other_devices=True)) == 6
    tuner = autotvm.tuner.XGBTuner(task, feature_type="knob", plan_size=2, num_threads=1)
    tuner.load_history(pairs, min_seed_records=4)
    assert tuner.cost_model.base_model.bst is not None


def test_the_example_runs(server, client):
    assert "built with [('columns'" in run_example("tune_autotvm.py", server)
    assert [record.status for record in client.records()] == ["timed"] * 3
