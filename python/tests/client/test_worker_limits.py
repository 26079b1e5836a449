"""The worker command against tuning functions that hang, overspend or always fail."""

import contextlib
import itertools
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tunedb
from support import finish, has_ended, start_python, wait_until
from tunedb._worker import machine

SLEEP = [sys.executable, "-c", "import time; time.sleep(600)"]
# It starts a process of another session and ends, so that one has no parent left.
START_DAEMON = f"""
import subprocess
print(subprocess.Popen({SLEEP}, start_new_session=True, stdout=subprocess.DEVNULL).pid)
"""


def submit_tile(client, key, tile):
    client.submit(key, {"tile": tile}, 1 / (1 + tile))


def tune(job, client):
    """The workload's key says how it behaves."""
    behaviour = job.key[0]
    if behaviour == "hangs":
        hang(job, client)
    elif behaviour == "overspends in a pool":
        trials = [(client, job.key, tile) for tile in range(40)]
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            pool.starmap(submit_tile, trials)
    elif behaviour == "ignores the refusal":
        for tile in itertools.count():
            with contextlib.suppress(tunedb.Error):
                submit_tile(client.replace(timeout=30), job.key, tile)
            time.sleep(0.01)
    elif behaviour == "respells its target":
        client.submit(job.key, {}, 0.1, target="llvm -mcpu=cortex-a72")
    else:
        for tile in range(500):
            submit_tile(client, job.key, tile)


def hang(job, client):
    submit_tile(client, job.key, 1)
    pids = [
        os.getpid(),
        subprocess.Popen(SLEEP).pid,
        subprocess.Popen(SLEEP, start_new_session=True, env={}).pid,
        int(subprocess.check_output([sys.executable, "-c", START_DAEMON])),
    ]
    Path(job.key[1]).write_text(" ".join(map(str, pids)))
    time.sleep(600)


def fail(job, client):
    raise RuntimeError("no GPU is visible")


@pytest.fixture
def mine(client):
    return client.replace(tuner="mine")


