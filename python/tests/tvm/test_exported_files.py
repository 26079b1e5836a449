"""The real MetaSchedule and Kernel Tuner load an export, and pick the best that tunedb picks."""

import json
import shutil

import kernel_tuner
import numpy
import pytest
from tvm.s_tir.meta_schedule.database import JSONDatabase

from support import DATA

pytestmark = pytest.mark.filterwarnings(
    "ignore:None of the tunable parameters specify thread block"
)

SPACE = {"tile": [64, 256], "unroll": [1, 2, 4]}
# It returns its own time in milliseconds, which is slower than any in the sample.
SOURCE = 'extern "C" float scale(float *data) { return tile; }'


def winners(folder):
    """Each workload's hash, with the times and the trace of its best record."""
    database = JSONDatabase(work_dir=str(folder))
    found = {}
    for record in database.get_all_tuning_records():
        [best] = database.get_top_k(record.workload, 1)
        key, _ = record.workload.as_json()
        times = [float(time) for time in best.run_secs]
        found[str(key)] = (times, str(best.trace))
    return found


@pytest.mark.parametrize("flags", [[], ["--best"]])
def test_meta_schedule_picks_the_same_best(server, tmp_path, flags):
    shutil.copytree(DATA / "meta-schedule", tmp_path / "own")
    server.cli("import", tmp_path / "own")

    server.cli("export", "--format", "meta_schedule", "-o", tmp_path / "ours", *flags)

    picked = winners(tmp_path / "ours")
    assert picked == winners(tmp_path / "own")
    assert len(picked) == 3
    for key, (times, _) in picked.items():
        [fastest] = server.cli("records", "--workload", json.dumps(key), "--top", 1)
        assert fastest["costs"] == times


def tune(cache, space=SPACE, **keywords):
    arguments = [numpy.zeros(1, numpy.float32)]
    keywords = {"lang": "C", "quiet": True, "cache": str(cache), **keywords}
    return kernel_tuner.tune_kernel("scale", SOURCE, 65536, arguments, space, **keywords)


@pytest.mark.parametrize("name", ["cpu-closed.json", "cpu-T4.json"])
def test_kernel_tuner_replays_an_export_and_picks_the_same_best(server, tmp_path, name):
    workload = ["--workload", '["scale", 65536]']
    server.cli("import", DATA / "kernel-tuner" / name, "--device", "box", *workload)
    server.cli("export", "--format", "kernel_tuner", "-o", tmp_path / "cache.json")

    results, environment = tune(tmp_path / "cache.json", simulation_mode=True)

    best = server.cli("best", *workload)[0]["record"]
    assert len(results) == 6
    assert {name: environment["best_config"][name] for name in SPACE} == best["config"]
    assert environment["best_config"]["time"] / 1000 == best["mean_cost"]


def test_kernel_tuner_tunes_on_from_an_export(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failure = {
        "tunedb": 1,
        "tuner": "kernel_tuner",
        "key": ["scale", 65536],
        "config": {"tile": 8, "unroll": 1},
    }
    (tmp_path / "failure.jsonl").write_text(json.dumps({**failure, "verdict": "failed"}))
    server.cli("import", DATA / "kernel-tuner/cpu-closed.json", "failure.jsonl", "--device", "box")
    server.cli("export", "--format", "kernel_tuner", "-o", "cache.json")

    results, _ = tune("cache.json", {"tile": [8, 64, 32], "unroll": [1]})

    times = {result["tile"]: result["time"] for result in results if "__error__" not in result}
    assert times == {64: 0.10651428678206035, 32: 32}
    [report] = server.cli("import", "cache.json", "--device", "box")
    assert (report["added"], report["duplicates"]) == (1, 7)
