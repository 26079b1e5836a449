"""The real Kernel Tuner, on a C kernel, against a real server."""

import random

import kernel_tuner
import numpy
import pytest
from kernel_tuner.interface import strategy_map

import tunedb
from support import run_example

pytestmark = pytest.mark.filterwarnings(
    "ignore:None of the tunable parameters specify thread block"
)

SOURCE = """
extern "C" float work(float *data) {
    data[0] += 1;
    return tile + unroll / 4.0f;
}
"""


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The configs that Kernel Tuner compiles and runs."""
    monkeypatch.chdir(tmp_path)
    configs = []
    real = kernel_tuner.core.DeviceInterface.compile_and_benchmark
    last_config = None

    def spy(self, source, arguments, config, *options):
        nonlocal last_config
        # A run's first config comes twice, to warm up.
        if config is not last_config:
            configs.append((config["tile"], config["unroll"]))
        last_config = config
        if config["tile"] == 99:
            failure = kernel_tuner.util.CompilationFailedConfig()
            return {
                "__error__": failure,
                "compile_time": 1,
                "verification_time": 0,
                "benchmark_time": 0,
            }
        return real(self, source, arguments, config, *options)

    monkeypatch.setattr(kernel_tuner.core.DeviceInterface, "compile_and_benchmark", spy)
    return configs


def tune(client, parameters, size=64, **keywords):
    """Gives each result's tile and time, and the best tile."""
    arguments = [numpy.zeros(1, numpy.float32)]
    keywords = {"lang": "C", "quiet": True, "address": client, **keywords}
    results, environment = tunedb.kernel_tuner.tune_kernel(
        "work", SOURCE, size, arguments, parameters, **keywords
    )
    times = [(result["tile"], result.get("time")) for result in results]
    return times, environment["best_config"]["tile"]


def test_a_second_run_measures_nothing(client, compiled):
    parameters = {"tile": [2, 1, 99], "unroll": [1]}
    times, best_tile = tune(client, parameters, cache="first.json")
    assert sorted(compiled) == [(1, 1), (2, 1), (99, 1)]
    assert best_tile == 1
    compiled.clear()

    assert tune(client, parameters) == (times, best_tile)

    assert compiled == []
    best = client.best(["work", 64])
    assert (best.config, best.record.mean_cost) == ({"tile": 1, "unroll": 1}, 0.00125)
    imported = client.import_log("first.json")
    assert (imported.added, imported.duplicates) == (0, 3)


def test_only_what_is_new_here_is_measured(client, compiled):
    tune(client, {"tile": [1], "unroll": [1]})
    compiled.clear()

    reordered = {"unroll": [1], "tile": [numpy.int64(1), 2]}
    tune(client, reordered, strategy="random_sample", strategy_options={"fraction": 1})
    assert compiled == [(2, 1)]
    tune(client, {"tile": [1], "unroll": [1]}, device_label="other")
    tune(client, {"tile": [1], "unroll": [1]}, size=(8, 8))
    tune(client, {"tile": [1], "unroll": [1], "extra": [0]})
    assert compiled == [(2, 1), (1, 1), (1, 1), (1, 1)]


@pytest.mark.parametrize(("first", "second"), [(64, (64,)), ([64], numpy.int32(64))])
def test_a_size_and_a_list_of_that_size_share_results_and_bans(client, compiled, first, second):
    tune(client, {"tile": [1, 2], "unroll": [1]}, size=first)
    client.ban(workload=["work", first], config={"tile": 1, "unroll": 1}, reason="wrong results")
    compiled.clear()

    _, best_tile = tune(client, {"tile": [1, 2, 3], "unroll": [1]}, size=second)

    assert (compiled, best_tile) == ([(3, 1)], 2)
    assert [record.config["tile"] for record in client.records(workload=["work", second])] == [3]


@pytest.fixture
def timed_without_compiling(monkeypatch):
    def measure(self, source, arguments, config, *options):
        no_work = {"compile_time": 0, "verification_time": 0, "benchmark_time": 0}
        return {"time": config["tile"] + config["unroll"] / 4, **no_work}

    monkeypatch.setattr(kernel_tuner.core.DeviceInterface, "compile_and_benchmark", measure)


# The two that are left out need packages that Kernel Tuner does not install.
@pytest.mark.parametrize("strategy", sorted(set(strategy_map) - {"skopt", "pyatf_strategies"}))
@pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")
def test_every_strategy_works(client, timed_without_compiling, strategy):
    random.seed(1)
    numpy.random.seed(1)
    space = {"tile": list(range(1, 11)), "unroll": list(range(1, 9))}
    options = {} if strategy == "brute_force" else {"max_fevals": 40}

    times, _ = tune(client, space, strategy=strategy, strategy_options=options)

    assert times
    assert {tile for tile, _ in times} == {record.config["tile"] for record in client.records()}


def test_what_was_measured_before_a_crash_is_sent(client, compiled):
    def crash_at_second_config(result):
        if len(compiled) == 2:
            raise ZeroDivisionError
        return 1

    with pytest.raises(ZeroDivisionError):
        tune(client, {"tile": [1, 2], "unroll": [1]}, metrics={"crash": crash_at_second_config})
    first_tile, _ = compiled[0]
    assert [record.config["tile"] for record in client.records()] == [first_tile]


def test_the_example_runs(server, client, compiled):
    assert "best stride" in run_example("tune_c_kernel.py", server)
    assert [record.status for record in client.records()] == ["timed"] * 3
