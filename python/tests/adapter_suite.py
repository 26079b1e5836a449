"""The tests that every adapter must pass, with its real tuner and a real server.

An adapter's `ENVIRONMENT/test_TUNER_adapter.py` holds a `Driver` and a subclass of `AdapterSuite`.
The tuner does its own searching, but a `Stopwatch` makes up the times, so nothing is compiled.
"""

import abc
import time
import warnings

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


def measure_again(client, record, seconds, toolchain=None):
    """Stores another trial of a record's config."""
    client.submit(
        record.workload_id,
        record.config,
        seconds,
        target=record.target,
        code=record.code,
        toolchain=record.toolchain if toolchain is None else toolchain,
        timestamp=time.time() + 60,
    )


class Driver(abc.ABC):
    """Uses one adapter as a user would, always on the same small workload.

    It describes a config by any value that is equal for equal configs.
    """

    tuner: str
    failure_text = FAILURE_TEXT
    """What a failed trial's `error_text` must contain."""
    counts_misses = True
    """False for a tuner that has no compile step of its own, and so tunes whatever it lacks."""
    names_toolchain = False
    """True for an adapter that asks for the installed toolchain where the user names none."""
    needs_code = False
    """True for an adapter that does without a server of release 1, which keeps no codes."""
    suggests = True
    """False for an adapter that takes no `suggestions`."""
    stores_only_winners = False
    """True for an adapter that stores one record for a whole search, and then searches no more."""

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

    def stored(self, every_trial, only_winners):
        """Whichever of two expected values is right for this adapter."""
        return only_winners if self.driver.stores_only_winners else every_trial

    def test_trials_are_stored(self, client):
        self.tune(client, [0.3, 0.1, 0.2])

        records = list(client.records())
        expected = self.stored([0.3, 0.1, 0.2], [0.1])
        assert [record.mean_cost for record in records] == pytest.approx(expected)
        for record in records:
            assert record.tuner == self.driver.tuner
            assert record.device == "box"
            assert record.source == client.source

    def test_a_failure_is_stored_as_a_failure_and_never_wins(self, client):
        configs = self.tune(client, [FAILS, 0.2])

        *failures, timed = client.records()
        assert [failed.status for failed in failures] == self.stored(["failed"], [])
        assert timed.status == "timed"
        for failed in failures:
            assert failed.mean_cost is None
            assert self.driver.failure_text in failed.error_text
        assert self.driver.winner(client) == configs[1]

    def test_a_recorded_suite_has_the_workload_whether_it_is_tuned_or_not(self, client):
        with client.record_suite("before"):
            self.driver.winner(client.replace(device="new"))
        self.tune(client, [0.3, 0.1, 0.2])
        with client.record_suite("after"):
            self.driver.winner(client)
            self.driver.winner(client)

        for name in ("before", "after"):
            (entry,) = client.suite(name).answers
            assert (entry.tuner, entry.count) == (self.driver.tuner, 1)
            assert entry.cost == pytest.approx(0.1)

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

        second = self.tune(client, self.stored([0.4, 0.5], []))
        elsewhere = self.tune(client.replace(device="other"), [0.3, 0.1, 0.2])

        assert not any(config in first for config in second)
        assert elsewhere == first, "without stored records the search repeats itself"

    def test_suggestions_come_first(self, client):
        if not self.driver.suggests:
            pytest.skip("this adapter takes no suggestions")
        donors_configs = self.tune(client.replace(device="other"), [0.4, 0.3, 0.1, 0.2])

        configs = self.tune(client, [0.5, 0.6, 0.7, 0.8], suggestions=2)

        suggested = self.stored(donors_configs[2:], donors_configs[2:3])
        assert configs[: len(suggested)] == suggested
        assert len(list(client.records(device="box"))) == self.stored(4, 1)

    def test_each_code_is_measured_and_answered_by_itself(self, client):
        first = self.tune(client.replace(code="v1"), [0.1, 0.2])
        second = self.tune(client.replace(code="v2"), [0.4, 0.3])

        assert second == first
        codes = self.stored(["v1", "v1", "v2", "v2"], ["v1", "v2"])
        assert [record.code for record in client.records()] == codes
        assert self.driver.winner(client.replace(code="v1")) == first[0]
        assert self.driver.winner(client.replace(code="v2")) == first[1]

    def test_another_codes_configs_are_suggested(self, client):
        if not self.driver.suggests:
            pytest.skip("this adapter takes no suggestions")
        old_configs = self.tune(client.replace(code="v1"), [0.4, 0.3, 0.1, 0.2])

        configs = self.tune(client.replace(code="v2"), [0.5, 0.6, 0.7], suggestions=1)

        assert configs[0] == old_configs[2]

    def test_each_toolchain_is_measured_and_answered_by_itself(self, client):
        first = self.tune(client.replace(toolchain="cc 1"), [0.1, 0.2])
        second = self.tune(client.replace(toolchain="cc 2"), [0.4, 0.3])

        assert second == first
        assert self.driver.winner(client.replace(toolchain="cc 1")) == first[0]
        assert self.driver.winner(client.replace(toolchain="cc 2")) == first[1]

    def test_a_time_under_an_earlier_toolchain_does_not_win(self, client):
        configs = self.tune(client.replace(toolchain="cc 1"), [0.1, 0.2])
        self.tune(client.replace(toolchain="cc 2"), [0.4, 0.3])

        expected = None if self.driver.names_toolchain else configs[1]
        assert self.driver.winner(client) == expected

    def test_a_winners_caveat_is_shown_unless_it_is_the_usual_one(self, client):
        if self.driver.names_toolchain:
            pytest.skip("a lookup that names its code and toolchain gets only the usual caveat")
        configs = self.tune(client.replace(toolchain="cc 1"), [0.1, 0.2, 0.3])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", tunedb.TunedbWarning)
            self.driver.winner(client)
        assert not any(warning.category is tunedb.TunedbWarning for warning in caught)

        slowest = list(client.records())[-1]
        measure_again(client, slowest, 0.5, toolchain="cc 2")
        with pytest.warns(tunedb.TunedbWarning, match="old_toolchain"):
            assert self.driver.winner(client) == configs[0]

    def test_a_config_that_keeps_failing_does_not_win(self, client):
        configs = self.tune(client, [0.1, 0.2])
        fastest = next(client.records())

        measure_again(client, fastest, FAILS)
        assert self.driver.winner(client) == configs[0]
        measure_again(client, fastest, FAILS)
        assert self.driver.winner(client) == self.stored(configs[1], None)

    def test_a_banned_config_does_not_win_and_is_not_measured(self, client):
        configs = self.tune(client, [0.1, 0.2])
        fastest = next(client.records())

        client.ban(fastest.workload_id, fastest.config, "wrong results")

        assert self.driver.winner(client) == self.stored(configs[1], None)
        assert configs[0] not in self.tune(client.replace(device="other"), [0.3, 0.4])
        client.unban(fastest.workload_id, fastest.config)
        assert self.driver.winner(client) == configs[0]

    def test_it_works_with_a_server_of_release_1(self, old_server, client):
        old_client = tunedb.Client(old_server.address, device="box", timeout=60)
        if self.driver.needs_code:
            with pytest.warns(tunedb.TunedbWarning, match="too old"):
                self.tune(old_client, [0.3, 0.1])
            assert list(client.records()) == []
            return

        first = self.tune(old_client, [0.3, 0.1])
        second = self.tune(old_client, [0.4, 0.5])

        assert not any(config in first for config in second)
        assert self.driver.winner(old_client) == first[1]

    def test_without_a_server_each_pinned_lookup_warns(self, server, client):
        self.tune(client, [0.1, 0.2])
        pinned = client.pinned()
        server.kill()

        for _ in range(2):
            with pytest.warns(tunedb.TunedbWarning, match=f"pinned to {pinned.at} was not"):
                assert self.driver.winner(pinned) is None

    def test_without_a_server_tuning_goes_on_and_records_wait_in_the_spool(self, server, client):
        server.kill()

        with pytest.warns(tunedb.TunedbWarning, match="Lookups miss|Records wait"):
            configs = self.tune(client, [0.3, 0.1, FAILS], suggestions=1)
        assert python_command("spool")["waiting"] == self.stored(3, 1)

        server.start()
        assert client.flush() == tunedb.Delivery(added=self.stored(3, 1))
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
