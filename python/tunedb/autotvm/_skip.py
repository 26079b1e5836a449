"""Makes an AutoTVM tuner learn stored times instead of measuring those configs again."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence, TypeVar

from tvm import autotvm

from .. import Measured
from .._adapter import Address, Options, TunerClient
from ._records import TUNER, are_banned, stored_winner

if TYPE_CHECKING:
    from typing_extensions import Unpack

AnyTuner = TypeVar("AnyTuner")

# How the warning starts that AutoTVM logs after a run in which no trial succeeded.
_NO_SCHEDULE = "Could not find any valid schedule"


def skip_measured(
    tuner: AnyTuner,
    address: Address = None,
    *,
    retry_failed: bool = False,
    **options: Unpack[Options],
) -> AnyTuner:
    """Makes `tuner` skip what any worker has measured on this target and device, and returns it.

    The tuner learns the stored times instead, and `n_trial` counts only new trials. It skips
    banned configs too, as failures.
    """
    _Skipper(tuner, TunerClient(TUNER, address, options), retry_failed).install()
    return tuner


class _Trial(NamedTuple):
    measure_input: Any
    result: Any


class _Skipper:
    """Wraps a tuner's `tune`, `next_batch` and `update`."""

    def __init__(self, tuner: Any, client: TunerClient, retry_failed: bool) -> None:
        self._tuner = tuner
        self._client = client
        self._retry_failed = retry_failed
        self._own_tune = tuner.tune
        self._own_next_batch = tuner.next_batch
        self._own_update = tuner.update
        # The batch as the tuner drew it: a stored trial, or None for one that is being measured.
        self._drawn: list[_Trial | None] = []
        self._skipped = 0
        self._measured = 0

    def install(self) -> None:
        self._tuner.tune = self.tune
        self._tuner.next_batch = self.next_batch
        self._tuner.update = self.update

    def tune(self, *args: Any, **kwargs: Any) -> Any:
        self._skipped = self._measured = 0
        root_logger = logging.getLogger()
        root_logger.addFilter(self._correct_warning)
        try:
            return self._own_tune(*args, **kwargs)
        finally:
            root_logger.removeFilter(self._correct_warning)

    def next_batch(self, batch_size: int) -> list[Any]:
        """Draws batches until one has a config that is not stored."""
        task = self._tuner.task
        while self._tuner.has_next():
            configs = self._own_next_batch(batch_size)
            if not configs:
                break
            as_json = [config.to_json_dict() for config in configs]
            known = self._client.measured(task.workload, as_json, target=task.target)
            banned = are_banned(self._client, task, as_json)
            self._drawn = list(map(self._stored_trial, configs, known, banned))
            self._update_best(known)
            new_configs = [config for config, trial in zip(configs, self._drawn) if trial is None]
            self._skipped += len(configs) - len(new_configs)
            self._measured += len(new_configs)
            if new_configs:
                return new_configs
            self.update([], [])
        return []

    def update(self, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        # The genetic tuner pairs results with its population by position, so the order is kept.
        new_trials = map(_Trial, inputs, results)
        trials = [stored or next(new_trials) for stored in self._drawn]
        trials.extend(new_trials)
        self._drawn = []
        if trials:
            all_inputs = [trial.measure_input for trial in trials]
            self._own_update(all_inputs, [trial.result for trial in trials])

    def _correct_warning(self, entry: logging.LogRecord) -> bool:
        """AutoTVM takes a run with no trials for one in which all of them failed."""
        task = self._tuner.task
        is_about_task = isinstance(entry.args, tuple) and any(arg is task for arg in entry.args)
        was_all_stored = self._skipped > 0 and self._measured == 0
        has_best = self._tuner.best_config is not None
        if (
            str(entry.msg).startswith(_NO_SCHEDULE)
            and is_about_task
            and was_all_stored
            and has_best
        ):
            entry.msg = "Nothing was left to measure for task %s. Its best config is a stored one."
            entry.args = (task,)
        return True

    def _stored_trial(self, config: Any, measured: Measured, is_banned: bool) -> _Trial | None:
        """The trial that stands in for measuring `config`, or None if it has to be measured."""
        task = self._tuner.task
        measure_input = autotvm.MeasureInput(task.target, task, config)
        if is_banned:
            return _Trial(measure_input, _failure("it is banned"))
        if measured.best_cost is not None:
            result = _new_result((measured.best_cost,), autotvm.MeasureErrorNo.NO_ERROR)
            return _Trial(measure_input, result)
        if measured.failures and not self._retry_failed:
            return _Trial(measure_input, _failure("it failed in an earlier run"))
        return None

    def _update_best(self, known: list[Measured]) -> None:
        """`Tuner.tune` does this only for the trials that it measures itself."""
        task = self._tuner.task
        costs = [measured.best_cost for measured in known if measured.best_cost is not None]
        if not costs or task.flop / min(costs) <= self._tuner.best_flops:
            return
        # A config's lowest time may be out of date, so the server says which config is the best.
        winner = stored_winner(self._client, task)
        if winner is None:
            return
        measure_input, _ = winner
        flops = task.flop / measure_input.config.cost
        if flops > self._tuner.best_flops:
            self._tuner.best_flops = flops
            self._tuner.best_config = measure_input.config
            self._tuner.best_measure_pair = winner


def _failure(reason: str) -> Any:
    return _new_result(("", RuntimeError(reason)), autotvm.MeasureErrorNo.UNKNOWN_ERROR)


def _new_result(costs: tuple[Any, ...], error_no: int) -> Any:
    return autotvm.MeasureResult(costs, error_no, all_cost=0, timestamp=time.time())
