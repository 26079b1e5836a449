"""Keeps the adapter's own errors from ending the user's program."""

from __future__ import annotations

import logging
from typing import Callable, TypeVar

from .._adapter import report

Result = TypeVar("Result")

_log = logging.getLogger("tunedb")


class Faults:
    """Warns of the first fault, and only logs the others. If `strict`, each is raised."""

    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._has_warned = False

    def guard(self, step: Callable[[], Result], fallback: Result) -> Result:
        """Gives `step()`, or `fallback` if it fails. The step must not launch the user's kernel."""
        try:
            return step()
        except Exception as error:
            if self._strict:
                raise
            _log.info("the Triton adapter skipped a step", exc_info=True)
            if not self._has_warned:
                self._has_warned = True
                report(f"Triton tunes by itself where it must: {type(error).__name__}: {error}")
            return fallback
