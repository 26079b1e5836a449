"""Comparisons, the lists of sources and toolchains, and lookups that count no miss."""

import pytest

import tunedb


@pytest.fixture
def upgraded(client):
    """Size 1 is slower with another winner, 2 is slower within noise, and 3 is not timed again."""
    with client.replace(toolchain="cc 1.0", source="old") as old:
        for size in (1, 2, 3):
            old.submit(["gemm", size], {"tile": 8}, 1.0)
    client.snapshot("v1")
    with client.replace(toolchain="cc 2.0", source="new") as new:
        new.submit(["gemm", 1], {"tile": 8}, 3.0)
        new.submit(["gemm", 1], {"tile": 16}, 2.0)
        new.submit(["gemm", 2], {"tile": 8}, [1.0, 1.25, 1.5])
    return client


def test_a_comparison_has_its_rows_and_their_sum(upgraded):
    found = upgraded.compare("toolchain", "1.0", "2.0")

    brief = [(row.key[1], row.change, row.before, row.after, row.ratio) for row in found.rows]
    assert brief == [
        (1, "slower", 1.0, 2.0, 2.0),
        (2, "slower", 1.0, 1.25, 1.25),
        (3, "only_before", 1.0, None, None),
    ]
    worst, noisy, lost = found.rows
    assert (worst.winner_changed, worst.after_winner.config) == (True, {"tile": 16})
    assert (worst.noise, worst.within_noise, noisy.within_noise) == (None, False, True)
    assert lost.after_winner is None
    assert upgraded.best(lost.workload_id).found
    assert (found.after_name, found.compared, found.slower, found.faster) == ("cc 2.0", 2, 2, 0)
    assert found.ratio == pytest.approx(2.5**0.5)
    assert upgraded.compare("source", "old", "new").rows == found.rows


def test_passes_follows_the_rules_of_the_check(upgraded):
    tolerant = upgraded.compare("toolchain", "1.0", "2.0", threshold=1.0)
    assert not tolerant.passes()
    assert tolerant.passes(allow_lost=True)

    noisy = upgraded.compare("at", "v1", "latest", workload=["gemm", 2])
    assert not noisy.passes()
    assert noisy.passes(allow_noise=True)
    assert not upgraded.compare("at", "v1", "latest").passes(allow_noise=True)


def test_a_mistake_raises(upgraded):
    with pytest.raises(tunedb.NotFound, match='the nearest are "box"'):
        upgraded.compare("device", "box", "bxo")
    with pytest.raises(tunedb.InvalidArgument, match="threshold"):
        upgraded.compare("at", 1, 2, threshold=float("nan"))
    with pytest.raises(tunedb.InvalidArgument, match="axis"):
        upgraded.compare("compiler", "a", "b")


def test_a_pinned_client_compares_at_its_revision(upgraded):
    pinned = upgraded.replace(at="v1")
    with pytest.raises(tunedb.NotFound, match="has no record at revision"):
        pinned.compare("toolchain", "1.0", "2.0")
    assert pinned.compare("at", "v1", "latest").slower == 2


def test_sources_and_toolchains_are_listed(upgraded):
    sources = [(one.name, one.records, one.toolchains) for one in upgraded.sources()]
    assert sources == [("new", 3, ["cc 2.0"]), ("old", 3, ["cc 1.0"])]
    assert [one.name for one in upgraded.sources(at="v1")] == ["old"]
    assert list(upgraded.sources(unnamed=True)) == []

    toolchains = [(one.name, one.workloads, one.devices) for one in upgraded.toolchains()]
    assert toolchains == [("cc 1.0", 3, ["box"]), ("cc 2.0", 2, ["box"])]
    assert [one.name for one in upgraded.toolchains("2.0")] == ["cc 2.0"]


def test_a_lookup_can_leave_no_miss(upgraded):
    assert not upgraded.best(["gemm", 1], device="planned", count=False).found
    assert not upgraded.best_many([["gemm", 2]], device="planned", count=False)[0].found
    assert not upgraded.best(["gemm", 3], device="counted").found
    assert [miss.device for miss in upgraded.misses()] == ["counted"]
