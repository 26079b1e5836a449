"""The real Triton on a stand-in driver, with the adapter removed after each test."""

import pytest

import tunedb.triton
from triton_stand_in import Gpu
from tunedb import _adapter, _faults


@pytest.fixture(scope="session")
def compiled_kernels(tmp_path_factory):
    return tmp_path_factory.mktemp("triton-cache")


@pytest.fixture(autouse=True)
def disk_cache(compiled_kernels, monkeypatch):
    """Triton's cache folder. Tests share its compiled kernels, but not its timings."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(compiled_kernels))
    monkeypatch.delenv("TRITON_CACHE_AUTOTUNING", raising=False)
    yield compiled_kernels
    for path in compiled_kernels.glob("*/*.autotune.json"):
        path.unlink()


@pytest.fixture(autouse=True)
def loud_faults(monkeypatch):
    """A fault in the adapter fails any test that does not expect its warning."""
    monkeypatch.setattr(_faults, "report", _adapter.warn)


@pytest.fixture(autouse=True)
def gpu():
    yield Gpu().activate()
    tunedb.triton.uninstall()


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:TRITON_DEFAULT_FP_FUSION is unset")
