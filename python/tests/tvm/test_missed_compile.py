"""From a compile that misses to the same compile hitting, with the real MetaSchedule."""

import signal

import pytest
from kernels import TARGET, assert_multiplies, matmul
from tvm.s_tir import meta_schedule as ms

import tunedb
from support import Server, finish, make_token, start_python, wait_until
from tunedb.v1 import fleet_service_pb2


def compile_matmul(client):
    database = tunedb.meta_schedule.Database(client, target=TARGET, strict=True)
    return ms.tir_integration.compile_tir(database, matmul(8), TARGET)


def start_worker(server, name, *flags):
    common = ["--server", server.address, "--device", "box"]
    return start_python("-m", "tunedb", "worker", "--name", name, *common, *flags)


@pytest.fixture
def uploads(monkeypatch):
    """The modules that this process uploads."""
    modules = []
    real_call = tunedb.Client._call

    def spy(client, request, reply_type):
        if isinstance(request, fleet_service_pb2.OfferModuleRequest) and request.module:
            modules.append(request.module)
        return real_call(client, request, reply_type)

    monkeypatch.setattr(tunedb.Client, "_call", spy)
    return modules


def test_a_missed_compile_is_tuned_by_the_worker_that_survives(server, client, uploads):
    client.snapshot("before")
    changes = client.watch(device="box")

    assert compile_matmul(client) is None
    assert compile_matmul(client) is None
    (miss,) = server.cli("misses")
    assert (miss["count"], miss["needs_module"]) == (2, False)
    assert len(uploads) == 1
    (job,) = server.cli("jobs", "create", "--from-misses", "--trials", 4, "--resource", "cpu=1")

    first = start_worker(
        server, "first", "--timeout", "10", "--tuner", "meta_schedule=stalling:tune"
    )

    def has_stalled_or_ended():
        return first.poll() is not None or len(list(client.records(worker="first"))) == 2

    try:
        wait_until(has_stalled_or_ended, seconds=300)
        assert client.job(job["id"]).state == "running"
    finally:
        first.kill()
    finish(first, -signal.SIGKILL)
    wait_until(lambda: client.job(job["id"]).state == "queued")
    finish(start_worker(server, "second", "--until-idle"), timeout=900)

    done = client.job(job["id"])
    assert (done.state, done.worker) == ("done", "second")
    assert done.error == "the heartbeats of first stopped"
    records = list(client.records(status="timed"))
    assert [record.worker for record in records] == ["first", "first", "second", "second"]
    best = min(records, key=lambda record: record.mean_cost)
    assert any(change.record.id == best.id for change in changes)

    assert_multiplies(compile_matmul(client), 8)
    assert compile_matmul(client.replace(at="before")) is None
    assert server.cli("misses") == []

    # The same worker confirms, with TVM's own builder and runner.
    (job,) = server.cli("jobs", "confirm", "--doubtful", "--top", 2, "--resource", "cpu=1")
    finish(start_worker(server, "second", "--until-idle"), timeout=900)
    confirmed = client.job(job["id"])
    assert (confirmed.state, confirmed.error, confirmed.timed_trials) == ("done", "", 6)


def test_a_readers_miss_needs_its_module_until_a_writer_looks_it_up(tmp_path):
    reader = make_token(tmp_path, "read")
    writer = make_token(tmp_path, "write")
    with Server(tmp_path) as server:
        for token, needs_module in ((reader, True), (writer, False)):
            client = tunedb.Client(server.address, token=token, device="box", timeout=60)
            assert compile_matmul(client) is None
            assert [miss.needs_module for miss in client.misses()] == [needs_module]