@pytest.fixture
def start_worker(server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    started = []

    def start(*flags, function="tune"):
        place = ["--server", server.address, "--name", "rig", "--device", "box"]
        tuner = f"mine=test_worker_limits:{function}"
        started.append(start_python("-m", "tunedb", "worker", *place, "--tuner", tuner, *flags))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def pids_in(file):
    wait_until(lambda: file.exists() and file.read_text())
    return [int(word) for word in file.read_text().split()]


@pytest.mark.parametrize("whose_limit", ["job", "worker"])
def test_an_attempt_ends_at_its_time_limit(mine, start_worker, tmp_path, whose_limit):
    time_limit, flags = (1, []) if whose_limit == "job" else (None, ["--time-limit", "1"])
    job = mine.create_job(["hangs", str(tmp_path / "pids")], time_limit=time_limit, attempts=1)

    printed = finish(start_worker("--until-idle", *flags), timeout=120)

    ended = mine.job(job.id)
    assert (ended.state, ended.time_limit) == ("parked", time_limit)
    assert ended.error == "it passed its time limit of 1 s"
    assert ended.error in printed.errors


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists what has left the group")
@pytest.mark.parametrize("event", ["the worker is removed", "the worker is killed"])
def test_an_attempt_ends_with_all_that_it_started(mine, start_worker, tmp_path, event):
    job = mine.create_job(["hangs", str(tmp_path / "pids")])
    worker = start_worker("--timeout", "4")
    pids = pids_in(tmp_path / "pids")

    if event == "the worker is killed":
        worker.kill()
    else:
        # The job would otherwise start again.
        mine.cancel_job(job.id)
        mine.remove_worker("rig")
        wait_until(lambda: [worker.state for worker in mine.workers()] == ["alive"])

    wait_until(lambda: all(map(has_ended, pids)))
    mine.flush()
    assert len(list(mine.records())) == 1


@pytest.mark.parametrize("behaviour", ["overspends", "overspends in a pool", "ignores the refusal"])
def test_a_function_stores_its_budget_and_no_more(mine, start_worker, behaviour):
    job = mine.create_job([behaviour], trials=5)

    printed = finish(start_worker("--until-idle"))

    assert (mine.job(job.id).state, mine.job(job.id).failures) == ("done", 0)
    assert len(list(mine.records())) == 5
    assert "its budget of 5 trials is spent" in printed.errors


def test_a_jobs_own_records_count_whatever_their_target(mine, start_worker):
    job = mine.create_job(["respells its target"], target="maker/unknown-board")
    finish(start_worker("--until-idle"))
    assert mine.job(job.id).state == "done"


def test_a_broken_worker_is_set_aside_and_can_be_resumed_and_removed(mine, start_worker):
    mine.replace(worker="other").register_worker(timeout=3600)
    for size in range(6):
        mine.create_job(["gemm", size], attempts=1)

    assert not mine.best(["gemm", "missed"])

    printed = finish(start_worker("--until-idle", "--from-misses", "3", function="fail"))

    assert "this worker is set aside" in printed.errors
    assert [(job.state, job.failures) for job in mine.jobs()] == [("queued", 0)] * 6
    mine.remove_worker("other")
    (rig,) = mine.workers()
    assert rig.state == "stopped"
    assert rig.reason.endswith("RuntimeError: no GPU is visible")
    assert (mine.job(1).wait, mine.job(1).reason) == ("no_worker", "no worker is alive")
    assert mine.resume_worker("rig").reason == ""
    with pytest.raises(tunedb.NotFound):
        mine.remove_worker("other")


def test_misses_are_removed(mine):
    mine.best_many([["gemm", 1], ["gemm", 2], ["conv", 1], ["fft", 1]])
    with pytest.raises(tunedb.InvalidArgument, match="all: is required"):
        mine.remove_misses()
    assert mine.remove_misses(["conv", 1]) == 1
    assert mine.remove_misses(name="gemm") == 2
    assert [miss.key for miss in mine.misses()] == [["fft", 1]]


CONTROL_GROUPS = {
    "version 2, in a container": {
        "proc/self/cgroup": "0::/",
        "sys/fs/cgroup/cpu.max": "50000 100000",
        "sys/fs/cgroup/memory.max": str(64 << 20),
    },
    "version 2, limited from above": {
        "proc/self/cgroup": "0::/tuning.slice/worker.service",
        "sys/fs/cgroup/tuning.slice/cpu.max": "5000 10000",
        "sys/fs/cgroup/tuning.slice/memory.max": str(64 << 20),
        "sys/fs/cgroup/tuning.slice/worker.service/cpu.max": "max 100000",
        "sys/fs/cgroup/tuning.slice/worker.service/memory.max": "max",
    },
    "version 1, in a container": {
        "proc/self/cgroup": "4:memory:/docker/3fa9\n2:cpu,cpuacct:/docker/3fa9",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": str(64 << 20),
    },
}


@pytest.mark.parametrize("layout", CONTROL_GROUPS)
def test_a_worker_has_what_its_control_group_allows(tmp_path, layout):
    whole_machine = machine.resources(tmp_path)
    for name, text in CONTROL_GROUPS[layout].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")

    assert machine.resources(tmp_path) == {"cpu": "500m", "memory": "64Mi"} != whole_machine


def test_an_attempt_takes_the_package_from_where_its_worker_did(mine, tmp_path, monkeypatch):
    (tmp_path / "tunedb.py").write_text("raise SystemExit('this is not the package')\n")
    (tmp_path / "my_tuner.py").write_text("def tune(job, db): db.submit(job.key, {}, 0.1)\n")
    monkeypatch.chdir(tmp_path)
    job = mine.create_job(["gemm", 8], attempts=1)
    # As the `tunedb` program does, this searches the working folder last.
    start = "import sys; sys.path.append(sys.path.pop(0)); import tunedb.__main__"
    flags = ["--server", mine.address, "--device", "box", "--tuner", "mine=my_tuner:tune"]

    finish(start_python("-c", start, "worker", *flags, "--until-idle"))

    assert mine.job(job.id).state == "done"
