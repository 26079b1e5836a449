"""Suggestions first, for auto_scheduler."""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any, Callable

from tvm import auto_scheduler

from .. import _adapters
from .._client import Client
from . import with_spares


def trials(task: Any, client: Client, key: Any, count: int, read: Callable[[Any], Any]) -> list[Any]:
    """Up to `count` suggestions that fit the task's graph and were not tried. `read` makes a trial of a record."""
    suggested = client.suggest(key, with_spares(count), target=task.target)

    def trial(record: Any) -> Any:
        state = read(record).state
        with _adapters.decoding():
            return auto_scheduler.MeasureInput(task, task.compute_dag.infer_bound_from_state(state))

    records = (dataclasses.replace(suggestion.record, config=suggestion.config) for suggestion in suggested)
    return list(itertools.islice(_adapters.usable(records, trial), count))
