"""Keeps an adapter's own errors from ending the user's program."""

from __future__ import annotations

import contextlib
import logging
from typing import Callable, Iterator, TypeVar

from ._errors import report

Result = TypeVar("Result")

_log = logging.getLogger("tunedb")


class Faults:
    """Warns of the first fault, and only logs the others. If `strict`, each is raised.

    A warning that the user's filters have made an error is a fault like any other. Keep the
    tuner's work and the user's kernels outside, so that their errors pass through.
    """

    def __init__(self, consequence: str, strict: bool) -> None:
        """`consequence` starts the warning, and says how the tuner goes on."""
        self._consequence = consequence
        self._strict = strict
        self._has_warned = False

    @contextlib.contextmanager
    def survived(self) -> Iterator[None]:
        """A fault ends the block, and nothing more."""
        try:
            yield
        except Exception as error:
            if self._strict:
                raise
            _log.info("%s", self._consequence, exc_info=True)
            if not self._has_warned:
                self._has_warned = True
                report(
                    f"{self._consequence}: {type(error).__name__}: {error}. "
                    "Pass strict=True to make this an error"
                )

    def guard(self, step: Callable[[], Result], fallback: Result) -> Result:
        """Gives `step()`, or `fallback` after a fault."""
        with self.survived():
            return step()
        return fallback
