"""Tuning never stops and loses nothing: outages, killed workers, forks and bad disks."""

import pickle
import shutil
import signal
import socket
import warnings

import pytest

import tunedb
from support import finish, python_command, run_script, start_script, stored, wait_until

# Its arguments are an address, a first config and a count. Some tests append to it.
WORKER = """
import os, signal, sys, tunedb
client = tunedb.Client(sys.argv[1], device="box")
first, count = map(int, sys.argv[2:])
for config in range(first, first + count):
    client.submit("gemm", config, 0.1)
"""
KILLED = WORKER + "os.kill(os.getpid(), signal.SIGKILL)"


def largest_file(spool):
    return max(spool.rglob("*.spool"), key=lambda path: path.stat().st_size)


def test_records_are_sent_in_the_background(server, client):
    client.submit("gemm", 1, 0.1)
    wait_until(lambda: stored(server) == [1])


def test_records_are_sent_at_exit(server, spool):
    _, errors = run_script(WORKER, server.address, 0, 50)
    assert errors == ""
    assert stored(server) == list(range(50))
    assert not list(spool.rglob("*.spool"))


@pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")
def test_an_outage_loses_nothing(server, client):
    client.submit("gemm", 0, 0.1)
    client.flush()
    server.kill()
    client.submit("gemm", 1, 0.1)
    with pytest.raises(tunedb.Unavailable, match="python -m tunedb drain"):
        client.flush(timeout=0.3)
    client.submit("gemm", 2, 0.1)

    server.start()

    wait_until(lambda: stored(server) == [0, 1, 2])
    assert client.flush() == tunedb.Delivery(added=2)


def test_the_next_run_sends_what_a_killed_worker_left(server):
    server.kill()
    run_script(KILLED, server.address, 0, 20, status=-signal.SIGKILL)
    _, errors = run_script(WORKER, server.address, 20, 20)
    assert "python -m tunedb drain" in errors
    server.start()

    run_script(WORKER, server.address, 0, 0)

    assert stored(server) == list(range(40))


def test_the_command_sends_to_a_server_that_moved(server, spool):
    server.kill()
    run_script(KILLED, server.address, 0, 20, status=-signal.SIGKILL)
    assert python_command("spool")["waiting"] == 20
    assert python_command("drain", status=1)["waiting"] == 20
    server.address = "127.0.0.1:0"
    server.start()
    # A worker that dies after sending, but before removing the file, leaves it to be sent again.
    file = largest_file(spool)
    shutil.copy(file, file.with_name("again.spool"))

    sent = python_command("drain", "--to", server.address)

    assert (sent["added"], sent["duplicates"], sent["waiting"]) == (20, 20, 0)
    assert stored(server) == list(range(20))


def test_workers_share_a_spool_while_the_server_and_one_of_them_are_killed(server):
    rounds = """
import sys, tunedb
client = tunedb.Client(sys.argv[1], device="box")
for line in sys.stdin:
    for config in range(int(line), int(line) + 100):
        client.submit("gemm", config, 0.1)
    print(flush=True)
"""
    workers = [start_script(rounds, server.address) for _ in range(3)]
    starts = iter(range(0, 10_000, 100))

    def submit_round():
        for worker in workers:
            print(next(starts), file=worker.stdin, flush=True)
        for worker in workers:
            assert worker.stdout.readline() == "\n"

    submit_round()
    wait_until(lambda: stored(server))
    submit_round()
    server.kill()
    submit_round()
    workers[-1].kill()
    finish(workers.pop(), -signal.SIGKILL)
    server.start()
    submit_round()
    for worker in workers:
        finish(worker)

    assert stored(server) == list(range(next(starts)))


@pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")
def test_refused_records_are_reported_and_kept(server, client, spool):
    with pytest.warns(tunedb.TunedbWarning, match="refused, and kept in"), client:
        client.submit("gemm", 1, 0.1)
        client.submit("gemm", 2, 0.1, target="cuda -arch='open")
        client.submit("gemm", 3, 0.1, device="x" * 300)
        client.submit("gemm", 4, 0.1, timestamp="noon")
        client.submit_line("{torn\r", format="autotvm")
        client.submit("gemm", 5, 0.1)

    assert stored(server) == [1, 5]
    reasons = " ".join(python_command("spool")["reasons"])
    assert "target" in reasons
    assert "device" in reasons
    assert python_command("drain", "--refused", status=3)["refused"] == 4
    assert python_command("spool")["refused"] == 4

    for kept in spool.glob("*/refused/*"):
        kept.write_bytes(kept.read_bytes().replace(b"x" * 300, b"box"))
    assert python_command("drain", "--refused", status=3)["added"] == 1
    assert stored(server) == [1, 3, 5]


