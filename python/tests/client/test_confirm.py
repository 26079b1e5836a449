"""Confirming winners: the call that needs no fleet, and jobs through a tuner's own function."""

import itertools
from pathlib import Path

import pytest

import tunedb
from support import Server, docs_block, finish, start_python

GEMM = ["gemm", 64]
# Tile 1 won with a lucky first timing.
FIRST_SECONDS = {1: 0.1, 2: 0.2, 3: 0.3, 4: 0.4}
TRUE_SECONDS = {1: 0.9, 2: 0.2, 3: 0.3, 4: 0.4}


def measure(key, config):
    return TRUE_SECONDS[config["tile"]]


def tune(job, client, again=()):
    configs = [record.config for record in again] or [{"tile": 4}]
    for config in configs:
        client.submit(job.key, config, measure(job.key, config), variant=job.variant)


def only_tune(job, client, **keywords):
    tune(job, client)


def skip_repeats(job, client, again=()):
    tune(job, client, {record.id: record for record in again}.values())


def use_other_code(job, client, again=()):
    tune(job, client.replace(code="edited"), again)


def crash_once(job, client, again=()):
    if not job.failures:
        tune(job, client, again[:4])
        client.flush()
        raise RuntimeError("the driver hung")
    tune(job, client, again)


@pytest.fixture
def mine(client):
    """Each tile has been timed once, under the toolchain `cc 1`."""
    mine = client.replace(tuner="mine", target="llvm")
    for tile, seconds in FIRST_SECONDS.items():
        mine.submit(GEMM, {"tile": tile}, seconds, toolchain="cc 1", code="v1", variant="fast")
    mine.flush()
    return mine.replace(source="again")


@pytest.fixture
def work(server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))

    def run(function, address=server.address):
        place = ["--server", address, "--name", "rig", "--device", "box", "--until-idle"]
        tuner = f"mine=test_confirm:{function}"
        return finish(start_python("-m", "tunedb", "worker", *place, "--tuner", tuner))

    return run


def tiles(records):
    return [record.config["tile"] for record in records]


def test_a_lucky_winner_is_found_out_without_a_fleet(tmp_path):
    with Server(tmp_path, "--no-fleet") as server:
        db = tunedb.Client(server.address, device="box", timeout=60)
        for tile, seconds in FIRST_SECONDS.items():
            db.submit(GEMM, {"tile": tile}, seconds)
        assert db.best(GEMM, rank="stable").config == {"tile": 1}

        (confirmed,) = db.replace(source="again").confirm(measure, workload=GEMM, top=3)
        assert tiles(db.records(source="again")) == [1, 2, 3] * 3
        assert (confirmed.timed, confirmed.failed) == (9, 0)
        assert confirmed.leaders.caveats == ["unconfirmed"]
        best = confirmed.best
        assert (best.config, best.measurements, best.caveats) == ({"tile": 2}, 4, [])
        assert db.confirm(measure, doubtful=True) == []


def test_turns_allow_for_a_machine_that_gets_slower(mine):
    # Timed one config after the other, tile 1 would seem to be the faster.
    slowdown = (1 + turn / 10 for turn in itertools.count())

    def drifting(key, config):
        return {1: 1.2, 2: 1.0}[config["tile"]] * next(slowdown)

    (confirmed,) = mine.confirm(drifting, top=2, toolchain="cc 2")
    assert confirmed.best.config == {"tile": 2}


def test_only_this_clients_device_and_tuner_are_timed(mine):
    earlier = mine.replace(source="earlier")
    earlier.submit(GEMM, {"tile": 1}, 0.1, device="crate", variant="fast")
    earlier.submit(GEMM, {"tile": 1}, 0.1, tuner="yours")
    mine.confirm(measure, top=1)

    repeats = mine.records(source="again")
    places = {(each.tuner, each.device, each.code, each.toolchain) for each in repeats}
    assert places == {("mine", "box", "v1", "cc 1")}
    for target in ("llvm", ""):
        with pytest.warns(tunedb.TunedbWarning, match="no winner on no named device"):
            assert mine.replace(device="", target=target).confirm(measure) == []


def test_a_config_that_is_banned_meanwhile_is_not_run(mine):
    other = ["gemm", 128]
    for tile in (1, 2):
        mine.replace(source="earlier").submit(other, {"tile": tile}, 0.1)
    measured = []

    def ban_and_measure(key, config):
        mine.ban(other, {"tile": 1}, "it is wrong")
        measured.append((key, config["tile"]))
        return 0.1

    mine.confirm(ban_and_measure, top=1)
    assert measured == [(GEMM, 1)] * 3 + [(other, 2)] * 3


