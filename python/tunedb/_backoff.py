"""Pauses between the tries of something that keeps failing."""

from __future__ import annotations

import random

# The tuner's own seed is left alone.
_jitter = random.SystemRandom()


class Backoff:
    """Each pause is about twice the last. They are random, so a fleet does not call in step."""

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest = shortest
        self._longest = longest
        self._seconds = shortest

    def next_pause(self) -> float:
        pause = self._seconds * _jitter.uniform(0.5, 1)
        self._seconds = min(2 * self._seconds, self._longest)
        return pause

    def reset(self) -> None:
        self._seconds = self._shortest
