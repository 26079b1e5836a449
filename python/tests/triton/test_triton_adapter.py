"""The suite of all adapters, with the real Triton on a stand-in driver."""

import contextlib
from pathlib import Path

from triton.runtime.errors import OutOfResources

from adapter_suite import FAILS, FAILURE_TEXT, AdapterSuite, Driver
from triton_pods import MILLIS, autotuned, pod


class OutOfTrials(Exception):
    """Ends a pod, since Triton itself would go on to its last config."""


class StopwatchMillis:
    """Gives a block's time from the stopwatch. The leader of a race repeats its earlier time."""

    def __init__(self, stopwatch, earlier):
        self.stopwatch = stopwatch
        self.earlier = earlier
        self.is_first_trial = True

    def __getitem__(self, block):
        is_leader = self.is_first_trial and self.earlier.get(block) is not None
        self.is_first_trial = False
        if not is_leader:
            if not self.stopwatch.trials_left:
                raise OutOfTrials
            self.earlier[block] = self.stopwatch.measure(block)
        if self.earlier[block] is FAILS:
            raise OutOfResources(2, 1, FAILURE_TEXT)
        return 1000 * self.earlier[block]


class NoTrials:
    def __getitem__(self, block):
        raise OutOfTrials


class TritonDriver(Driver):
    tuner = "triton"
    counts_misses = False
    names_toolchain = True
    needs_code = True

    def __init__(self):
        self.seconds = {}

    def tune(self, client, stopwatch, suggestions):
        place = (Path.cwd(), client.device, client.code, client.toolchain)
        earlier = self.seconds.setdefault(place, {})
        # A pod with suggestions times nothing else, so a second pod does the rest.
        for count in (suggestions, 0):
            if stopwatch.trials_left:
                with contextlib.suppress(OutOfTrials):
                    millis = StopwatchMillis(stopwatch, earlier)
                    pod(client, autotuned(MILLIS), millis=millis, suggestions=count)

    def winner(self, client):
        # With suggestions, the configs that `tune` never reached do not race the stored winner.
        with contextlib.suppress(OutOfTrials):
            return pod(client, autotuned(MILLIS), millis=NoTrials(), suggestions=1).launched
        return None


class TestTriton(AdapterSuite):
    driver = TritonDriver()
