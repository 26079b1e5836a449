"""Watches, resources, misses and jobs, and the worker command with a home-made tuner."""

import os
import signal
import time
from pathlib import Path

import pytest

import tunedb
from support import Server, finish, has_ended, start_python, wait_until


def tune(job, client):
    """The workers' tuning function. The workload's key says how it behaves."""
    behaviour = job.key[0]
    if behaviour == "raises":
        raise ValueError("no such kernel")
    if behaviour == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    error = "too large" if behaviour == "fails" else None
    for tile in range(job.trials):
        client.submit(job.key, {"tile": tile}, 1 / (1 + tile), error=error)
        if behaviour == "hangs" and not job.failures and tile == 1:
            client.flush()
            Path(job.key[1]).write_text(str(os.getpid()))
            time.sleep(600)


@pytest.fixture
def start_worker(server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    started = []

    def start(name, *flags):
        common = ["--server", server.address, "--device", "box", "--tuner", "mine=test_fleet:tune"]
        started.append(start_python("-m", "tunedb", "worker", "--name", name, *common, *flags))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def mine(client):
    return client.replace(tuner="mine")


@pytest.fixture
def hanging_job(mine, tmp_path):
    """A job whose first attempt writes its process id to a file, and hangs after two trials."""
    return mine.create_job(["hangs", str(tmp_path / "pid")], trials=5)


def wait_for_hang(job):
    """Gives the id of the tuning process."""
    file = Path(job.key[1])
    wait_until(lambda: file.exists() and file.read_text())
    return int(file.read_text())


def test_a_fresh_worker_has_two_resources_and_no_external_one(client):
    assert client.register_worker().state == "alive"
    assert (client.resources(), client.external_resources()) == ({"cpu": "0", "memory": "0"}, {})

    client.set_resource("yarn.io/fpga", 2)
    client.set_resource("memory", "1.5Gi")
    assert client.resources() == {"cpu": "0", "memory": "1536Mi", "yarn.io/fpga": "2"}
    assert client.external_resources() == {"yarn.io/fpga": "2"}
    with pytest.raises(tunedb.InvalidArgument, match="whole"):
        client.set_resource("yarn.io/fpga", 0.5)


def test_without_the_fleet_setting_logs_listing_is_empty_and_records_flow(tmp_path, capsys):
    with Server(tmp_path, "--no-fleet") as server:
        client = tunedb.Client(server.address, device="box", strict=True, timeout=60)
        assert client.register_worker() is None
        client.set_resource("nvidia.com/gpu", 1)
        assert "setting the resource nvidia.com/gpu does nothing" in capsys.readouterr().err
        assert (client.resources(), client.external_resources()) == ({}, {})
        assert client.workers() == client.misses() == client.jobs() == []
        client.submit("gemm", {"tile": 8}, 0.1)
        assert client.best("gemm").config == {"tile": 8}
        flags = ["--server", server.address, "--tuner", "a=os:getpid"]
        worker = start_python("-m", "tunedb", "worker", *flags)
        assert "--no-fleet" in finish(worker, status=1).errors


def test_while_the_server_is_away_setting_a_resource_only_warns(server, client):
    server.kill()
    with pytest.warns(tunedb.TunedbWarning, match="setting the resource cpu failed"):
        client.set_resource("cpu", 4)
    with pytest.raises(tunedb.Unavailable):
        client.replace(strict=True).set_resource("cpu", 4)


def test_a_watch_goes_on_after_a_crash_and_repeats_nothing(server, mine):
    changes = mine.watch()
    # These make one revision of more bytes than a connection buffers, so that a crash cuts it.
    server.kill()
    for size in range(100):
        mine.submit(["gemm", size], {"size": size, "padding": "x" * 30_000}, 0.5)
    server.start()
    mine.flush()
    with pytest.warns(tunedb.TunedbWarning, match="will resume"):
        seen = [next(changes) for _ in range(3)]
    server.kill()
    server.start()
    mine.submit(["gemm", 0], {"size": 100}, 0.25)
    with pytest.warns(tunedb.TunedbWarning, match="will resume"):
        seen += [next(changes) for _ in range(98)]

    assert [change.record.config["size"] for change in seen] == list(range(101))
    assert (seen[0].previous, seen[-1].previous.mean_cost) == (None, 0.5)
    replayed = mine.watch(["gemm", 0], after=seen[-2].revision, until=seen[-1].revision)
    assert list(replayed) == seen[-1:]


def test_a_worker_tunes_what_was_missed(mine, start_worker):
    for size in (8, 16, 16):
        assert not mine.best(["gemm", size])
    misses = [(miss.key, miss.count) for miss in mine.misses()]
    assert misses == [(["gemm", 16], 2), (["gemm", 8], 1)]

    finish(start_worker("rig", "--from-misses", "3", "--until-idle"))
    jobs = [(job.key[1], job.state, job.worker) for job in mine.jobs()]
    assert jobs == [(8, "done", "rig"), (16, "done", "rig")]
    assert mine.best(["gemm", 8]).config == {"tile": 2}
    assert mine.misses() == []
    assert [(worker.name, worker.records) for worker in mine.workers()] == [("rig", 6)]


def test_a_job_that_keeps_failing_is_parked_with_its_error(mine, start_worker):
    causes = {
        "raises": "ValueError: no such kernel",
        "crashes": "killed by signal 9",
        "fails": "the last: too large",
    }
    jobs = {behaviour: mine.create_job([behaviour], trials=2, attempts=2) for behaviour in causes}
    needy = mine.create_job(["gemm"], resources={"nvidia.com/gpu": 2})

    finish(start_worker("rig", "--resource", "nvidia.com/gpu=1", "--until-idle"))
    for behaviour, cause in causes.items():
        job = mine.job(jobs[behaviour].id)
        assert (job.state, job.failures) == ("parked", 2)
        assert job.error.strip().endswith(cause)
    assert mine.jobs("queued") == [needy]


def test_a_killed_workers_tuning_stops_and_another_spends_the_rest(mine, start_worker, hanging_job):
    first = start_worker("first", "--timeout", "3")
    tuning = wait_for_hang(hanging_job)
    first.kill()
    wait_until(lambda: has_ended(tuning))

    start_worker("second")
    wait_until(lambda: mine.job(hanging_job.id).state == "done")
    workers = [record.worker for record in mine.records(source=f"job-{hanging_job.id}")]
    assert workers == ["first"] * 2 + ["second"] * 3


def test_a_cancelled_job_can_be_queued_again(client):
    job = client.create_job("gemm", tuner="mine")
    assert client.cancel_job(job.id).state == "cancelled"
    assert client.retry_job(job.id).state == "queued"


@pytest.mark.parametrize(
    "event", ["the job is cancelled", "the server is away", "the worker is stopped"]
)
def test_tuning_stops_with_the_lease(server, mine, start_worker, hanging_job, event):
    worker = start_worker("rig", "--timeout", "3")
    tuning = wait_for_hang(hanging_job)
    if event == "the job is cancelled":
        mine.cancel_job(hanging_job.id)
    elif event == "the server is away":
        server.kill()
    else:
        worker.terminate()
        finish(worker)
        given_back = mine.job(hanging_job.id)
        assert (given_back.state, given_back.failures) == ("queued", 0)
    wait_until(lambda: has_ended(tuning))
    worker_is_running = worker.poll() is None
    assert worker_is_running == (event != "the worker is stopped")
