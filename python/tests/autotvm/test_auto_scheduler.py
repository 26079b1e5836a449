"""The real auto_scheduler against a real server."""

import json
import time

import numpy
import pytest
from tune_auto_scheduler import TARGET, matmul
from tvm.auto_scheduler.measure import MeasureInput, MeasureResult
from tvm.auto_scheduler.measure_record import dump_record_to_string

import tunedb
import tvm
from support import run_example
from tvm import auto_scheduler, relay


def new_task(size=16):
    return auto_scheduler.SearchTask(func=matmul, args=(size,), target=TARGET)


def new_policy(task, *callbacks):
    search = {"evolutionary_search_population": 16, "evolutionary_search_num_iters": 0, "sample_init_min_population": 8}
    return auto_scheduler.SketchPolicy(task, params=search, seed=1, verbose=0, init_search_callbacks=list(callbacks))


def send(client, task, state, seconds, error=""):
    result = MeasureResult([seconds], 4 if error else 0, error, 1.0, time.time())
    tunedb.auto_scheduler.RecordToTunedb(client).callback(None, [MeasureInput(task, state)], [result])


def steps(task, state):
    return json.loads(dump_record_to_string(MeasureInput(task, state), MeasureResult([1.0], 0, "", 0, 0)))["i"][1][1]


def tune(task, policy, *callbacks):
    builder, runner = auto_scheduler.LocalBuilder(300, n_parallel=1), auto_scheduler.LocalRunner(300, min_repeat_ms=0)
    options = auto_scheduler.TuningOptions(2, builder=builder, runner=runner, measure_callbacks=callbacks, verbose=0)
    task.tune(options, policy)


def test_it_tunes_sends_builds_from_the_best_and_does_not_repeat_itself(client, tmp_path):
    task, log, sender = new_task(), str(tmp_path / "run.json"), tunedb.auto_scheduler.RecordToTunedb(client)

    tune(task, new_policy(task), sender, auto_scheduler.RecordToFile(log))

    imported = client.import_log(log)
    assert (imported.added, imported.duplicates, imported.refused) == (0, 2, 0)
    schedule, arguments = tunedb.auto_scheduler.apply_best(task, client)
    assert str(tvm.lower(schedule, arguments)) == str(tvm.lower(*task.apply_best(log)))
    a, b = numpy.random.default_rng(1).integers(9, size=(2, 16, 16)).astype("float32")
    arrays = [tvm.nd.array(array) for array in (a, b, numpy.zeros_like(a))]
    tvm.build(schedule, arguments, TARGET)(*arrays)
    numpy.testing.assert_array_equal(arrays[2].numpy(), a @ b)

    tune(task, new_policy(task, tunedb.auto_scheduler.skip_measured(task, client)), sender)
    assert len({json.dumps(record.config) for record in client.records()}) == 4


def test_a_relay_build_reads_one_revision(client):
    data, weights = relay.var("data", shape=(8, 16)), relay.var("weights", shape=(16, 16))
    model = tvm.IRModule.from_expr(relay.nn.dense(data, weights))
    with tunedb.auto_scheduler.ApplyHistoryBest(client):
        (task,), _ = auto_scheduler.extract_tasks(model, {}, TARGET)
    first, later = new_policy(task).sample_initial_population()[:2]
    send(client, task, first, 0.2)
    answers = []

    class Watched(tunedb.auto_scheduler.ApplyHistoryBest):
        def query(self, *question):
            answers.append(super().query(*question))
            return answers[-1]

    # At level 3 this TVM's layout rewrite fails, with its own ApplyHistoryBest too.
    with Watched(client), tvm.transform.PassContext(opt_level=2, config={"relay.backend.use_auto_scheduler": True}):
        send(client, task, later, 0.1)
        relay.build(model, TARGET)

    assert steps(task, answers[0]) == steps(task, first) != steps(task, later)


def test_history_trains_a_model_for_another_shape(client):
    task = new_task(16)
    for number, state in enumerate(new_policy(task).sample_initial_population()[:4]):
        send(client, task, state, number + 1.0, error="" if number else "the board fell over")

    inputs, results = tunedb.auto_scheduler.history(new_task(32), client)

    assert [result.error_no for result in results] == [4, 0, 0, 0]
    features, throughputs, _ = auto_scheduler.feature.get_per_store_features_from_measure_pairs(inputs, results)
    assert all(rows.any() for rows in features)
    assert list(throughputs[1:]) == pytest.approx([1, 2 / 3, 2 / 4])
    assert next(client.records(status="failed")).error_text == "the board fell over"
    with pytest.raises(tunedb.NotFound, match="no schedule"):
        tunedb.auto_scheduler.apply_best(new_task(32), client)


def test_the_example_runs(server, client):
    assert "built the best" in run_example("tune_auto_scheduler.py", server)
    assert [record.status for record in client.records()] == ["timed"] * 2
