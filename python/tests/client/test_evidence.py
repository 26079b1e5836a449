"""Code, toolchains, ranks, bans and aliases through the client, and lookups that are pinned."""

import dataclasses
import json
import pickle
import warnings

import pytest

import tunedb
from support import python_command, run_script

GEMM = ["gemm", 64]


def line(config, seconds):
    return json.dumps(
        {"tunedb": 1, "tuner": "custom", "key": GEMM, "config": config, "costs": [seconds]}
    )


def test_each_code_has_its_own_answers(client):
    old, new = client.replace(code="v1"), client.replace(code="v2")
    old.submit(GEMM, {"tile": 8}, 0.1)
    client.submit(GEMM, {"tile": 16}, 0.2, code="v2")
    new.submit(GEMM, {"tile": 32}, 0.3)

    latest = client.best(GEMM)
    assert (latest.config, latest.record.code) == ({"tile": 16}, "v2")
    assert sorted(latest.caveats) == ["other_code", "unconfirmed"]
    assert latest.margin == pytest.approx(0.5)
    assert (old.best(GEMM).config, old.best(GEMM).margin) == ({"tile": 8}, None)
    assert client.best_many([GEMM], code="v1")[0].config == {"tile": 8}
    missed = client.best(GEMM, code="v3")
    assert missed.miss == "other_code"
    assert {choice.code for choice in missed.choices} == {"v1", "v2"}
    assert list(map(bool, new.measured(GEMM, [{"tile": 8}, {"tile": 16}]))) == [False, True]
    assert [(found.config, found.origin) for found in new.suggest(GEMM)] == [
        ({"tile": 8}, "other_code")
    ]
    assert sorted(row.code for row in client.workload(GEMM).coverage) == ["v1", "v2"]
    changes = client.watch(after=0, until=client.info().revision, code="v1")
    assert [change.record.config for change in changes] == [{"tile": 8}]

    assert client.retract("a bad commit", code="v2") == 2
    assert [record.code for record in new.records()] == ["v1"]


def test_lines_and_files_take_a_code_and_a_toolchain(client, tmp_path):
    versioned = client.replace(code="v1", toolchain="cc 1")
    versioned.submit_line(line(1, 0.1))
    versioned.submit_line(line(2, 0.1), code="v2", toolchain="cc 2")
    for config in (3, 4):
        (tmp_path / f"{config}.jsonl").write_text(line(config, 0.1))
    versioned.import_log(tmp_path / "3.jsonl")
    versioned.import_log(tmp_path / "4.jsonl", code="v4", toolchain="cc 4")

    assert [(record.code, record.toolchain) for record in client.records()] == [
        ("v1", "cc 1"),
        ("v2", "cc 2"),
        ("v1", ""),
        ("v4", "cc 4"),
    ]


def test_a_lines_own_toolchain_stands_unless_it_is_replaced(client):
    own = json.dumps({**json.loads(line(1, 0.1)), "toolchain": "tvm 1"})

    client.submit_line(own, toolchain="llvm 2")
    client.submit_line(own, toolchain="llvm 2", replace_toolchain=True)
    client.submit_line(own, replace_toolchain=True)

    assert [record.toolchain for record in client.records()] == ["tvm 1", "llvm 2"]


def test_misses_and_jobs_have_the_code_that_was_asked_for(client):
    coded = client.replace(tuner="custom", code="v1")
    assert not coded.best(GEMM)

    assert [miss.code for miss in client.misses()] == ["v1"]
    assert coded.create_job(GEMM).code == "v1"


def test_the_spool_keeps_code_toolchain_and_order_out_of_release_1s_sight(server, client, spool):
    server.kill()
    script = """
        import os, sys, tunedb
        client = tunedb.Client(sys.argv[1], device="box")
        client.submit("gemm", 1, 0.1, code="v1", toolchain="cc 1")
        client.submit("gemm", 2, 0.1)
        client.submit_line(sys.argv[2], code="v2", toolchain="cc 2")
        os._exit(0)
    """
    run_script(script, server.address, line(3, 0.1))
    seen_by_release_1 = "".join(path.read_text() for path in spool.glob("*/*.spool"))
    assert seen_by_release_1.count('"config"') == 1
    assert "code" not in seen_by_release_1
    assert "toolchain" not in seen_by_release_1

    server.start()

    assert python_command("drain")["added"] == 3
    assert [(record.config, record.code, record.toolchain) for record in client.records()] == [
        (1, "v1", "cc 1"),
        (2, "", ""),
        (3, "v2", "cc 2"),
    ]


