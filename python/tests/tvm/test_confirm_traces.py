"""MetaSchedule's stored traces, rebuilt and timed again without a fleet."""

import pytest
from kernels import TARGET, Builder, FixedRunner, assert_multiplies, matmul, tools, tune
from tvm.s_tir import meta_schedule as ms

import tunedb
from support import Server


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, "--no-fleet") as server:
        yield server


@pytest.fixture
def database(client):
    """It has three traces, each timed once."""
    database = tunedb.meta_schedule.Database(client, target=TARGET, rank="stable", strict=True)
    tune(matmul(8), database, 3, strategy=database.skip_measured("replay-trace"))
    return database


def confirm(client, errors=(), **keywords):
    made = tools(errors)
    keywords = {"builder": made["builder"], "runner": made["runner"], **keywords}
    (confirmed,) = tunedb.meta_schedule.confirm(client.replace(source="again"), **keywords)
    return confirmed


def test_traces_are_timed_in_turns_and_the_winner_still_compiles(client, database, tmp_path):
    first, second, banned = client.records(top=3, workload=next(client.workloads()))
    client.ban(banned.workload_id, banned.config, "it is wrong")
    confirmed = confirm(client)

    repeats = list(client.records(source="again", status="timed"))
    assert [record.config for record in repeats] == [first.config, second.config] * 3
    places = {(each.target, each.device, each.toolchain) for each in [first, *repeats]}
    assert len(places) == 1
    assert (confirmed.timed, confirmed.best.measurements, confirmed.best.caveats) == (6, 4, [])
    assert_multiplies(ms.tir_integration.compile_tir(database, matmul(8), TARGET), 8)

    folder = tmp_path / "exported"
    folder.mkdir()
    client.export_log(folder, "meta_schedule", source="again")
    assert len(ms.database.JSONDatabase(work_dir=str(folder))) == 6


def test_equal_times_are_not_duplicates(client, database):
    confirmed = confirm(client, runner=FixedRunner(0.5), toolchain="llvm 99", rounds=4)
    best = confirmed.best
    assert (best.measurements, best.median_cost, best.record.toolchain) == (4, 0.5, "llvm 99")
    assert len(list(client.records(source="again"))) == 12


class FailsFirstInput:
    """The winner is the first to be built, and afterwards the only one that is left to build."""

    def build(self, inputs):
        return Builder({}, ["cannot build"]).build(inputs)


def test_a_trace_that_no_longer_builds_stops_winning(client, database):
    (place,) = client.leaders()
    winner = place.records[0]
    confirmed = confirm(client, builder=FailsFirstInput(), runner=FixedRunner(0.5))

    failures = list(client.records(status="failed"))
    assert [record.config for record in failures] == [winner.config] * 3
    assert all("cannot build" in record.error_text for record in failures)
    assert (confirmed.timed, confirmed.failed) == (6, 3)
    assert client.best(winner.workload_id).config != winner.config


def test_a_board_that_is_away_takes_no_winner_with_it(client, database):
    with pytest.raises(tunedb.Error, match=r"all 3 configs .* no board answers"):
        confirm(client, errors=["no board answers"] * 9)
    assert list(client.records(source="again")) == []
