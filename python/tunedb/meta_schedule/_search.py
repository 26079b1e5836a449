"""Wrappers that let a search build on what other workers have measured."""

from __future__ import annotations

from typing import Any, Sequence

from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

from .._adapter import dumps
from . import _codec
from ._remote_records import RemoteRecords

# This many candidates in a row that are all known mean that the space is used up.
_KNOWN_IN_A_ROW = 256
_UNLIMITED_TRIALS = 1 << 30


@derived_object
class WarmStart(ms.cost_model.PyCostModel):  # type: ignore[misc]
    """Teaches another cost model a task's stored records before it first predicts for that task."""

    def __init__(self, model: Any, remote: RemoteRecords, limit: int) -> None:
        """`model` is a cost model, or the name of one."""
        self._takes_runs_cores = isinstance(model, str) and model == "xgb"
        self._model = ms.CostModel.create(model) if isinstance(model, str) else model
        self._remote = remote
        self._limit = limit
        self._taught: set[str] = set()

    def load(self, path: str) -> None:
        self._model.load(path)

    def save(self, path: str) -> None:
        self._model.save(path)

    def update(self, context: Any, candidates: Sequence[Any], results: Sequence[Any]) -> None:
        self._limit_cores(context)
        self._model.update(context, candidates, results)

    def predict(self, context: Any, candidates: Sequence[Any]) -> Any:
        self._limit_cores(context)
        key = self._remote.key(ms.database.Workload(context.mod))
        if key not in self._taught:
            self._taught.add(key)
            records = self._remote.sample(key, self._limit)
            stored_candidates = [record.as_measure_candidate() for record in records]
            results = [ms.runner.RunnerResult(record.run_secs, None) for record in records]
            self._model.update(context, stored_candidates, results)
        return self._model.predict(context, candidates)

    def _limit_cores(self, context: Any) -> None:
        """TVM gives `num_tuning_cores` only to a model that it makes itself."""
        if self._takes_runs_cores:
            self._model.config = self._model.config._replace(nthread=context.num_threads)


@derived_object
class SkipMeasured(ms.search_strategy.PySearchStrategy):  # type: ignore[misc]
    """Drops another strategy's known candidates. It counts trials itself, so those are free."""

    def __init__(self, strategy: Any, remote: RemoteRecords, retry_failed: bool) -> None:
        self._strategy = strategy
        self._remote = remote
        self._retry_failed = retry_failed
        self._key = ""
        self._trials_left = 0
        self._proposed: set[int] = set()

    def clone(self) -> Any:
        return SkipMeasured(self._strategy.clone(), self._remote, self._retry_failed)

    def _initialize_with_tune_context(self, context: Any) -> None:
        self._key = self._remote.key(ms.database.Workload(context.mod))
        self._strategy._initialize_with_tune_context(context)

    def pre_tuning(
        self,
        max_trials: int,
        per_batch: int,
        spaces: Sequence[Any],
        database: Any = None,
        cost_model: Any = None,
    ) -> None:
        self._trials_left = max_trials
        self._strategy.pre_tuning(_UNLIMITED_TRIALS, per_batch, spaces, database, cost_model)

    def post_tuning(self) -> None:
        self._strategy.post_tuning()

    def generate_measure_candidates(self) -> list[Any] | None:
        known_in_a_row = 0
        while self._trials_left > 0 and known_in_a_row < _KNOWN_IN_A_ROW:
            candidates = self._strategy.generate_measure_candidates()
            if not candidates:
                break
            unmeasured = self._unmeasured(candidates)[: self._trials_left]
            if unmeasured:
                self._trials_left -= len(unmeasured)
                return unmeasured
            known_in_a_row += len(candidates)
        return None

    def notify_runner_results(self, candidates: Sequence[Any], results: Sequence[Any]) -> None:
        self._strategy.notify_runner_results(candidates, results)

    def _unmeasured(self, candidates: Sequence[Any]) -> list[Any]:
        traces = [_codec.trace_config(candidate.sch.trace) for candidate in candidates]
        are_known = self._remote.are_known(self._key, traces, self._retry_failed)
        unmeasured = []
        for candidate, trace, is_known in zip(candidates, traces, are_known):
            # A batch may hold one trace twice, and the server may be away.
            trace_hash = hash(dumps(trace))
            if not is_known and trace_hash not in self._proposed:
                self._proposed.add(trace_hash)
                unmeasured.append(candidate)
        return unmeasured