def test_lookups_exports_and_watches_take_a_rank(client, tmp_path):
    for config, costs in [("lucky", [0.1, 0.5, 0.6]), ("steady", [0.3, 0.31, 0.32])]:
        for seconds in costs:
            client.submit(GEMM, config, seconds, target="llvm")

    def exported(**keywords):
        client.export_log(tmp_path / "best.jsonl", "tunedb", best=True, **keywords)
        return json.loads((tmp_path / "best.jsonl").read_text())["config"]

    def watched(**keywords):
        changes = client.watch(after=0, until=client.info().revision, **keywords)
        return list(changes)[-1].record.config

    stable = client.best(GEMM, rank="stable")
    assert (stable.config, stable.caveats) == ("steady", [])
    assert (exported(), exported(rank="stable")) == ("lucky", "steady")
    assert (watched(), watched(rank="stable")) == ("lucky", "steady")
    client.ban(GEMM, "lucky", "wrong results")
    assert (exported(policy="own"), exported(policy="tvm")) == ("steady", "lucky")
    with pytest.raises(tunedb.InvalidArgument, match="rank: 'best' is not one of"):
        client.watch(rank="best")


def test_a_ban_holds_until_it_is_lifted(client):
    client.submit(GEMM, {"tile": 8}, 0.1)
    client.submit(GEMM, {"tile": 16}, 0.2)

    banned = client.ban(GEMM, {"tile": 8.0}, "it crashes")
    client.ban(name="GEM", config={"tile": 8}, reason="at any size")

    assert (banned.added, banned.workloads, banned.records) == (True, 1, 1)
    assert client.best(GEMM).config == {"tile": 16}
    assert [(ban.key, ban.name.lower(), ban.config, ban.reason) for ban in client.bans()] == [
        (GEMM, "", {"tile": 8}, "it crashes"),
        (None, "gem", {"tile": 8}, "at any size"),
    ]
    assert len(list(client.bans(at=banned.revision))) == 1

    lifted = client.unban(GEMM, {"tile": 8})
    assert (lifted.lifted, [ban.reason for ban in lifted.remaining]) == (1, ["at any size"])
    client.unban(name="gem", config={"tile": 8})
    assert client.best(GEMM).config == {"tile": 8}
    with pytest.raises(tunedb.InvalidArgument, match="config"):
        client.ban(GEMM, reason="which one?")


def test_an_alias_joins_two_names_until_it_is_undone(client):
    client.submit(GEMM, 1, 0.1)

    assert [client.alias_devices("box", "crate") for _ in range(2)] == [True, False]
    assert client.best(GEMM, device="crate").config == 1
    assert [(device.name, device.aliases) for device in set(client.devices())] == [
        ("box", ["crate"])
    ]

    assert client.unalias_device("crate")
    assert client.best(GEMM, device="crate").miss == "other_devices"


def test_the_warnings_of_an_export_and_an_import_are_shown(client, tmp_path):
    with pytest.warns(tunedb.TunedbWarning, match="empty.log: ") as caught:
        exported = client.export_log(tmp_path / "empty.log", "autotvm")
    assert exported.warnings[0] in str(caught[0].message)

    header = {"device_name": "t4", "kernel_name": "k", "problem_size": 8, "objective": "energy"}
    entries = {"1": {"tile": 1, "time": 1.0, "energy": 2.0}}
    cache = {**header, "tune_params_keys": ["tile"], "tune_params": {"tile": [1]}, "cache": entries}
    (tmp_path / "cache.json").write_text(json.dumps(cache))
    with pytest.warns(tunedb.TunedbWarning, match="cache.json: .*energy"):
        assert client.import_log(tmp_path / "cache.json").added == 1


def test_each_pinned_lookup_that_is_not_answered_warns(server, client):
    server.kill()
    pinned = client.replace(at="release")

    with warnings.catch_warnings(record=True) as caught:
        # Python's own filter, which shows a text only once.
        warnings.simplefilter("default", tunedb.TunedbWarning)
        for _ in range(2):
            assert pinned.best(GEMM).miss == "unreachable"
            assert client.best_many([GEMM], at=7)[0].miss == "unreachable"
            assert client.best(GEMM).miss == "unreachable"

    texts = [str(warning.message) for warning in caught]
    assert sum("pinned to release" in text for text in texts) == 2
    assert sum("pinned to 7" in text for text in texts) == 2
    assert sum("pinned" not in text for text in texts) == 1


def as_release_1_pickled(value, *later_fields):
    older = dataclasses.replace(value)
    for name in later_fields:
        del vars(older)[name]
    return pickle.dumps(older)


def test_values_that_release_1_pickled_get_the_new_fields(client):
    client.submit(GEMM, 1, 0.1)
    best = dataclasses.replace(client.best(GEMM), caveats=[])
    (device,) = client.devices()

    assert pickle.loads(as_release_1_pickled(best, "caveats", "margin")) == best
    assert pickle.loads(as_release_1_pickled(best.record, "code")) == best.record
    assert pickle.loads(as_release_1_pickled(device, "aliases")) == device
    assert tunedb.Device("box", 1, 0, 1) == device
    assert pickle.loads(pickle.dumps(client.replace(code="v1"))).code == "v1"


def test_a_ban_by_name_takes_no_tuner(client):
    with pytest.raises(tunedb.InvalidArgument, match="need a workload"):
        client.ban(name="gemm", tuner="mine", config={"tile": 8}, reason="wrong")
    assert list(client.bans()) == []
