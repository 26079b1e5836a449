"""The real MetaSchedule and Kernel Tuner, measuring suggestions first."""

import numpy
import pytest
from kernels import TARGET, assert_multiplies, matmul, tune
from tvm.s_tir import meta_schedule as ms

import tunedb


def inner_tiles(record):
    """The inner tile sizes of the two loops whose extent is the same at every shape."""
    _, decisions = record.config
    return [tiles[1:] for _, tiles in decisions[1:3]]


def test_meta_schedule_replays_a_neighbours_traces(client):
    database = tunedb.meta_schedule.Database(client, target=TARGET)
    tune(matmul(32), database, 4)
    (known,) = client.workloads()
    fastest = client.best(known).record

    tune(matmul(24), database, 5, strategy=database.suggest_first("replay-trace", top=3))

    trials = [record for record in client.records() if record.workload_id != known.id]
    assert [trial.status for trial in trials] == ["timed"] * 5
    assert inner_tiles(trials[0]) == inner_tiles(fastest)
    known_tiles = [inner_tiles(record) for record in client.records(workload=known)]
    assert all(inner_tiles(trial) in known_tiles for trial in trials[:3])
    assert_multiplies(ms.tir_integration.compile_tir(database, matmul(24), TARGET), 24)

    tune(matmul(24), database, 1, strategy=database.suggest_first("replay-trace"))
    assert list(client.records())[-1].config not in [trial.config for trial in trials]


@pytest.mark.filterwarnings("ignore:None of the tunable parameters specify thread block")
def test_kernel_tuner_starts_with_another_devices_best(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = 'extern "C" float work(float *data) { return tile; }'
    for tile, seconds in [(99, 0.5), (3, 1.0), (2, 2.0), (1, 3.0)]:
        client.submit(["work", [64]], {"tile": tile}, seconds, tuner="kernel_tuner", device="other")

    arguments = [numpy.zeros(1, numpy.float32)]
    space = {"tile": [1, 2, 3, 4]}
    results, _ = tunedb.kernel_tuner.tune_kernel(
        "work", source, 64, arguments, space, lang="C", address=client, suggestions=2
    )

    assert [result["tile"] for result in results] == [3, 2, 1, 4]
    assert [record.config["tile"] for record in client.records(device="box")] == [3, 2, 1, 4]
