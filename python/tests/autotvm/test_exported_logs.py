"""The real AutoTVM and auto_scheduler load what `tunedb export` writes, and pick the best that tunedb picks."""

import json

import pytest

import tvm
from support import DATA
from tvm import auto_scheduler, autotvm

BOX_A = "llvm -mcpu=core-avx2 -model=box-a -mtriple=x86_64-linux-gnu"


def export(server, path, *flags):
    server.cli("export", "-o", path, *flags)
    return str(path)


def values(measure_input, result):
    task, config = measure_input.task, measure_input.config
    return str(measure_input.target), task.name, task.args, json.dumps(config.to_json_dict()), tuple(result)


@pytest.mark.parametrize("flags", [[], ["--best"]])
def test_autotvm_picks_the_same_best(server, tmp_path, flags):
    server.cli("import", DATA / "autotvm/tuned.pickle.log")
    log = export(server, tmp_path / "out.log", "--format", "autotvm", *flags)

    ours, own = autotvm.apply_history_best(log), autotvm.apply_history_best(str(DATA / "autotvm/tuned.json.log"))

    assert len(ours.best_by_model) == len(own.best_by_model) > 0
    for (model, workload), winner in own.best_by_model.items():
        assert values(*ours.best_by_model[model, workload]) == values(*winner)
        [answer] = server.cli("best", "--workload", json.dumps(workload), "--device", model)
        assert answer["record"]["config"]["index"] == winner[0].config.index


def test_autotvm_decodes_every_pickle_that_we_write(server, tmp_path):
    twin = DATA / "autotvm/tuned.json.log"
    server.cli("import", twin)
    export(server, tmp_path / "out.log", "--format", "autotvm_pickle")

    decoded = [autotvm.record.decode(line, "pickle") for line in (tmp_path / "out.log").read_text().splitlines()]

    expected = [values(*pair) for pair in autotvm.record.load_from_file(str(twin))]
    assert [values(*pair) for pair in decoded] == expected
    assert {result.costs for _, result in decoded if result.error_no} == {(1e9,)}
    assert decoded[1][0].config["tile_x"].size == [-1, 64]
    assert str(decoded[1][0].config).endswith(",None,582")


def test_autotvm_loads_an_old_log_once_its_old_options_are_dropped(server, tmp_path):
    server.cli("import", DATA / "awkward/target-spellings.log", DATA / "awkward/mixed-versions.log")
    with pytest.raises((ValueError, tvm.TVMError), match="link-params"):
        list(autotvm.record.load_from_file(export(server, tmp_path / "old.log", "--format", "autotvm")))

    log = export(server, tmp_path / "new.log", "--format", "autotvm", "--drop-old-options")

    indexes = [measure_input.config.index for measure_input, _ in autotvm.record.load_from_file(log)]
    assert (len(indexes), indexes[-1]) == (5, 2)


@pytest.mark.parametrize("flags", [[], ["--best"]])
def test_auto_scheduler_picks_the_same_best(server, tmp_path, flags):
    original = DATA / "auto-scheduler/tuned.json"
    server.cli("import", original)
    log = export(server, tmp_path / "out.json", "--format", "auto_scheduler", *flags)

    def winners(path):
        table = auto_scheduler.ApplyHistoryBest(str(path)).best_by_model["box-a"]
        return {(name, shape): cost for name, shapes in table.items() for shape, (_, cost) in shapes.items()}

    assert winners(log) == winners(original) != {}
    for (name, shape), cost in winners(log).items():
        [answer] = server.cli("best", "--workload", json.dumps([name, *shape]), "--target", BOX_A, "--policy", "tvm")
        assert answer["record"]["mean_cost"] == pytest.approx(cost, rel=1e-12)


def test_auto_scheduler_loads_lines_that_we_compose_or_mend(server, tmp_path):
    line = (DATA / "awkward/ansor-key-styles.json").read_text().splitlines()[3]
    (tmp_path / "in.json").write_text(line.replace("[0.00025]", "[inf]").replace(" -mcpu", " -link-params=0 -mcpu"))
    fields = {"tunedb": 1, "tuner": "auto_scheduler", "key": ["matmul", 8], "target": "llvm", "config": [["CI", 1]]}
    (tmp_path / "in.jsonl").write_text(json.dumps({**fields, "costs": [1.5e-05]}))
    server.cli("import", tmp_path / "in.json", tmp_path / "in.jsonl")

    log = export(server, tmp_path / "out.json", "--format", "auto_scheduler", "--drop-old-options")

    records = list(auto_scheduler.load_records(log))
    assert [result.costs[0].value for _, result in records] == [1e10, 1.5e-05]
    assert records[1][0].task.workload_key == '["matmul", 8]'
