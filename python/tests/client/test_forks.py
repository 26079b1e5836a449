"""Forks beside threads that are in the middle of a call."""

import pytest

from support import finish, run_script, start_script, stored

# Its argument is an address. `fork(work)` gives the exit status of a child that does the work.
PRELUDE = """
import multiprocessing, os, sys, threading, time, warnings, tunedb
warnings.simplefilter("ignore")
client = tunedb.Client(sys.argv[1], device="box", strict=True, timeout=60)
def fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(30)
    child.kill()
    return child.exitcode
def in_thread(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
"""
# gRPC's own words when it could not prepare for a fork.
UNPREPARED = "skipping fork() handlers"


@pytest.mark.parametrize("is_up", [True, False], ids=["server up", "server away"])
def test_children_work_beside_threads_that_look_up(server, is_up):
    if not is_up:
        server.kill()
    script = """
client = client.replace(strict=False)
done = threading.Event()
def look_up():
    while not done.wait(0.001):
        client.best("gemm")
threads = [in_thread(look_up) for _ in range(3)]
def check():
    assert (client.best("gemm").miss != "unreachable") == (sys.argv[2] == "True")
print({fork(check) for _ in range(25)}, all(thread.is_alive() for thread in threads))
done.set()
"""
    output, _ = run_script(PRELUDE + script, server.address, is_up)
    assert output == "{0} True\n"


def test_a_strict_watch_goes_on_across_forks_and_gives_each_change_once(server):
    script = """
changes = client.watch()
seen = []
thread = in_thread(lambda: seen.extend(next(changes).record.config for _ in range(5)))
def improve():
    client.submit("gemm", config, 1 / config)
    client.flush()
for config in range(1, 6):
    time.sleep(0.1)
    assert fork(improve) == 0
thread.join(30)
print(seen)
"""
    output, _ = run_script(PRELUDE + script, server.address)
    assert output == "[1, 2, 3, 4, 5]\n"


def test_a_watch_that_its_reader_has_paused_outlives_a_fork(server):
    script = """
changes = client.watch()
assert fork(lambda: client.best("gemm")) == 0
client.submit("gemm", 1, 0.1)
print(next(changes).record.config)
"""
    output, errors = run_script(PRELUDE + script, server.address)
    assert output == "1\n"
    assert UNPREPARED not in errors


def test_a_fork_in_the_middle_of_a_download_says_so_once_and_leaves_it_whole(server):
    script = """
from tunedb.v1 import record_service_pb2 as pb
for number in range(3):
    client.submit("gemm", str(number) * 900_000, 0.1)
pieces = client._download(pb.ExportLogRequest(format="tunedb"), pb.ExportLogResponse, None)
next(pieces)
assert [fork(int), fork(int)] == [0, 0]
print(list(pieces)[-1].records)
"""
    output, errors = run_script(PRELUDE + script, server.address)
    assert output == "3\n"
    assert errors.count("long call") == 1


def test_a_fork_cuts_off_calls_to_a_silent_server_and_they_end_well_later(server):
    script = """
client.info()
print(flush=True)
input()
client.submit("gemm", 1, 0.1)
answers = []
thread = in_thread(lambda: answers.append(client.best("gemm").config))
time.sleep(1)
print([fork(int) for _ in range(3)], flush=True)
thread.join(50)
print(answers)
"""
    process = start_script(PRELUDE + script, server.address)
    assert process.stdout.readline() == "\n"
    server.freeze()
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "[0, 0, 0]\n"
    server.thaw()

    output, errors = finish(process)

    assert output == "[1]\n"
    assert UNPREPARED not in errors
    assert "long call" not in errors
    assert stored(server) == [1]
