"""The example for a remote board, with TVM's real RPC tracker and server on loopback."""

import collections
import contextlib
import json
import os
import socket

import pytest
from kernels import TARGET, assert_multiplies, matmul
from tvm import rpc
from tvm.rpc.tracker import Tracker
from tvm.s_tir import meta_schedule as ms

import tunedb
from support import ROOT, finish, start_python, wait_until

LOOPBACK = "127.0.0.1"


def free_ports():
    """TVM cannot say which port it got for 0, so it is given one that was free just now."""
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    return {"port": port, "port_end": min(port + 100, 65536)}


@pytest.fixture
def board(monkeypatch):
    """The RPC server of the device `pi4`. The example finds its tracker in the environment."""
    with contextlib.ExitStack() as stack:
        tracker = Tracker(LOOPBACK, silent=True, **free_ports())
        stack.callback(tracker.terminate)
        address = (LOOPBACK, tracker.port)
        board = rpc.Server(LOOPBACK, key="pi4", tracker_addr=address, silent=True, **free_ports())
        stack.callback(board.terminate)
        session = rpc.connect_tracker(*address)
        wait_until(lambda: session.summary()["server_info"], seconds=300)

        monkeypatch.setenv("TVM_TRACKER_HOST", LOOPBACK)
        monkeypatch.setenv("TVM_TRACKER_PORT", str(tracker.port))
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples"), prepend=os.pathsep)
        yield board


def work(server):
    place = ["--server", server.address, "--name", "pi4-1", "--device", "pi4"]
    tuner = ["--tuner", "meta_schedule=remote_board:tune"]
    finish(start_python("-m", "tunedb", "worker", *place, *tuner, "--until-idle"), timeout=900)


def test_a_board_is_tuned_and_confirmed_through_rpc(server, board):
    client = tunedb.Client(server.address, device="pi4", timeout=60)
    database = tunedb.meta_schedule.Database(client, target=TARGET, strict=True, rank="stable")
    assert ms.tir_integration.compile_tir(database, matmul(8), TARGET) is None
    terms = ["--resource", "cpu=1", "--attempts", 1]
    server.cli("jobs", "create", "--from-misses", "--trials", 2, *terms)
    work(server)
    server.cli("jobs", "confirm", "--doubtful", *terms)
    work(server)

    jobs = [(job.kind, job.state, job.error, job.timed_trials) for job in client.jobs()]
    assert jobs == [("confirm", "done", "", 6), ("tune", "done", "", 2)]
    timings = collections.Counter(json.dumps(record.config) for record in client.records())
    assert list(timings.values()) == [4, 4]
    assert {record.device for record in client.records()} == {"pi4"}
    assert server.cli("jobs", "confirm", "--doubtful") == []
    assert_multiplies(ms.tir_integration.compile_tir(database, matmul(8), TARGET), 8)
