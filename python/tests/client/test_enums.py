"""The words for enum values, also for those that only a newer server knows."""

import pytest

import tunedb
from tunedb import _enums, _wire
from tunedb.v1 import best_pb2, fleet_service_pb2, learning_service_pb2


@pytest.mark.parametrize(
    ("enum", "number", "word"),
    [
        (best_pb2.Miss, best_pb2.MISS_NEVER_TRIED, "never_tried"),
        (fleet_service_pb2.JobState, fleet_service_pb2.JOB_STATE_QUEUED, "queued"),
        (learning_service_pb2.RowOrder, learning_service_pb2.ROW_ORDER_RANDOM, "random"),
    ],
)
def test_a_value_and_its_word(enum, number, word):
    assert _enums.word(enum.DESCRIPTOR, number) == word
    assert _enums.number(enum, "field", word) == number
    assert _enums.word(enum.DESCRIPTOR, 0) == ""
    assert _enums.word(enum.DESCRIPTOR, 99) == "unknown"


def test_a_profile_from_a_newer_server_can_be_read():
    message = learning_service_pb2.DimensionProfile(name="rows", state=99)
    assert _wire.to_dataclass(tunedb.DimensionProfile, message).state == "unknown"


def test_a_wrong_word_lists_the_right_ones():
    with pytest.raises(tunedb.InvalidArgument, match="states: 'idle' is not one of queued, run"):
        _enums.number(fleet_service_pb2.JobState, "states", "idle")
