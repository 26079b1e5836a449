"""Suggestions and data sets against the real AutoTVM and auto_scheduler."""

import contextlib
import gzip
import importlib

import numpy
import pytest
from ansor import new_task, tuning_options
from tune_autotvm import TARGET, InProcessRunner
from tvm import autotvm, te
from tvm.autotvm.tuner.xgboost_cost_model import _extract_knob_feature_log

import tunedb
from shared_data import shared
from support import DATA

# This registers TOPI's templates.
importlib.import_module("tvm.topi")


@pytest.mark.parametrize(
    "tuner", [autotvm.tuner.RandomTuner, autotvm.tuner.GridSearchTuner, autotvm.tuner.XGBTuner]
)
def test_autotvm_measures_refitted_suggestions_first(client, tuner):
    for columns, seconds in [(16, 1.0), (4, 2.0), (1, 3.0)]:
        config = {"index": 0, "code_hash": None, "entity": [["columns", "sp", [-1, columns]]]}
        client.submit(["example/matmul", 32], config, seconds, tuner="autotvm", target=TARGET)
    task = autotvm.task.create("example/matmul", args=(24,), target=TARGET)
    builder = autotvm.LocalBuilder(timeout=300, n_parallel=1)
    measure = autotvm.measure_option(builder, InProcessRunner())

    skipping = tunedb.autotvm.skip_measured(tuner(task), client)
    suggesting = tunedb.autotvm.suggest_first(skipping, client, top=2)
    suggesting.tune(3, measure, callbacks=[tunedb.autotvm.log_to_tunedb(client)])

    columns = []
    for record in client.records(workload=task.workload, status="timed"):
        ((_, _, factors),) = record.config["entity"]
        by_index = task.config_space.get(record.config["index"])
        assert by_index["columns"].size[1] == factors[1]
        columns.append(factors[1])
    assert columns[:2] == [12, 4]
    assert len(set(columns)) == 3


@pytest.mark.parametrize(
    ("log", "name", "target"),
    [
        ("tophub/cuda_v0.10.log", "conv2d_nchw.cuda", "cuda -arch=sm_61 -model=1080ti"),
        ("tophub/cuda_v0.10.log", "conv2d_nchw_winograd.cuda", "cuda -arch=sm_61 -model=1080ti"),
        ("autotvm-public/resnet18-i7-3770.log", "conv2d_NCHWc.x86", TARGET),
    ],
)
def test_refitted_splits_are_in_the_real_templates_space(client, log, name, target):
    client.import_log(shared(f"data/{log}"), device="")
    for inputs, outputs, size in [(24, 40, 18), (96, 72, 40)]:
        task = convolution_task(name, target, inputs, outputs, size)
        suggestions = client.suggest(task.workload, 8, target=target, device="")
        assert len(suggestions) == 8
        for suggestion in suggestions:
            assert_splits_are_in_space(suggestion.config, task.config_space.space_map)


def convolution_task(name, target, inputs, outputs, size):
    data = te.placeholder((1, inputs, size, size))
    kernel = te.placeholder((outputs, inputs, 3, 3))
    strides_padding_dilation = [(1, 1), (1, 1, 1, 1), (1, 1)]
    layouts = ["NCHW", "NCHW"] if name.endswith("x86") else []
    arguments = (data, kernel, *strides_padding_dilation, *layouts, "float32")
    return autotvm.task.create(name, arguments, target)


def assert_splits_are_in_space(config, knobs):
    for name, kind, factors in config["entity"]:
        if kind == "sp" and name in knobs:
            assert factors[1:] in [choice.size[1:] for choice in knobs[name].entities], name


def test_auto_scheduler_measures_a_neighbours_schedule(client):
    new = new_task(24)
    steps = [["SP", 2, 1, 16, [16], 1], ["RE", 2, [0, 1, 3, 2]]]
    client.submit(["matmul", 16], steps, 1.0, tuner="auto_scheduler", target=TARGET)
    options = tuning_options(0)

    _, (result,) = tunedb.auto_scheduler.measure_suggestions(new, options, client)

    assert result.error_no == 0
    assert client.best(["matmul", 24]).record.config == [["SP", 2, 1, 24, [12], 1], steps[1]]
    assert tunedb.auto_scheduler.measure_suggestions(new, options, client) == ([], [])


def test_features_are_autotvms_own(client):
    log = DATA / "autotvm" / "tuned.json.log"
    client.import_log(log, device="")
    expected = []
    for trial, _ in autotvm.record.load_from_file(str(log)):
        with contextlib.suppress(ValueError):
            expected.append(trial.config.get_flatten_feature())

    data = client.dataset()

    assert data.skipped == 126 - len(expected) > 0
    width = data.X.shape[1]
    padded = [numpy.pad(row, (0, width - len(row))) for row in expected]
    numpy.testing.assert_array_equal(data.X, padded)


def test_labels_across_shapes_are_autotvms_own(client, tmp_path):
    logs = sorted(shared("data/autotvm-public/roller-conv").iterdir())[::8]
    lines = []
    for log in logs:
        lines += gzip.decompress(log.read_bytes()).decode().splitlines()[::100]
    (tmp_path / "some.log").write_text("\n".join(lines))
    client.import_log(tmp_path / "some.log")
    trials = [autotvm.record.decode(line) for line in lines]
    features, speeds = zip(*map(_extract_knob_feature_log, trials))

    data = client.dataset(dtype="f64")

    assert (data.label, len(data.groups), min(speeds)) == ("throughput", len(logs), 0)
    numpy.testing.assert_array_equal(data.X, features)
    numpy.testing.assert_allclose(data.y, numpy.array(speeds) / max(speeds), rtol=1e-12)
