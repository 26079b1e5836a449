"""Lets an adapter pass over a record that its tuner cannot read."""

from __future__ import annotations

import contextlib
from typing import Callable, Iterable, Iterator, TypeVar

from ._errors import warn
from ._values import Record

Decoded = TypeVar("Decoded")


class TunerError(Exception):
    """The tuner cannot use a stored record or a suggestion."""


@contextlib.contextmanager
def tuner_errors() -> Iterator[None]:
    """Turns any error inside into a one-line `TunerError`. Put only the tuner's calls inside.

    A tuner raises errors of any type for text that it cannot read, often with a stack dump.
    """
    try:
        yield
    except Exception as error:
        lines = str(error).strip().splitlines()
        last_line = lines[-1].strip() if lines else ""
        raise TunerError(f"{type(error).__name__}: {last_line[:300]}") from error


def usable(records: Iterable[Record], decode: Callable[[Record], Decoded]) -> Iterator[Decoded]:
    """Decodes each record. One for which `decode` raises `TunerError` is skipped with a warning."""
    for record in records:
        try:
            decoded = decode(record)
        except TunerError as error:
            warn(f"skipping record {record.id}, which this tuner cannot use: {error}")
        else:
            yield decoded
