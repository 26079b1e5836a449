"""The tests that every adapter must pass, with its real tuner and a real server.

An adapter's `ENVIRONMENT/test_TUNER_adapter.py` holds a `Driver` and a subclass of `AdapterSuite`.
The tuner does its own searching, but a `Stopwatch` makes up the times, so nothing is compiled.
"""

import abc

import pytest

import tunedb
from support import python_command

FAILS = None
FAILURE_TEXT = "the board fell over"


class Stopwatch:
    """Hands out the given times in order, and notes which config got each."""

    def __init__(self, times):
        self.times = list(times)
        self.configs = []

    @property
    def trials_left(self):
        return len(self.times) - len(self.configs)

    def measure(self, config):
        """The trial's seconds, or `FAILS`."""
        seconds = self.times[len(self.configs)]
        self.configs.append(config)
        return seconds


class Driver(abc.ABC):
    """Uses one adapter as a user would, always on the same small workload.

    It describes a config by any value that is equal for equal configs.
    """

    tuner: str
    failure_text = FAILURE_TEXT
    """What a failed trial's `error_text` must contain."""
    counts_misses = True
    """False for a tuner that has no compile step of its own, and so tunes whatever it lacks."""

    @abc.abstractmethod
    def tune(self, client, stopwatch, suggestions):
        """Tunes until the stopwatch has no trials left, skipping what is stored.

        It measures up to `suggestions` suggestions first. Its own search gets at least two trials,
        and must be the same in every run. A trial that `FAILS` is reported with `FAILURE_TEXT`, if
        the tuner takes a text.
        """

    @abc.abstractmethod
    def winner(self, client):
        """The config that the tuner would build, or None."""


class AdapterSuite:
    driver: Driver

    @pytest.fixture(autouse=True)
    def in_scratch_folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

    def tune(self, client, times, suggestions=0):
        """Gives the configs that were measured, in order."""
        stopwatch = Stopwatch(times)
        self.driver.tune(client, stopwatch, suggestions)
        assert stopwatch.trials_left == 0
        return stopwatch.configs

    def test_trials_are_stored(self, client):
        self.tune(client, [0.3, 0.1, 0.2])

        records = list(client.records())
        assert [record.mean_cost for record in records] == pytest.approx([0.3, 0.1, 0.2])
        for record in records:
            assert record.tuner == self.driver.tuner
            assert record.device == "box"
            assert record.source == client.source

    def test_a_failure_is_stored_as_a_failure_and_never_wins(self, client):
        configs = self.tune(client, [FAILS, 0.2])

        failed, timed = client.records()
        assert (failed.status, timed.status) == ("failed", "timed")
        assert failed.mean_cost is None
        assert self.driver.failure_text in failed.error_text
        assert self.driver.winner(client) == configs[1]

    def test_the_stored_winner_is_found(self, client):
        configs = self.tune(client, [0.3, 0.1, 0.2])

        assert self.driver.winner(client) == configs[1]
        assert client.misses() == []

    @pytest.mark.filterwarnings("ignore:tunedb. no tuned config")
    def test_another_devices_winner_is_not_used(self, client):
        self.tune(client.replace(device="other"), [0.1, 0.2])

        assert self.driver.winner(client) is None

    def test_a_miss_is_counted(self, client):
        assert self.driver.winner(client) is None
        assert self.driver.winner(client) is None

        misses = [(miss.tuner, miss.count) for miss in client.misses()]
        assert misses == ([(self.driver.tuner, 2)] if self.driver.counts_misses else [])

    def test_what_this_device_measured_is_skipped(self, client):
        first = self.tune(client, [0.3, FAILS, 0.2])

        second = self.tune(client, [0.4, 0.5])
        elsewhere = self.tune(client.replace(device="other"), [0.3, 0.1, 0.2])

        assert not any(config in first for config in second)
        assert elsewhere == first, "without stored records the search repeats itself"

    def test_suggestions_come_first(self, client):
        donors_configs = self.tune(client.replace(device="other"), [0.4, 0.3, 0.1, 0.2])

        configs = self.tune(client, [0.5, 0.6, 0.7, 0.8], suggestions=2)

        assert configs[:2] == donors_configs[2:]
        assert len(list(client.records(device="box"))) == 4

    def test_without_a_server_tuning_goes_on_and_records_wait_in_the_spool(self, server, client):
        server.kill()

        with pytest.warns(tunedb.TunedbWarning, match="Lookups miss|Records wait"):
            configs = self.tune(client, [0.3, 0.1, FAILS], suggestions=1)
        assert python_command("spool")["waiting"] == 3

        server.start()
        assert client.flush() == tunedb.Delivery(added=3)
        assert self.driver.winner(client) == configs[1]

    def test_without_a_server_a_lookup_warns_and_misses(self, server, client):
        server.kill()

        with pytest.warns(tunedb.TunedbWarning, match="Lookups miss"):
            assert self.driver.winner(client) is None

    def test_without_a_server_a_strict_lookup_raises(self, server, client):
        server.kill()

        # An error that passes through a tuner's C++ may come out as another type.
        with pytest.raises(Exception, match="no answer from"):
            self.driver.winner(client.replace(strict=True))
