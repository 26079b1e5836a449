"""The real AutoTVM and auto_scheduler load an export, and pick the best that tunedb picks."""

import json

import pytest
import tvm
from tvm import auto_scheduler, autotvm

from support import DATA

BOX_A = "llvm -mcpu=core-avx2 -model=box-a -mtriple=x86_64-linux-gnu"


def export(server, path, *flags):
    server.cli("export", "-o", path, *flags)
    return str(path)


def values(measure_input, result):
    """A trial in a form that compares by value."""
    return {
        "target": str(measure_input.target),
        "name": measure_input.task.name,
        "args": measure_input.task.args,
        "config": json.dumps(measure_input.config.to_json_dict()),
        "result": tuple(result),
    }


@pytest.mark.parametrize("flags", [[], ["--best"]])
def test_autotvm_picks_the_same_best(server, tmp_path, flags):
    server.cli("import", DATA / "autotvm/tuned.pickle.log")
    log = export(server, tmp_path / "out.log", "--format", "autotvm", *flags)

    exported = autotvm.apply_history_best(log).best_by_model
    original = autotvm.apply_history_best(str(DATA / "autotvm/tuned.json.log")).best_by_model

    assert len(exported) == len(original) > 0
    for (model, workload), (winner, result) in original.items():
        assert values(*exported[model, workload]) == values(winner, result)
        [answer] = server.cli("best", "--workload", json.dumps(workload), "--device", model)
        assert answer["record"]["config"]["index"] == winner.config.index


def test_autotvm_decodes_every_pickle_that_we_write(server, tmp_path):
    original = DATA / "autotvm/tuned.json.log"
    server.cli("import", original)
    export(server, tmp_path / "out.log", "--format", "autotvm_pickle")

    lines = (tmp_path / "out.log").read_text().splitlines()
    decoded = [autotvm.record.decode(line, "pickle") for line in lines]

    expected = [values(*pair) for pair in autotvm.record.load_from_file(str(original))]
    assert [values(*pair) for pair in decoded] == expected
    assert {result.costs for _, result in decoded if result.error_no} == {(1e9,)}
    second_input, _ = decoded[1]
    assert second_input.config["tile_x"].size == [-1, 64]
    assert str(second_input.config).endswith(",None,582")


def test_autotvm_loads_an_old_log_once_its_old_options_are_dropped(server, tmp_path):
    server.cli("import", DATA / "awkward/target-spellings.log", DATA / "awkward/mixed-versions.log")
    old_log = export(server, tmp_path / "old.log", "--format", "autotvm")
    with pytest.raises((ValueError, tvm.TVMError), match="link-params"):
        list(autotvm.record.load_from_file(old_log))

    log = export(server, tmp_path / "new.log", "--format", "autotvm", "--drop-old-options")

    indexes = [trial.config.index for trial, _ in autotvm.record.load_from_file(log)]
    assert (len(indexes), indexes[-1]) == (5, 2)


@pytest.mark.parametrize("flags", [[], ["--best"]])
def test_auto_scheduler_picks_the_same_best(server, tmp_path, flags):
    original = DATA / "auto-scheduler/tuned.json"
    server.cli("import", original)
    log = export(server, tmp_path / "out.json", "--format", "auto_scheduler", *flags)

    def winners(path):
        """The best cost by operator and shape."""
        table = auto_scheduler.ApplyHistoryBest(str(path)).best_by_model["box-a"]
        costs = {}
        for name, shapes in table.items():
            for shape, (_, cost) in shapes.items():
                costs[name, shape] = cost
        return costs

    assert winners(log) == winners(original) != {}
    for (name, shape), cost in winners(log).items():
        key = json.dumps([name, *shape])
        [answer] = server.cli("best", "--workload", key, "--target", BOX_A, "--policy", "tvm")
        assert answer["record"]["mean_cost"] == pytest.approx(cost, rel=1e-12)


def test_auto_scheduler_loads_lines_that_we_compose_or_mend(server, tmp_path):
    line = (DATA / "awkward/ansor-key-styles.json").read_text().splitlines()[3]
    with_infinity = line.replace("[0.00025]", "[inf]")
    with_old_option = with_infinity.replace(" -mcpu", " -link-params=0 -mcpu")
    (tmp_path / "in.json").write_text(with_old_option)
    fields = {
        "tunedb": 1,
        "tuner": "auto_scheduler",
        "key": ["matmul", 8],
        "target": "llvm",
        "config": [["CI", 1]],
    }
    (tmp_path / "in.jsonl").write_text(json.dumps({**fields, "costs": [1.5e-05]}))
    server.cli("import", tmp_path / "in.json", tmp_path / "in.jsonl")

    log = export(server, tmp_path / "out.json", "--format", "auto_scheduler", "--drop-old-options")

    records = list(auto_scheduler.load_records(log))
    assert [result.costs[0].value for _, result in records] == [1e10, 1.5e-05]
    composed, _ = records[1]
    assert composed.task.workload_key == '["matmul", 8]'
