"""Suggestions and profiles as Python values."""

import pickle

import pytest

import tunedb

# A `KnobProfile` that release 1 pickled, with protocol 0.
RELEASE_1_KNOB = (
    b"ccopy_reg\n_reconstructor\n(ctunedb._learnt\nKnobProfile\nc__builtin__\nobject\nN"
    b"tR(dVname\nVtile\nsVstate\nVspecialized\nsVvalue\nI8\nsVobservations\nI3\nsVvalues_"
    b"seen\nI2\nsb."
)


def test_suggestions_say_where_they_come_from(client):
    client.submit(["gemm", 64], {"tile": 8}, 1.0, device="other")
    client.submit(["gemm", 16], {"tile": 4}, 1.0)
    client.submit(["gemm", 16], {"tile": 2}, 3.0)

    suggested = client.suggest(["gemm", 64])

    assert [one.config["tile"] for one in suggested] == [8, 4, 2]
    assert [one.origin for one in suggested] == ["other_device", "other_shape", "other_shape"]
    assert [one.record.device for one in suggested] == ["other", "box", "box"]
    assert [one.shape_distance for one in suggested] == [0, 2, 2]
    assert [one.slowdown for one in suggested] == [1, 1, 3]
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
    (of_every_record,) = client.profile(within=None, disabled="unroll")
    assert [knob.state for knob in of_every_record.knobs] == ["generic", "disabled"]


def test_a_pickle_of_release_1_loads():
    knob = pickle.loads(RELEASE_1_KNOB)

    assert knob == tunedb.KnobProfile("tile", "specialized", 8, 3, 2)


@pytest.mark.parametrize(
    "name", ["Suggestion", "Suggestions", "Profile", "KnobProfile", "DimensionProfile"]
)
def test_a_pickle_of_release_1_finds_each_class(name):
    pickled_class = f"ctunedb._learnt\n{name}\n.".encode()

    assert pickle.loads(pickled_class) is getattr(tunedb, name)
