"""Suites: the client's methods, recording a block, and `tunedb run --suite`."""

import concurrent.futures
import json
import os
import signal
import sys
import textwrap

import pytest

import tunedb
from support import BINARY, DATA, Server, finish, make_token, run_script, start_python
from tunedb import SuiteEntry

ASKS = """
    import sys, tunedb
    tunedb.Client(sys.argv[1], tuner="mine").best(["gemm", 3])
"""
# It asks about one workload itself, and about another in each of two children.
ASKS_IN_THREE_PROCESSES = """
    import os, subprocess, sys, tunedb
    client = tunedb.Client(tuner="mine", device="box")
    client.best(["gemm", 1])
    if os.fork() == 0:
        client.best_many([["gemm", 1], ["gemm", 2]])
        os._exit(0)
    os.wait()
    ask = "import tunedb; tunedb.Client(tuner='mine').best(['gemm', 3])"
    subprocess.run([sys.executable, "-c", ask], check=True)
"""


@pytest.fixture
def client(client):
    return client.replace(tuner="mine")


def counts(client, name):
    return [(entry.key[1], entry.count) for entry in client.suite(name).answers]


def test_a_suite_is_shown_queued_exported_and_deleted(client, tmp_path):
    client.submit(["gemm", 1], {"tile": 8}, 0.25)
    client.submit(["gemm", 9], {"tile": 8}, 0.5)
    made = client.create_suite("net", [SuiteEntry(["gemm", 1], count=3), ["gemm", 2], ["gemm", 1]])
    assert (made.workloads, made.calls) == (2, 5)
    assert client.suites() == [made]

    report = client.suite("net")
    assert (report.tuned, report.untuned, report.total_cost, report.complete) == (1, 1, 1.0, False)
    tuned, untuned = report.answers
    assert (tuned.found, tuned.cost, tuned.best.config) == (True, 0.25, {"tile": 8})
    assert (untuned.found, untuned.cost, untuned.best.miss) == (False, None, "never_tried")
    assert client.suite("net", device="other").total_cost is None
    assert client.misses() == []

    (job,) = client.create_jobs_from_suite("net", trials=5)
    assert (job.workload_id, job.device, job.trials) == (untuned.workload_id, "box", 5)
    assert client.create_jobs_from_suite("net") == []
    client.submit(["gemm", 2], {"tile": 4}, 2.0)
    assert client.suite("net").total_cost == 3.0
    assert client.suite("net", at=report.revision) == report

    client.export_log(tmp_path / "net.jsonl", "tunedb", suite="net")
    lines = (tmp_path / "net.jsonl").read_text().splitlines()
    assert [json.loads(line)["key"][1] for line in lines] == [1, 2]
    assert client.delete_suite("net") == made
    with pytest.raises(tunedb.NotFound, match="none named"):
        list(client.records(suite="net"))


def test_a_suite_is_made_from_a_source_by_any_path(client, monkeypatch):
    client.import_log(DATA / "autotvm" / "tuned.json.log")
    monkeypatch.chdir(DATA / "awkward")
    made = client.create_suite("net", source="../autotvm/tuned.json.log")
    assert made.workloads == made.calls == len(list(client.workloads()))

    with pytest.raises(tunedb.AlreadyExists):
        client.create_suite("net", source="tuned.json.log", counts="entries")
    again = client.create_suite("net", source="tuned.json.log", counts="entries", replace=True)
    assert again.calls == len(list(client.records()))


def test_mistakes_are_refused(client, old_server):
    for keywords in [{}, {"workloads": [], "source": "run"}, {"source": "run", "counts": "all"}]:
        with pytest.raises(tunedb.InvalidArgument):
            client.create_suite("net", **keywords)
    with pytest.raises(tunedb.InvalidArgument, match="count"):
        client.create_suite("net", [SuiteEntry(["gemm", 1], count=0)])
    with pytest.raises(tunedb.InvalidArgument, match="suite: is empty"):
        client.retract("noisy", suite="", device="box")
    # An older server would ignore the field, and retract every record of the device.
    with pytest.raises(tunedb.Unsupported, match='"suites"'):
        tunedb.Client(old_server.address).retract("noisy", suite="net", device="box")


