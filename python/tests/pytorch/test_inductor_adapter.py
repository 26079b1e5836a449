"""Inductor's adapter does what every adapter does."""

import contextlib
import itertools

import tunedb
from adapter_suite import FAILS, FAILURE_TEXT, AdapterSuite, Driver
from inductor_choices import Bench, select


class WouldBeTimedError(Exception):
    pass


class InductorDriver(Driver):
    """Inductor times all that it is offered, so the driver offers as much as it wants timed."""

    tuner = "inductor"
    counts_misses = False
    names_toolchain = True
    suggests = False

    def tune(self, client, stopwatch, suggestions):
        stored, banned = stored_and_banned(client)
        new = (tile for tile in itertools.count() if tile not in stored and tile not in banned)
        tiles = sorted({*stored, *banned, *itertools.islice(new, stopwatch.trials_left)})
        fastest = min(filter(stored.get, stored), key=stored.get, default=None)

        def seconds(tile):
            # The stored winner races the new choices, which is no trial of the search.
            measured = stored[tile] if tile == fastest else stopwatch.measure(tile)
            if measured is FAILS:
                raise RuntimeError(FAILURE_TEXT)
            return measured

        with installed(client):
            select(Bench(seconds), tiles)

    def winner(self, client):
        def seconds(tile):
            raise WouldBeTimedError

        stored, _ = stored_and_banned(client)
        with installed(client), contextlib.suppress(WouldBeTimedError):
            return select(Bench(seconds), sorted({0, 1, *stored}))
        return None


def stored_and_banned(client):
    """The seconds of each tile that the client has stored, and the banned tiles."""
    stored, banned = {}, set()
    with contextlib.suppress(tunedb.Unavailable, tunedb.Unsupported):
        records = client.records(device=client.device, code=client.code, toolchain=client.toolchain)
        stored = {record.config["TILE"]: record.mean_cost for record in records}
        banned = {ban.config["TILE"] for ban in client.bans()}
    return stored, banned


@contextlib.contextmanager
def installed(client):
    tunedb.inductor.install(client)
    try:
        yield
    finally:
        tunedb.inductor.uninstall()


class TestInductor(AdapterSuite):
    driver = InductorDriver()
