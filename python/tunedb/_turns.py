"""Times a place's leading configs again, in turns, so that drift hits all of them alike."""

from __future__ import annotations

from typing import Callable, Iterable, Sequence, Union

from ._errors import Error
from ._values import Record

Costs = Union[float, Iterable[float]]
"""The seconds of one run, or of each repeat."""

# Rank `stable` gives a config a median once it is timed this often.
FEWEST_ROUNDS = 3


def in_turns(leaders: Sequence[Record], rounds: int) -> list[Record]:
    """Each round has every config once, so none is timed only early or only late."""
    return list(leaders) * rounds


def take_turns(
    turns: Sequence[Record],
    measure: Callable[[Record], Costs],
    store: Callable[[Record, Costs | None, str], None],
) -> tuple[int, int]:
    """Measures and stores each turn. Gives how many were timed, and how many failed.

    A turn has failed if `measure` raises. But if several configs that once worked all fail, the
    machine is the likelier cause, and their failures would leave the place without them. Then this
    raises, and stores nothing.
    """
    configs = len({record.id for record in turns})
    unstored: list[tuple[Record, Costs | None, str]] = []
    timed = 0
    for record in turns:
        costs, error = _attempt(measure, record)
        unstored.append((record, costs, error))
        if not error:
            timed += 1
        if timed or configs == 1:
            for outcome in unstored:
                store(*outcome)
            unstored.clear()
        elif len(unstored) == configs:
            raise Error(
                f"all {configs} configs of {record.workload_name} failed, which is taken for a "
                f"fault of this machine, so nothing was stored. The last: {error}"
            )
    return timed, len(turns) - timed


def _attempt(measure: Callable[[Record], Costs], record: Record) -> tuple[Costs | None, str]:
    """The costs, or else what went wrong."""
    try:
        costs = measure(record)
    except Error:
        # Trouble with the server says nothing about the config.
        raise
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"
    return costs, "" if costs is not None else "it gave no time"
