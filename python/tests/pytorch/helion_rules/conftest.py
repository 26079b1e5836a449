"""The real Helion and a real server, in one process."""

import pytest

import tunedb
import tunedb.helion
from helion_pods import Pod
from tunedb import _adapter, _faults


@pytest.fixture
def client(server):
    """It names no device, so the adapter does."""
    return tunedb.Client(server.address, timeout=60)


@pytest.fixture
def new_pod(client, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "generated"))
    pods = []

    def new_pod(client=client, **card):
        """With no client, it runs Helion alone."""
        pods.append(Pod(tmp_path / f"pod{len(pods)}", client, monkeypatch, **card))
        return pods[-1]

    yield new_pod
    tunedb.helion.uninstall()


@pytest.fixture(autouse=True)
def loud_faults(monkeypatch):
    """A fault in the adapter fails any test that does not expect its warning."""
    monkeypatch.setattr(_faults, "report", _adapter.warn)