def test_a_config_that_raises_is_stored_as_a_failure_and_stops_winning(mine):
    def fails_for_1(key, config):
        return 0.5 / (config["tile"] - 1)

    (confirmed,) = mine.confirm(fails_for_1, top=2)
    assert (confirmed.timed, confirmed.failed) == (3, 3)
    errors = [record.error_text for record in mine.records(status="failed")]
    assert errors == ["ZeroDivisionError: float division by zero"] * 3
    assert tiles(mine.records(source="again")) == [1, 2] * 3
    assert mine.best(GEMM).config == {"tile": 2}


def test_if_several_configs_all_fail_the_machine_is_blamed(mine):
    def broken(key, config):
        raise OSError("no GPU is visible")

    with pytest.raises(tunedb.Error, match=r"all 4 configs of gemm failed.*no GPU is visible"):
        mine.confirm(broken)
    assert list(mine.records(source="again")) == []
    (alone,) = mine.confirm(broken, top=1)
    assert (alone.timed, alone.failed, alone.best.config) == (0, 3, {"tile": 2})


@pytest.mark.parametrize("wrong", [{"rounds": 2}, {"top": 0}, {"top": 101}])
def test_too_few_or_too_many_are_refused(mine, wrong):
    (name,) = wrong
    with pytest.raises(tunedb.InvalidArgument, match=name):
        mine.confirm(measure, **wrong)
    with pytest.raises(tunedb.InvalidArgument, match=name):
        mine.create_confirm_jobs(**wrong)


def test_a_worker_confirms_under_the_latest_toolchain_and_skips_a_later_ban(mine, work):
    mine.submit(GEMM, {"tile": 4}, 0.4, toolchain="cc 2", code="v1", variant="fast")
    assert mine.best(GEMM).caveats == ["old_toolchain", "unconfirmed"]
    (job,) = mine.create_confirm_jobs(doubtful=True, priority=2)
    assert mine.create_confirm_jobs(workload=GEMM) == [job]
    assert (job.kind, job.top, job.rounds, job.priority) == ("confirm", 8, 3, 2)
    mine.ban(GEMM, {"tile": 3}, "it is wrong")

    assert "job 1: confirming gemm in 3 rounds" in work("tune").errors
    done = mine.job(job.id)
    assert (done.state, done.timed_trials, done.failed_trials) == ("done", 9, 0)
    assert tiles(mine.records(source="job-1", toolchain="cc 2", code="v1")) == [1, 2, 4] * 3
    best = mine.best(GEMM, rank="stable")
    assert (best.config, best.measurements, best.caveats) == ({"tile": 2}, 3, [])
    assert {worker.name: worker.confirms for worker in mine.workers()}["rig"] == ["mine"]


def test_a_function_without_the_parameter_only_tunes(mine, work):
    mine.create_confirm_jobs(workload=GEMM)
    mine.create_job(GEMM)
    work("only_tune")
    assert [(job.kind, job.state) for job in mine.jobs()] == [
        ("tune", "done"),
        ("confirm", "queued"),
    ]


def test_a_worker_that_can_confirm_still_tunes_for_an_old_server(mine, work, old_server):
    job = mine.create_job(GEMM)
    work("tune", old_server.address)
    assert mine.job(job.id).state == "done"


@pytest.mark.parametrize(("function", "stored"), [("skip_repeats", 1), ("use_other_code", 0)])
def test_a_function_that_does_not_take_its_turns_fails(mine, work, function, stored):
    (job,) = mine.create_confirm_jobs(workload=GEMM, attempts=1)
    work(function)
    parked = mine.job(job.id)
    assert parked.state == "parked"
    assert f"stored {stored} of 3 timings" in parked.error


def test_a_second_attempt_takes_all_the_rounds(mine, work):
    (job,) = mine.create_confirm_jobs(workload=GEMM, top=2)
    work("crash_once")
    done = mine.job(job.id)
    assert (done.state, done.failures, done.timed_trials) == ("done", 1, 4 + 6)


def test_a_job_whose_place_has_lost_its_winner_is_done_with_no_trial(mine, work):
    (job,) = mine.create_confirm_jobs(workload=GEMM)
    mine.retract("the fan had stopped", device="box")
    assert "no winner any more" in work("tune").errors
    done = mine.job(job.id)
    assert (done.state, done.timed_trials) == ("done", 0)


def test_the_call_in_the_docs(mine, capsys):
    exec(docs_block("confirm.md", "client.confirm("), {"client": mine, "measure": measure})
    assert capsys.readouterr().out.startswith("gemm {'tile': 2} ")


def test_the_function_in_the_docs_tunes_and_confirms(mine):
    names = {"measure": measure, "candidates": lambda key: [{"tile": 4}]}
    exec(docs_block("confirm.md", "def tune("), names)
    mine.create_confirm_jobs(workload=GEMM, top=2)
    mine.create_job(GEMM)
    mine.register_worker(confirms=["mine"])

    job = mine.lease_job()
    names["tune"](job, mine, again=mine.to_time_again(job))
    names["tune"](mine.lease_job(), mine)
    assert tiles(mine.records(source="again")) == [1, 2] * 3 + [4]
