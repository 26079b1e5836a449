"""What every test can use: a spool of its own, a real server, and a client of it."""

import signal

import pytest

import tunedb
from old_server import OldServer
from support import Server
from tunedb import _job
from tunedb._spool import outboxes

pytest.register_assert_rewrite("adapter_suite", "target_suite")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::tunedb.TunedbWarning")
    # A shell's background job ignores interrupts, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def spool(tmp_path, monkeypatch):
    """A spool for one test and the processes that it starts. No sender is left running."""
    monkeypatch.setenv("TUNEDB_SPOOL", str(tmp_path / "spool"))
    yield tmp_path / "spool"
    while outboxes._outboxes:
        _, used = outboxes._outboxes.popitem()
        used.stop()


@pytest.fixture(autouse=True)
def job():
    """Each test is a job of its own, which keeps no choice of an earlier test."""
    yield
    _job.leave()


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server


@pytest.fixture
def client(server):
    return tunedb.Client(server.address, device="box", timeout=60)


@pytest.fixture
def old_server(server):
    """`server` as release 1 would show it, at another address."""
    with OldServer(server.address) as old:
        yield old
