"""Sends AutoTVM's trials, and turns stored records back into its objects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Sequence

from tvm import autotvm
from tvm.autotvm.task.space import ConfigEntity

from .. import Record
from .._adapter import Address, Options, TunerClient, report, same_value_text, tuner_errors, usable
from .._tvm import PinnedContext, operator_history

if TYPE_CHECKING:
    from typing_extensions import Unpack

TUNER = "autotvm"
# The time that AutoTVM logs for a failed trial.
_FAILED_SECONDS = 1e9


def log_to_tunedb(
    address: Address = None, **options: Unpack[Options]
) -> Callable[[Any, Sequence[Any], Sequence[Any]], None]:
    """A callback in place of `log_to_file`. It sends the same lines, with error texts."""
    client = TunerClient(TUNER, address, options)

    def callback(_: Any, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        for measure_input, result in zip(inputs, results):
            _submit(client, measure_input, result)

    return callback


class ApplyHistoryBest(PinnedContext, autotvm.DispatchContext):  # type: ignore[misc]
    """Stands in for `autotvm.apply_history_best`. One `with` block reads one revision."""

    _tuner = TUNER

    def _query_inside(self, target: Any, workload: Any) -> Any:
        return self._answer(target, workload, _config)

    def update(self, target: Any, workload: Any, cfg: Any) -> None:
        cfg.cost = 0
        self._override(target, workload, cfg)


def history(
    task: Any,
    address: Address = None,
    *,
    other_devices: bool = False,
    limit: int = 20_000,
    **options: Unpack[Options],
) -> list[tuple[Any, Any]]:
    """Stored trials of the task's operator at any shape, for `tuner.load_history`.

    They are of the task's target on this device; with `other_devices`, of any target of its kind.
    """
    client = TunerClient(TUNER, address, options)
    records, keys = operator_history(client, task.name, task.target, other_devices, limit)

    # The original line may be a pickle, or name a target that this TVM refuses, so it is not used.
    def decode(record: Record) -> tuple[Any, Any]:
        return _measure_input(record, keys[record.workload_id], task.target), _result(record)

    return list(usable(records, decode))


def are_banned(client: TunerClient, task: Any, configs: Sequence[Any]) -> list[bool]:
    """Whether each of the task's configs, given as JSON, is banned. A lookup."""
    banned = set(map(_knobs, client.banned(task.workload)))
    return [bool(banned) and _knobs(config) in banned for config in configs]


def stored_winner(client: TunerClient, task: Any) -> tuple[Any, Any] | None:
    """The input and result of the timed winner on exactly the task's target. A lookup."""
    best = client.best(task.workload, target=task.target)
    if best.record is None or best.record.status != "timed" or best.match == "device":
        return None

    def decode(record: Record) -> tuple[Any, Any]:
        return autotvm.MeasureInput(task.target, task, _config(record)), _result(record)

    return next(usable([best.record], decode), None)


def _knobs(config: Any) -> str:
    """What the server compares configs by. A config's index changes with its space."""
    return same_value_text(config.get("entity", config) if isinstance(config, dict) else config)


def _submit(client: TunerClient, measure_input: Any, result: Any) -> None:
    try:
        line = autotvm.record.encode(measure_input, result)
    except TypeError as error:
        name = measure_input.task.name
        report(f"AutoTVM cannot write a trial of {name} as a log line, so it is not sent: {error}")
        return
    # A failure's costs are its traceback and exception.
    error_text = "\n".join(map(str, result.costs)) if result.error_no else ""
    client.submit(line, error=error_text)


def _config(record: Record) -> Any:
    with tuner_errors():
        config = ConfigEntity.from_json_dict(record.config)
    # Relay chooses between implementations by cost, and an untimed winner must lose to a timed one.
    config.cost = record.mean_cost or _FAILED_SECONDS
    return config


def _measure_input(record: Record, key: Any, target: Any) -> Any:
    config = _config(record)
    with tuner_errors():
        name, *arguments = _as_tuples(key)
        task = autotvm.task.Task(name, tuple(arguments))
        return autotvm.MeasureInput(target, task, config)


def _result(record: Record) -> Any:
    if record.status == "timed":
        costs = tuple(record.costs)
        error_no = autotvm.MeasureErrorNo.NO_ERROR
    else:
        costs = (_FAILED_SECONDS,)
        error_no = record.error_no or autotvm.MeasureErrorNo.UNKNOWN_ERROR
    return autotvm.MeasureResult(costs, error_no, record.trial_time or 0, record.timestamp or 0)


def _as_tuples(value: Any) -> Any:
    """AutoTVM's keys are tuples, which JSON turned into lists."""
    if isinstance(value, list):
        return tuple(map(_as_tuples, value))
    return value
