"""The real auto_scheduler against a real server."""

import json
import time

import pytest
import tvm
from ansor import new_policy, new_task, steps, tuning_options
from programs import assert_multiplies, dense_model
from tune_auto_scheduler import TARGET
from tvm import auto_scheduler, relay
from tvm.auto_scheduler.measure import MeasureErrorNo, MeasureInput, MeasureResult

import tunedb
from support import run_example

RUNTIME_ERROR = MeasureErrorNo.RUNTIME_DEVICE


def send(client, task, state, seconds, error=""):
    result = MeasureResult([seconds], RUNTIME_ERROR if error else 0, error, 1.0, time.time())
    sender = tunedb.auto_scheduler.RecordToTunedb(client)
    sender.callback(None, [MeasureInput(task, state)], [result])


def test_it_tunes_sends_builds_from_the_best_and_does_not_repeat_itself(client, tmp_path):
    task = new_task()
    log = str(tmp_path / "run.json")
    sender = tunedb.auto_scheduler.RecordToTunedb(client)

    task.tune(tuning_options(2, sender, auto_scheduler.RecordToFile(log)), new_policy(task))

    imported = client.import_log(log)
    assert (imported.added, imported.duplicates, imported.refused) == (0, 2, 0)
    schedule, arguments = tunedb.auto_scheduler.apply_best(task, client)
    assert str(tvm.lower(schedule, arguments)) == str(tvm.lower(*task.apply_best(log)))
    assert_multiplies(tvm.build(schedule, arguments, TARGET))

    skipping_policy = new_policy(task, tunedb.auto_scheduler.skip_measured(task, client))
    task.tune(tuning_options(2, sender), skipping_policy)
    assert len({json.dumps(record.config) for record in client.records()}) == 4


def test_a_relay_build_reads_one_revision(client):
    model = dense_model()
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
    passes = tvm.transform.PassContext(
        opt_level=2, config={"relay.backend.use_auto_scheduler": True}
    )
    with Watched(client), passes:
        send(client, task, later, 0.1)
        relay.build(model, TARGET)

    assert steps(task, answers[0]) == steps(task, first) != steps(task, later)


def test_history_trains_a_model_for_another_shape(client):
    task = new_task(16)
    failing, *working = new_policy(task).sample_initial_population()[:4]
    send(client, task, failing, 1.0, error="the board fell over")
    for state, seconds in zip(working, [2.0, 3.0, 4.0]):
        send(client, task, state, seconds)

    inputs, results = tunedb.auto_scheduler.history(new_task(32), client)

    assert [result.error_no for result in results] == [RUNTIME_ERROR, 0, 0, 0]
    extract_features = auto_scheduler.feature.get_per_store_features_from_measure_pairs
    features, throughputs, _ = extract_features(inputs, results)
    assert all(rows.any() for rows in features)
    assert list(throughputs[1:]) == pytest.approx([1, 2 / 3, 2 / 4])
    assert next(client.records(status="failed")).error_text == "the board fell over"
    with pytest.raises(tunedb.NotFound, match="no schedule"):
        tunedb.auto_scheduler.apply_best(new_task(32), client)


def test_the_example_runs(server, client):
    assert "built the best" in run_example("tune_auto_scheduler.py", server)
    assert [record.status for record in client.records()] == ["timed"] * 2
