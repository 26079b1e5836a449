"""AutoTVM with tunedb in place of a log file.

Each function takes a server's address or a `tunedb.Client`, and `Client`'s keywords, such as `device`.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Callable, Sequence, TypeVar

from tvm.autotvm.task.space import ConfigEntity

from tvm import autotvm

from . import _adapters
from ._client import Client, client_for
from ._errors import report
from ._suggested.autotvm import suggest_first
from ._values import Measured, Record

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._client.base import Options

__all__ = ["ApplyHistoryBest", "history", "log_to_tunedb", "skip_measured", "suggest_first"]

_TUNER = "autotvm"
_Tuner = TypeVar("_Tuner")


def log_to_tunedb(
    address: str | Client | None = None, **options: Unpack[Options]
) -> Callable[[Any, Sequence[Any], Sequence[Any]], None]:
    """A callback for `Tuner.tune` in place of `log_to_file`. It sends the same lines, with error texts."""
    client = client_for(address, _TUNER, options)

    def callback(_: Any, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        for trial, result in zip(inputs, results):
            try:
                line = autotvm.record.encode(trial, result)
            except TypeError as error:
                report(f"AutoTVM cannot write a trial of {trial.task.name} as a log line, so it is not sent: {error}")
                continue
            # A failure's costs are its traceback and exception.
            error_text = "\n".join(map(str, result.costs)) if result.error_no else ""
            client.submit_line(line, format=_TUNER, error=error_text)

    return callback


class ApplyHistoryBest(_adapters.PinnedContext, autotvm.DispatchContext):  # type: ignore[misc]
    """Stands in for `autotvm.apply_history_best`. All lookups of one `with` block read the same revision."""

    _tuner = _TUNER

    def _query_inside(self, target: Any, workload: Any) -> Any:
        return self._answer(target, workload, _config)

    def update(self, target: Any, workload: Any, cfg: Any) -> None:
        cfg.cost = 0
        self._override(target, workload, cfg)


def history(
    task: Any,
    address: str | Client | None = None,
    *,
    other_devices: bool = False,
    limit: int = 20_000,
    **options: Unpack[Options],
) -> list[tuple[Any, Any]]:
    """Stored trials of the task's operator at any shape, for `tuner.load_history`.

    They are those of the task's target on this device; with `other_devices`, of any target of its kind.
    """
    client = client_for(address, _TUNER, options)
    records, keys = _adapters.operator_history(client, task.name, task.target, other_devices, limit)
    return list(_adapters.usable(records, lambda record: _pair(record, keys[record.workload_id], task.target)))


def skip_measured(
    tuner: _Tuner, address: str | Client | None = None, *, retry_failed: bool = False, **options: Unpack[Options]
) -> _Tuner:
    """Makes `tuner` skip configs that any worker has measured on this target and device, and returns it.

    The tuner learns their stored times instead, and `n_trial` counts only new trials.
    """
    _Skipper(tuner, client_for(address, _TUNER, options), retry_failed)
    return tuner


class _Skipper:
    """Takes the place of a tuner's `next_batch` and `update`."""

    def __init__(self, tuner: Any, client: Client, retry_failed: bool) -> None:
        self._tuner, self._client, self._retry_failed = tuner, client, retry_failed
        self._next_batch, self._update = tuner.next_batch, tuner.update
        tuner.next_batch, tuner.update = self.next_batch, self.update
        # The batch as the tuner drew it: a stored trial, or None for one that is being measured.
        self._drawn: list[tuple[Any, Any] | None] = []

    def next_batch(self, batch_size: int) -> list[Any]:
        task = self._tuner.task
        while self._tuner.has_next() and (configs := self._next_batch(batch_size)):
            known = self._client.measured(
                task.workload, [config.to_json_dict() for config in configs], target=task.target
            )
            self._drawn = [self._recall(config, measured) for config, measured in zip(configs, known)]
            fresh = [config for config, trial in zip(configs, self._drawn) if trial is None]
            if fresh:
                return fresh
            self.update([], [])
        return []

    def update(self, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        # The genetic tuner pairs results with its population by position, so the drawn order must be kept.
        fresh = zip(inputs, results)
        trials = [*(trial or next(fresh) for trial in self._drawn), *fresh]
        self._drawn = []
        if trials:
            self._update([trial for trial, _ in trials], [result for _, result in trials])

    def _recall(self, config: Any, measured: Measured) -> tuple[Any, Any] | None:
        tuner, cost = self._tuner, measured.best_cost
        trial = autotvm.MeasureInput(tuner.task.target, tuner.task, config)
        if cost is not None:
            result = autotvm.MeasureResult((cost,), autotvm.MeasureErrorNo.NO_ERROR, 0, time.time())
            if tuner.task.flop / cost > tuner.best_flops:
                tuner.best_flops, tuner.best_config = tuner.task.flop / cost, config
                tuner.best_measure_pair = (trial, result)
            return trial, result
        if measured.failures and not self._retry_failed:
            failure = ("", RuntimeError("it failed in an earlier run"))
            return trial, autotvm.MeasureResult(failure, autotvm.MeasureErrorNo.UNKNOWN_ERROR, 0, time.time())
        return None


def _config(record: Record) -> Any:
    with _adapters.decoding():
        config = ConfigEntity.from_json_dict(record.config)
    # Relay compares costs to choose between implementations, and an untimed winner must lose to a timed one.
    config.cost = record.mean_cost or 1e9
    return config


def _pair(record: Record, key: Any, target: Any) -> tuple[Any, Any]:
    """Built from fields, not from the original: that may be a pickle, or name a target that this TVM refuses."""
    config = _config(record)
    with _adapters.decoding():
        name, *arguments = _tuples(key)
        trial = autotvm.MeasureInput(target, autotvm.task.Task(name, tuple(arguments)), config)
    error_no = 0 if record.status == "timed" else record.error_no or autotvm.MeasureErrorNo.UNKNOWN_ERROR
    costs = (1e9,) if error_no else tuple(record.costs)
    return trial, autotvm.MeasureResult(costs, error_no, record.trial_time or 0, record.timestamp or 0)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
