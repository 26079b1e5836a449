"""The words that stand for the API's enum values: `JOB_STATE_QUEUED` is "queued"."""

from __future__ import annotations

import functools
from typing import Any

from ._errors import InvalidArgument


def word(descriptor: Any, number: int) -> str:
    """The word for a value of the enum that `descriptor` describes. It never raises.

    An unset value is "". A value that a newer server added is "unknown".
    """
    if number == 0:
        return ""
    return _words(descriptor).get(number, "unknown")


def number(enum: Any, field: str, given: str) -> Any:
    """The value of `enum` that a caller's word stands for. Raises InvalidArgument for `field`."""
    numbers = {name: value for value, name in _words(enum.DESCRIPTOR).items()}
    return choose(field, given, numbers)


def choose(field: str, given: str, choices: dict[str, Any]) -> Any:
    """Gives `choices[given]`, or raises an InvalidArgument that lists the choices."""
    if given not in choices:
        raise InvalidArgument(f"{field}: {given!r} is not one of {', '.join(choices)}")
    return choices[given]


@functools.lru_cache(maxsize=None)
def _words(descriptor: Any) -> dict[int, str]:
    # Every enum starts with PREFIX_UNSPECIFIED, and its other values share that prefix.
    unspecified, *values = descriptor.values
    prefix_length = len(unspecified.name) - len("UNSPECIFIED")
    return {value.number: value.name[prefix_length:].lower() for value in values}
