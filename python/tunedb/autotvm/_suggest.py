"""Makes an AutoTVM tuner measure the server's suggestions before its own search."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any, Sequence, TypeVar

from tvm.autotvm.task.space import SplitEntity
from tvm.autotvm.tuner import RandomTuner
from tvm.autotvm.tuner.model_based_tuner import ModelBasedTuner

from .._adapter import Address, Options, TunerClient
from ._records import TUNER, are_banned

if TYPE_CHECKING:
    from typing_extensions import Unpack

AnyTuner = TypeVar("AnyTuner")


def suggest_first(
    tuner: AnyTuner, address: Address = None, *, top: int = 8, **options: Unpack[Options]
) -> AnyTuner:
    """Makes `tuner` measure up to `top` suggestions before its own search, and returns it.

    They come from other devices and other shapes of the task, and count towards `n_trial`.
    """
    client = TunerClient(TUNER, address, options)
    _SuggestionQueue(tuner, _suggested_configs(tuner, client, top)).install()
    return tuner


class _SuggestionQueue:
    """Wraps a tuner's `next_batch` and `update`."""

    def __init__(self, tuner: Any, configs: list[Any]) -> None:
        self._tuner = tuner
        self._waiting = configs
        self._batch_is_suggested = False
        self._own_next_batch = tuner.next_batch
        self._own_update = tuner.update

    def install(self) -> None:
        self._tuner.next_batch = self.next_batch
        self._tuner.update = self.update

    def next_batch(self, batch_size: int) -> list[Any]:
        batch = self._waiting[:batch_size]
        del self._waiting[:batch_size]
        self._batch_is_suggested = bool(batch)
        return batch or self._own_next_batch(batch_size)

    def update(self, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        # Only a model can learn from trials that it did not draw. The genetic tuner pairs results
        # with its population by position, and the random one only needs to know what not to draw.
        if not self._batch_is_suggested or isinstance(self._tuner, ModelBasedTuner):
            self._own_update(inputs, results)
        elif isinstance(self._tuner, RandomTuner):
            own_range = range(self._tuner.begin_idx, self._tuner.end_idx)
            indexes = [measure_input.config.index for measure_input in inputs]
            self._tuner.visited += [index for index in indexes if index in own_range]


def _suggested_configs(tuner: Any, client: TunerClient, count: int) -> list[Any]:
    """Up to `count` distinct configs of the task's space that were not tried."""
    task = tuner.task
    space = task.config_space
    suggestions = client.suggest(task.workload, count, target=task.target)
    indexes = [_nearest_index(space, suggestion.config) for suggestion in suggestions]
    configs = [space.get(index) for index in dict.fromkeys(indexes) if index is not None]
    # Moving a config into the space may have made it one that was tried or is banned.
    as_json = [config.to_json_dict() for config in configs]
    known = client.measured(task.workload, as_json, target=task.target)
    banned = are_banned(client, task, as_json)
    untried = [
        config
        for config, measured, is_banned in zip(configs, known, banned)
        if not measured.tried and not is_banned
    ]
    return untried[:count]


def _nearest_index(space: Any, config: Any) -> int | None:
    """The nearest point of the space. A template's knobs and choices can change with the shape."""
    entities = config.get("entity", ()) if isinstance(config, dict) else config
    # An entity is [name, kind, value].
    values = {entity[0]: entity[-1] for entity in entities if isinstance(entity, list) and entity}
    if values.keys().isdisjoint(space.space_map):
        return None
    # An index has one digit for each knob, and the first knob is its lowest.
    index = 0
    for name, knob in reversed(list(space.space_map.items())):
        distances = [_distance(choice, values.get(name)) for choice in knob.entities]
        nearest_choice = distances.index(min(distances))
        index = index * len(distances) + nearest_choice
    return index if space.is_index_valid(index) else None


def _distance(choice: Any, wanted: Any) -> float:
    """How far one of a knob's choices is from the wanted value."""
    if isinstance(choice, SplitEntity):
        return _split_distance(choice.size, wanted)
    (value,) = vars(choice).values()
    # The wanted value came through JSON, which turns a tuple into a list.
    as_stored = json.loads(json.dumps(value, default=str))
    return 0 if as_stored == wanted else 1


def _split_distance(factors: Sequence[int], wanted: Any) -> float:
    """The first factor is left out, since it is whatever remains of the axis."""
    try:
        return sum(abs(math.log(ours / theirs)) for ours, theirs in zip(factors[1:], wanted[1:]))
    except (TypeError, ValueError, ZeroDivisionError):
        return math.inf