def test_damage_to_a_file_costs_only_the_damaged_records(server, spool):
    server.kill()
    run_script(KILLED, server.address, 0, 4, status=-signal.SIGKILL)
    server.start()
    file = largest_file(spool)
    header, first, _, third, fourth = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(header + first + b"\0\xff\n" + third + fourth[:-5])

    sent = python_command("drain", status=3)

    assert stored(server) == [0, 2]
    assert sent["refused"] == 2
    assert "cut short" in sent["problems"][1]


def test_an_unusable_spool_does_not_stop_tuning(server, tmp_path):
    (tmp_path / "file").touch()
    client = tunedb.Client(
        server.address, device="box", spool=tmp_path / "file" / "spool", timeout=60
    )
    with pytest.warns(tunedb.TunedbWarning, match="in memory only"), client:
        client.submit("gemm", 1, 0.1)
        client.submit("gemm", 2, 0.1, device="other")
    assert stored(server) == [1, 2]


def test_a_disk_that_fills_inside_a_record_loses_nothing(server):
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))" + WORKER
    _, errors = run_script(limited, server.address, 0, 50)
    assert "in memory only" in errors
    assert "refused" not in errors
    assert stored(server) == list(range(50))


def test_clearing_the_spool_under_a_worker_loses_nothing_new(server, client, spool):
    client.submit("gemm", 1, 0.1)
    client.flush()
    shutil.rmtree(spool)
    client.submit("gemm", 2, 0.1)
    client.flush()
    assert stored(server) == [1, 2]


def test_a_lookup_without_a_server_warns_once_and_misses(server, client):
    client.submit("gemm", 1, 0.1)
    client.flush()
    server.kill()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        misses = [client.best("gemm"), *client.best_many(["gemm"])]
        assert client.measured("gemm", [1]) == [tunedb.Measured(tried=False)]

    assert [best.miss for best in misses] == ["unreachable"] * 2
    (warning,) = caught
    assert server.address in str(warning.message)
    with pytest.raises(tunedb.Unavailable):
        client.replace(strict=True).best("gemm")
    with pytest.raises(tunedb.Unavailable):
        list(client.records())
    server.start()
    assert client.replace(strict=True).best("gemm").config == 1


def test_the_first_call_after_a_restart_is_answered(server, client, tmp_path):
    client.submit("gemm", 1, 0.1)
    calls = [
        lambda: client.best("gemm").config == 1,
        lambda: client.export_log(tmp_path / "out", "tunedb").records == 1,
        lambda: client.import_log(tmp_path / "out").duplicates == 1,
    ]
    client.flush()
    for call in calls * 3:
        server.kill()
        server.start()
        assert call()


def test_a_silent_server_costs_one_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = tunedb.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.5)
        with pytest.raises(tunedb.DeadlineExceeded):
            client.info()
        with pytest.warns(tunedb.TunedbWarning, match="a moment ago"):
            assert client.best("gemm").miss == "unreachable"


def test_forked_children_send_their_own_records_once(server):
    script = """
import multiprocessing, sys, tunedb
client = tunedb.Client(sys.argv[1], device="box", strict=True, timeout=60)
def work(config):
    client.submit("gemm", config, 0.1)
    if config % 2:
        assert client.measured("gemm", [config])[0].measurements == 1
for config in range(0, 48, 2):
    client.submit("gemm", -1 - config, 0.1)
    if config % 4:
        client.info()
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=work, args=[own]) for own in (config, config + 1)]
    for child in children:
        child.start()
    for child in children:
        child.join()
        assert child.exitcode == 0
assert client.flush().duplicates == 0
"""
    run_script(script, server.address)
    assert stored(server) == [*range(-47, 0, 2), *range(48)]


def test_a_pickled_client_keeps_its_settings(server, client):
    client.submit("gemm", 1, 0.1)
    script = "import pickle, sys; pickle.loads(bytes.fromhex(sys.argv[1])).submit('gemm', 2, 0.1)"
    run_script(script, pickle.dumps(client).hex())

    senders = [(record.device, record.source) for record in client.records()]
    assert senders == [("box", client.source)] * 2
    error = pickle.loads(pickle.dumps(tunedb.NotFound("gone", "NOT_FOUND", "WHY")))
    assert (str(error), error.reason) == ("gone", "WHY")


def test_starting_processes_between_lookups_never_hangs(server):
    script = """
import subprocess, sys, tunedb
for turn in range(100):
    tunedb.Client(sys.argv[1], token=str(turn % 7), timeout=60, strict=True).best("gemm")
    for _ in range(3):
        subprocess.run(["true"], check=True)
print("done")
"""
    assert finish(start_script(script, server.address), timeout=120).output == "done\n"
