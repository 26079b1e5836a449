"""A search that measures the server's suggestions first."""

from __future__ import annotations

import itertools
from typing import Any, Iterator, Sequence

import tvm
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

from .._adapter import TunerError, dumps, tuner_errors
from . import _codec
from ._remote_records import RemoteRecords


@derived_object
class SuggestFirst(ms.search_strategy.PySearchStrategy):  # type: ignore[misc]
    """Replays other devices' and shapes' traces, and leaves the rest to another strategy."""

    def __init__(self, strategy: Any, remote: RemoteRecords, count: int) -> None:
        self._strategy = strategy
        self._remote = remote
        self._count = count
        self._mod: Any = None
        self._space_generator: Any = None
        self._batches: list[list[Any]] = []
        self._batch_is_suggested = False
        self._has_trials_left = False

    def clone(self) -> Any:
        return SuggestFirst(self._strategy.clone(), self._remote, self._count)

    def _initialize_with_tune_context(self, context: Any) -> None:
        # The context holds this strategy. Keeping it would make a cycle through C++, never freed.
        self._mod = context.mod
        self._space_generator = context.space_generator
        self._strategy._initialize_with_tune_context(context)

    def pre_tuning(
        self,
        max_trials: int,
        per_batch: int,
        spaces: Sequence[Any],
        database: Any = None,
        cost_model: Any = None,
    ) -> None:
        candidates = list(itertools.islice(self._candidates(), min(self._count, max_trials)))
        starts = range(0, len(candidates), per_batch)
        self._batches = [candidates[start : start + per_batch] for start in starts]
        trials_left = max_trials - len(candidates)
        self._has_trials_left = trials_left > 0
        self._strategy.pre_tuning(max(trials_left, 1), per_batch, spaces, database, cost_model)

    def post_tuning(self) -> None:
        self._strategy.post_tuning()

    def generate_measure_candidates(self) -> Any:
        self._batch_is_suggested = bool(self._batches)
        if self._batch_is_suggested:
            return self._batches.pop(0)
        if self._has_trials_left:
            return self._strategy.generate_measure_candidates()
        return None

    def notify_runner_results(self, candidates: Sequence[Any], results: Sequence[Any]) -> None:
        if not self._batch_is_suggested:
            self._strategy.notify_runner_results(candidates, results)

    def _candidates(self) -> Iterator[Any]:
        """The suggestions that apply to this module and were not tried, each once."""
        workload = ms.database.Workload(self._mod)
        key = self._remote.key(workload)
        seen: set[str] = set()
        for suggested in self._remote.suggested_traces(workload, self._count):
            try:
                schedule = _replay(self._mod, self._space_generator.postprocs, suggested)
            except TunerError:
                # A neighbour's trace often does not apply, so this is not worth a warning.
                continue
            trace = _codec.trace_config(schedule.trace)
            if dumps(trace) in seen:
                continue
            seen.add(dumps(trace))
            (is_known,) = self._remote.are_known(key, [trace], retry_failed=False)
            if not is_known:
                arguments = ms.arg_info.ArgInfo.from_entry_func(schedule.mod, remove_preproc=True)
                yield ms.MeasureCandidate(schedule, arguments)


def _replay(mod: Any, postprocs: Sequence[Any], trace: Any) -> Any:
    """A schedule of `mod` from another shape's trace. Raises TunerError if that does not apply."""
    with tuner_errors():
        instructions, decisions = trace
        schedule = tvm.s_tir.Schedule(mod, error_render_level="none")
        # Postprocessing depends on the shape's loops, so it is done again instead of replayed.
        steps = list(itertools.takewhile(lambda step: step[0] != "EnterPostproc", instructions))
        tvm.s_tir.schedule.Trace.apply_json_to_schedule([steps, decisions], schedule)
        schedule.enter_postproc()
        is_valid = all(postproc.apply(schedule) for postproc in postprocs)
    if not is_valid:
        raise TunerError("a postprocessor refused it")
    return schedule
