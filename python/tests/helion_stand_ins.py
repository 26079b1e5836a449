"""Lets the real Helion tune with no GPU.

Binding, code generation, keys, cache files and, under Triton's interpreter, results are Helion's
own. Its key refuses a CPU, so it is told of a card, and the times are made up.
"""

import types

import helion
import helion.autotuner
import helion.language as hl
import torch
from helion.autotuner import base_search, benchmark_provider, local_cache

from tunedb.helion import _identity

BLOCK_SIZES = [[rows, columns] for rows in (1, 2, 4, 8) for columns in (1, 2, 4, 8)]


class ListSearch(base_search.BaseSearch):
    """Times its seeds and then a fixed list, for as long as `has_trials_left` says."""

    def _autotune(self):
        own = [helion.Config(block_sizes=sizes) for sizes in BLOCK_SIZES]
        results = []
        for config in [*self._autotune_seed_configs(), *own]:
            is_new = all(result.config != config for result in results)
            if is_new and self.has_trials_left():
                results += self.benchmark_batch([config])
        return min(results, key=lambda result: result.perf).config


def pretend_card(patch, name="NVIDIA H100 80GB HBM3"):
    """`patch` is `setattr` or pytest's. Helion calls every H100 by the same name."""
    with_cuda = types.SimpleNamespace(
        cuda=types.SimpleNamespace(is_available=lambda: True),
        version=types.SimpleNamespace(cuda="12.8"),
    )
    patch(local_cache, "torch", with_cuda)
    patch(local_cache, "extract_device", lambda _: torch.device("cuda", 0))
    patch(local_cache, "get_device_name", lambda _: "NVIDIA H100")
    patch(helion.runtime, "get_num_sm", lambda *_, **__: 4)
    patch(_identity, "gpu_name", lambda _: name)


def pretend_timer(patch, seconds_of):
    """`seconds_of` is given a config's block sizes, and gives None for a failure."""

    def milliseconds(provider, config, _function):
        provider._autotune_metrics.num_configs_tested += 1
        seconds = seconds_of(config.block_sizes)
        return float("inf") if seconds is None else seconds * 1000

    patch(benchmark_provider.LocalBenchmarkProvider, "_benchmark_function", milliseconds)
    patch(base_search.PopulationBasedSearch, "rebenchmark", lambda *_, **__: None)


def search_a_list(patch, stopwatch):
    """Replaces Helion's default search with one that uses up the stopwatch."""

    class Search(ListSearch):
        def has_trials_left(self):
            return stopwatch.trials_left > 0

    patch(helion.autotuner, "LFBOTreeSearch", Search)
    pretend_timer(patch, stopwatch.measure)


def add(x, y):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size()):
        out[tile] = x[tile] + y[tile]
    return out


def new_kernel(function=add, **settings):
    """A kernel that has not run yet, and starts no process when it is tuned."""
    return helion.kernel(
        function,
        autotune_precompile=None,
        autotune_benchmark_subprocess=False,
        autotune_baseline_fn=lambda x, *_: x,
        autotune_progress_bar=False,
        **settings,
    )


def matrices(rows=16):
    return torch.randn(rows, 16), torch.randn(rows, 16)
