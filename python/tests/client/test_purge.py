"""Purges and deleted snapshots through the client."""

import datetime
import os

import pytest

import tunedb

GEMM = ["gemm", 64]


def test_a_purge_keeps_what_a_snapshot_shows_until_it_is_deleted(client):
    client.submit(GEMM, {"tile": 8}, 0.1)
    snapshot = client.snapshot("v1")
    client.submit(GEMM, {"tile": 16}, 0.2)
    client.retract("junk", source=client.source)

    purged = client.purge(retracted=True)
    assert (purged.purged, purged.kept_for_snapshots, purged.warnings) == (1, 1, [])
    assert client.best(GEMM, at="v1").config == {"tile": 8}

    assert client.delete_snapshot("v1") == snapshot
    assert client.purge(retracted=True).purged == 1
    with pytest.raises(tunedb.NotFound):
        client.delete_snapshot("v1")


def test_a_lookup_pinned_to_purged_records_raises_and_does_not_miss(client):
    client.submit(GEMM, {"tile": 8}, 0.1)
    client.submit(GEMM, {"tile": 16}, 0.2)
    client.flush()
    pinned = client.replace(strict=False).pinned()

    assert client.purge(older_than=datetime.timedelta(days=1)).purged == 0
    assert client.purge(older_than=0, dry_run=True).purged == 2
    assert client.purge(older_than=0, keep_top=1).kept_as_best == 1

    assert client.best(GEMM).config == {"tile": 8}
    for look_up in (pinned.best, pinned.suggest, lambda key: pinned.best_many([key])):
        with pytest.raises(tunedb.InvalidArgument, match="purged") as raised:
            look_up(GEMM)
        assert (raised.value.code, raised.value.reason) == ("OUT_OF_RANGE", "PURGED")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"retracted": True, "older_than": 1},
        {"older_than": -1},
        {"older_than": float("nan")},
        {"retracted": True, "keep_top": -1},
    ],
)
def test_a_purge_that_is_not_clearly_meant_is_refused(client, options):
    with pytest.raises(tunedb.InvalidArgument):
        client.purge(**options)


@pytest.mark.parametrize("condition", [{"source": ""}, {"source": None}, {"device": " "}])
def test_an_empty_condition_does_not_widen_a_purge(client, condition):
    client.submit("gemm", {"tile": 8}, 0.1, timestamp=100)
    with pytest.raises(tunedb.InvalidArgument, match="is empty"):
        client.purge(older_than=0, **condition)
    assert client.best("gemm")


def test_a_purge_sees_the_records_of_a_child_that_has_ended(client):
    child = os.fork()
    if child == 0:
        client.submit("gemm", {"tile": 8}, 0.1, timestamp=100)
        os._exit(0)
    os.waitpid(child, 0)
    assert client.purge(older_than=0).purged == 1
