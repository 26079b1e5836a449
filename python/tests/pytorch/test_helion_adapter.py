"""Helion's adapter under the tests that every adapter must pass."""

import contextlib
import tempfile

import helion
import pytest

import tunedb.helion
from adapter_suite import AdapterSuite, Driver, Stopwatch
from helion_stand_ins import matrices, new_kernel, pretend_card, search_a_list
from tunedb import _job


@contextlib.contextmanager
def new_process(client, stopwatch, suggestions=0):
    """A job of its own, with an empty cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HELION_CACHE_DIR", tempfile.mkdtemp(dir="."))
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", tempfile.mkdtemp(dir="."))
        pretend_card(patch.setattr)
        search_a_list(patch.setattr, stopwatch)
        tunedb.helion.install(client, suggestions=suggestions)
        try:
            yield patch
        finally:
            tunedb.helion.uninstall()
            _job.leave()


class HelionDriver(Driver):
    tuner = "helion"
    names_toolchain = True
    needs_code = True
    stores_only_winners = True

    def tune(self, client, stopwatch, suggestions):
        with new_process(client, stopwatch, suggestions):
            new_kernel().autotune(matrices(), force=False)

    def winner(self, client):
        with new_process(client, Stopwatch([])) as patch:
            patch.setenv("HELION_ASSERT_CACHE_HIT", "1")
            try:
                return new_kernel().autotune(matrices(), force=False).block_sizes
            except helion.exc.CacheAssertionError:
                return None


class TestHelion(AdapterSuite):
    driver = HelionDriver()
