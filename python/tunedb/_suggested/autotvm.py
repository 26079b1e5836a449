"""Suggestions first, for AutoTVM."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any, Sequence, TypeVar

from tvm.autotvm.task.space import SplitEntity
from tvm.autotvm.tuner import RandomTuner
from tvm.autotvm.tuner.model_based_tuner import ModelBasedTuner

from .._client import Client, client_for
from . import with_spares

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .._client.base import Options

_Tuner = TypeVar("_Tuner")


def suggest_first(
    tuner: _Tuner, address: str | Client | None = None, *, top: int = 8, **options: Unpack[Options]
) -> _Tuner:
    """Makes `tuner` measure up to `top` suggestions before its own search, and returns it.

    They come from other devices and other shapes of the task, and count towards `n_trial`.
    """
    _Queue(tuner, client_for(address, "autotvm", options), top)
    return tuner


class _Queue:
    """Takes the place of a tuner's `next_batch` and `update`."""

    def __init__(self, tuner: Any, client: Client, count: int) -> None:
        task = tuner.task
        suggested = client.suggest(task.workload, with_spares(count), target=task.target)
        indices = dict.fromkeys(_index(task.config_space, suggestion.config) for suggestion in suggested)
        configs = [task.config_space.get(index) for index in indices if index is not None]
        # Moving a config into the space may have made it one that was tried.
        known = client.measured(task.workload, [config.to_json_dict() for config in configs], target=task.target)
        self._waiting = [config for config, measured in zip(configs, known) if not measured.tried][:count]
        self._measuring = False
        self._tuner, self._next_batch, self._update = tuner, tuner.next_batch, tuner.update
        tuner.next_batch, tuner.update = self.next_batch, self.update

    def next_batch(self, batch_size: int) -> list[Any]:
        batch, self._waiting = self._waiting[:batch_size], self._waiting[batch_size:]
        self._measuring = bool(batch)
        return batch or self._next_batch(batch_size)

    def update(self, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        # Only a model can learn from trials that it did not draw; the genetic tuner pairs results by position.
        if not self._measuring or isinstance(self._tuner, ModelBasedTuner):
            self._update(inputs, results)
        elif isinstance(self._tuner, RandomTuner):
            drawn = range(self._tuner.begin_idx, self._tuner.end_idx)
            self._tuner.visited += [trial.config.index for trial in inputs if trial.config.index in drawn]


def _index(space: Any, config: Any) -> int | None:
    """The nearest point of the space. A template's knobs and their choices can change with the shape."""
    entities = config.get("entity", ()) if isinstance(config, dict) else config
    values = {entity[0]: entity[-1] for entity in entities if isinstance(entity, list) and entity}
    if not values.keys() & space.space_map.keys():
        return None
    index = 0
    for name, knob in reversed(list(space.space_map.items())):
        gaps = [_gap(choice, values.get(name)) for choice in knob.entities]
        index = index * len(gaps) + gaps.index(min(gaps))
    return index if space.is_index_valid(index) else None


def _gap(choice: Any, wanted: Any) -> float:
    if not isinstance(choice, SplitEntity):
        # Through JSON, as the stored value came, so that a tuple equals a list.
        (value,) = vars(choice).values()
        return float(json.loads(json.dumps(value, default=str)) != wanted)
    try:
        return sum(abs(math.log(ours / theirs)) for ours, theirs in zip(choice.size[1:], wanted[1:]))
    except (TypeError, ValueError, ZeroDivisionError):
        return math.inf