def test_a_workload_that_gets_no_job_is_warned_of(client):
    client.create_suite("net", [SuiteEntry(["gemm", 1], tuner=""), ["gemm", 2]])
    with pytest.warns(tunedb.TunedbWarning, match="1 of the untuned .* names no tuner"):
        (job,) = client.create_jobs_from_suite("net")
    assert job.key == ["gemm", 2]


def test_a_block_records_each_workload_once_from_any_thread_or_process(client):
    client.submit(["gemm", 1], {"tile": 8}, 0.25)
    environment = dict(os.environ)
    client.best(["gemm", 0])

    with client.record_suite("outer") as recording:
        stored_id = client.best(["gemm", 1]).record.workload_id
        client.best_many([stored_id, ["gemm", 1.0], tunedb.WorkloadId("0" * 16)])
        with client.record_suite("inner"), concurrent.futures.ThreadPoolExecutor() as threads:
            threads.submit(client.best, ["gemm", 2], target="cuda", code="v1").result()
        run_script(ASKS, client.address)
    client.best(["gemm", 4])

    assert counts(client, "outer") == [(1, 1), (2, 1), (3, 1)]
    assert recording.suite.workloads == 3
    (inner,) = client.suite("inner").answers
    assert (inner.key, inner.target, inner.code) == (["gemm", 2], "cuda", "v1")
    assert dict(os.environ) == environment


def test_a_block_that_fails_or_asks_nothing_leaves_the_suite(client):
    def fail():
        client.best(["gemm", 2])
        raise ZeroDivisionError

    client.create_suite("net", [["gemm", 1]])
    with pytest.raises(ZeroDivisionError), client.record_suite("net"):
        fail()
    warning = pytest.warns(tunedb.TunedbWarning, match="nothing was looked up")
    with warning, client.record_suite("net"):
        pass
    assert counts(client, "net") == [(1, 1)]

    with client.record_suite("net"):
        client.best(["gemm", 2])
    assert counts(client, "net") == [(2, 1)]


def run(script, *options, status=0):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    process = start_python("-m", "tunedb", "run", "--suite", "net", *options, "--", *command)
    return finish(process, status).errors


def test_run_records_all_of_its_commands_processes_into_a_local_database(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEDB_BIN", BINARY)
    said = run(ASKS_IN_THREE_PROCESSES, "--db", tmp_path / "tunedb.sqlite")

    assert "the suite 'net' has 3 workloads" in said
    with Server(tmp_path) as server:
        assert counts(tunedb.Client(server.address), "net") == [(1, 1), (2, 1), (3, 1)]


def test_run_stores_a_stopped_commands_suite_but_not_a_failed_ones(server, client):
    def asks_and(ending):
        return f"import os, tunedb; tunedb.Client(tuner='mine').best(['gemm', 2]); {ending}"

    client.create_suite("net", [["gemm", 1]])
    where = ["--server", server.address]
    assert "the command failed" in run(asks_and("os._exit(7)"), *where, status=7)
    assert "nothing was looked up" in run("", *where, status=1)
    loses_list = asks_and("os.remove(os.environ['TUNEDB_SUITE_FILES'])")
    assert "was lost" in run(loses_list, *where, status=1)
    assert counts(client, "net") == [(1, 1)]

    run(asks_and("os.kill(os.getpid(), 15)"), *where, status=128 + signal.SIGTERM)
    assert counts(client, "net") == [(2, 1)]


def test_run_fails_if_its_token_may_not_store_the_suite(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEDB_TOKEN", make_token(tmp_path, "read"))
    with Server(tmp_path) as server:
        said = run(ASKS_IN_THREE_PROCESSES, "--server", server.address, status=1)
    assert "was not stored: this needs a token with the role write" in said
