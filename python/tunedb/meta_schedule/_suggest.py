"""A search that measures the server's suggestions first."""

from __future__ import annotations

import itertools
from typing import Any, Iterator, Sequence

from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

import tvm

from .. import _adapters, _json
from .._suggested import with_spares
from . import _codec
from ._shelf import Shelf


@derived_object
class SuggestFirst(ms.search_strategy.PySearchStrategy):  # type: ignore[misc]
    """Replays other devices' and shapes' traces, then leaves the remaining trials to another strategy."""

    def __init__(self, strategy: Any, shelf: Shelf, count: int) -> None:
        self._strategy = strategy
        self._shelf = shelf
        self._count = count
        self._context: Any = None
        self._batches: list[list[Any]] = []
        self._measuring = False
        self._searches = False

    def clone(self) -> Any:
        return SuggestFirst(self._strategy.clone(), self._shelf, self._count)

    def _initialize_with_tune_context(self, context: Any) -> None:
        # Not the context itself, which holds this strategy: the cycle would pass through C++ and never be freed.
        self._context = (context.mod, context.space_generator)
        self._strategy._initialize_with_tune_context(context)

    def pre_tuning(
        self, max_trials: int, per_batch: int, spaces: Sequence[Any], database: Any = None, cost_model: Any = None
    ) -> None:
        candidates = list(itertools.islice(self._candidates(), min(self._count, max_trials)))
        self._batches = [candidates[start : start + per_batch] for start in range(0, len(candidates), per_batch)]
        self._searches = len(candidates) < max_trials
        self._strategy.pre_tuning(max(max_trials - len(candidates), 1), per_batch, spaces, database, cost_model)

    def post_tuning(self) -> None:
        self._strategy.post_tuning()

    def generate_measure_candidates(self) -> Any:
        self._measuring = bool(self._batches)
        if self._measuring:
            return self._batches.pop(0)
        return self._strategy.generate_measure_candidates() if self._searches else None

    def notify_runner_results(self, candidates: Sequence[Any], results: Sequence[Any]) -> None:
        if not self._measuring:
            self._strategy.notify_runner_results(candidates, results)

    def _candidates(self) -> Iterator[Any]:
        mod, space = self._context
        shelf = self._shelf
        module = _codec.module(ms.database.Workload(mod), shelf._equality)
        seen: set[str] = set()
        for one in shelf.client.suggest(
            module.key, with_spares(self._count), variant=shelf._variant, context=module.line
        ):
            try:
                schedule = _replay(mod, space.postprocs, one.config)
            except _adapters.TunerError:
                # It is nothing unusual for a neighbour's trace not to apply.
                continue
            trace = _codec.trace_config(schedule.trace)
            if _json.dumps(trace) not in seen and not shelf.measured(module.key, [trace], False)[0]:
                seen.add(_json.dumps(trace))
                arguments = ms.arg_info.ArgInfo.from_entry_func(schedule.mod, remove_preproc=True)
                yield ms.MeasureCandidate(schedule, arguments)


def _replay(mod: Any, postprocs: Sequence[Any], trace: Any) -> Any:
    with _adapters.decoding():
        instructions, decisions = trace
        schedule = tvm.s_tir.Schedule(mod, error_render_level="none")
        # The rest was derived from the old shape's loops, and is derived again below.
        chosen = list(itertools.takewhile(lambda instruction: instruction[0] != "EnterPostproc", instructions))
        tvm.s_tir.schedule.Trace.apply_json_to_schedule([chosen, decisions], schedule)
        schedule.enter_postproc()
        valid = all(postproc.apply(schedule) for postproc in postprocs)
    if not valid:
        raise _adapters.TunerError("a postprocessor refused it")
    return schedule
