"""Machines that run the real Helion in this process, and the times that decide their searches."""

import helion.language as hl
import torch

import tunedb
import tunedb.helion
from adapter_suite import Stopwatch
from helion_stand_ins import BLOCK_SIZES, add, matrices, new_kernel, pretend_card, search_a_list
from tunedb import _job

FIRST, SECOND, THIRD = BLOCK_SIZES[:3]
FIRST_WINS = [0.1, 0.2, 0.3]
SECOND_WINS = [0.6, 0.5, 0.7]
NO_SEARCH = []


class Pod:
    """A machine with a cache folder. Each run on it is a new job with new kernels."""

    def __init__(self, folder, client, monkeypatch, card="NVIDIA H100 80GB HBM3"):
        self.folder = folder
        self.client = client
        self._monkeypatch = monkeypatch
        self._card = card

    def run(self, times, *, force=False, arguments=None, function=add, options=None, **settings):
        """Gives the kernel's block sizes. It must time exactly `times`."""
        stopwatch = self.start(times, **(options or {}))
        kernel = new_kernel(function, **settings)
        config = kernel.autotune(arguments or matrices(), force=force)
        assert stopwatch.trials_left == 0
        self.timed = stopwatch.configs
        return config.block_sizes

    def start(self, times, **options):
        _job.leave()
        tunedb.helion.uninstall()
        if self.client:
            tunedb.helion.install(self.client, **options)
        self._monkeypatch.setenv("HELION_CACHE_DIR", str(self.folder))
        pretend_card(self._monkeypatch.setattr, self._card)
        stopwatch = Stopwatch(times)
        search_a_list(self._monkeypatch.setattr, stopwatch)
        return stopwatch


def commented():
    def add(x, y):
        # One more comment.
        out = torch.empty_like(x)

        for tile in hl.tile(x.size()):
            out[tile] = x[tile] + y[tile]
        return out

    return add


def edited():
    def add(x, y):
        out = torch.empty_like(x)
        for tile in hl.tile(x.size()):
            out[tile] = x[tile] - y[tile]
        return out

    return add
