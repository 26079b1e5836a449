"""The suite of all adapters, with the real Kernel Tuner."""

from unittest import mock

import kernel_tuner
import numpy
import pytest

import tunedb
from adapter_suite import FAILS, AdapterSuite, Driver, Stopwatch

pytestmark = pytest.mark.filterwarnings("ignore:None of the tunable parameters specify")

SOURCE = 'extern "C" float work(float *data) { return tile; }'
TILES = list(range(1, 9))


class InOrder:
    """A strategy that takes every cached tile, and new ones while the stopwatch has trials left."""

    def __init__(self, stopwatch):
        self.stopwatch = stopwatch

    def tune(self, searchspace, runner, options):
        results = []
        for tile in TILES:
            if str(tile) in options.cache or self.stopwatch.trials_left:
                results += runner.run([(tile,)], options)
        return results


def measuring_with(stopwatch):
    # A run's first config comes twice, to warm up.
    times = {}

    def benchmark(device, source, arguments, config, *options):
        tile = config["tile"]
        if tile not in times:
            times[tile] = stopwatch.measure(tile)
        result = {"compile_time": 1, "verification_time": 0, "benchmark_time": 0}
        if times[tile] is FAILS:
            result["__error__"] = kernel_tuner.util.RuntimeFailedConfig()
        else:
            result["time"] = 1000 * times[tile]
        return result

    return mock.patch.object(kernel_tuner.core.DeviceInterface, "compile_and_benchmark", benchmark)


class KernelTunerDriver(Driver):
    tuner = "kernel_tuner"
    failure_text = "RuntimeFailedConfig"
    counts_misses = False

    def tune(self, client, stopwatch, suggestions):
        with measuring_with(stopwatch):
            _, environment = tunedb.kernel_tuner.tune_kernel(
                "work",
                SOURCE,
                64,
                [numpy.zeros(1, numpy.float32)],
                {"tile": TILES},
                lang="C",
                quiet=True,
                strategy=InOrder(stopwatch),
                address=client,
                suggestions=suggestions,
            )
        return environment.get("best_config")

    def winner(self, client):
        best = self.tune(client, Stopwatch([]), suggestions=0)
        return best["tile"] if best else None


class TestKernelTuner(AdapterSuite):
    driver = KernelTunerDriver()
