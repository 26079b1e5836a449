import pytest

import tunedb
from support import Server
from tunedb._spool import outbox


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::tunedb.TunedbWarning")


@pytest.fixture(autouse=True)
def spool(tmp_path, monkeypatch):
    """Each test, with the processes that it starts, has a spool of its own, and leaves no sender running."""
    monkeypatch.setenv("TUNEDB_SPOOL", str(tmp_path / "spool"))
    yield tmp_path / "spool"
    while outbox._outboxes:
        outbox._outboxes.popitem()[1]._stopped.set()


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def client(server):
    return tunedb.Client(server.address, device="box", timeout=60)
