"""Pauses between the tries of something that keeps failing."""

from __future__ import annotations

import os


class Backoff:
    """Each pause is about twice the last. They are random, so a fleet does not call in step."""

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest = shortest
        self._longest = longest
        self._seconds = shortest

    def next_pause(self) -> float:
        pause = self._seconds * (1 + _random_fraction()) / 2
        self._seconds = min(2 * self._seconds, self._longest)
        return pause

    def reset(self) -> None:
        self._seconds = self._shortest


def _random_fraction() -> float:
    """From 0 up to 1. It leaves the tuner's own seed alone."""
    return int.from_bytes(os.urandom(4), "big") / 2**32
