"""Holds a tuning function to its job's trials, in all the processes that it starts.

Each trial adds a byte to a file that the attempt's environment names. A trial past the budget is
refused with an error before it is spooled, so no record is dropped that was ever accepted.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .._client import Client
from .._errors import Error

TALLY_VARIABLE = "TUNEDB_ATTEMPT_TALLY"
_TRIALS_VARIABLE = "TUNEDB_ATTEMPT_TRIALS"


class BudgetedClient(Client):
    """The client that a tuning function gets. Its copies share the budget."""

    def submit(self, *arguments: Any, **keywords: Any) -> None:
        _spend_trial()
        super().submit(*arguments, **keywords)

    def submit_line(self, *arguments: Any, **keywords: Any) -> None:
        _spend_trial()
        super().submit_line(*arguments, **keywords)


def allow(trials: int) -> None:
    """Sets the budget of this process, and of those that it starts afterwards."""
    os.environ[_TRIALS_VARIABLE] = str(trials)


def tally_file() -> Path:
    return Path(os.environ[TALLY_VARIABLE])


def refused_trials() -> int:
    return max(0, tally_file().stat().st_size - int(os.environ[_TRIALS_VARIABLE]))


def _spend_trial() -> None:
    if _TRIALS_VARIABLE not in os.environ:
        # The client was sent to another machine, where only the server can count.
        return
    # An append is atomic, so each trial gets a number of its own.
    with tally_file().open("ab", buffering=0) as tally:
        tally.write(b".")
        number = tally.tell()
    trials = int(os.environ[_TRIALS_VARIABLE])
    if number > trials:
        message = f"the job's budget of {trials} trials is spent, so this one was not submitted"
        raise Error(message, "RESOURCE_EXHAUSTED")
