"""Suggestions and profiles as Python values."""

import pytest

import tunedb


def test_suggestions_say_where_they_come_from(client):
    client.submit(["gemm", 64], {"tile": 8}, 1.0, device="other")
    client.submit(["gemm", 16], {"tile": 4}, 1.0)
    client.submit(["gemm", 16], {"tile": 2}, 3.0)

    suggested = client.suggest(["gemm", 64])

    found = [(one.config["tile"], one.origin, one.record.device, one.shape_distance, one.slowdown) for one in suggested]
    assert found == [
        (8, "other_device", "other", 0, 1),
        (4, "other_shape", "box", 2, 1),
        (2, "other_shape", "box", 2, 3),
    ]
    nothing = client.suggest(["fft", 64])
    assert not nothing
    assert "no records" in nothing.reason


def test_without_a_server_there_are_no_suggestions(server, client):
    server.kill()
    with pytest.warns(tunedb.TunedbWarning):
        assert client.suggest(["gemm", 64]) == []


def test_a_profile_gives_the_knobs_to_freeze(client):
    for tile, unroll, seconds in [(0, 1, 1.0), (0, 2, 1.01), (8, 1, 2.0)]:
        client.submit(["gemm", 64], {"tile": tile, "unroll": unroll}, seconds)

    (profile,) = client.profile(name="gemm")

    assert (profile.frozen, profile.space, profile.frozen_space) == ({"tile": 0}, 4, 2)
    assert [knob.state for knob in client.profile(within=None, disabled="unroll")[0].knobs] == ["generic", "disabled"]
