"""TVM's auto_scheduler (Ansor) with tunedb in place of a log file.

Each function takes a server's address or a `tunedb.Client`, and `Client`'s keywords.
"""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import itertools
import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Sequence

from tvm import auto_scheduler
from tvm.auto_scheduler.measure import MeasureErrorNo, PythonBasedMeasureCallback
from tvm.auto_scheduler.measure_record import dump_record_to_string, load_record_from_string

from . import NotFound, Record
from ._adapter import (
    Address,
    Options,
    Policy,
    Rank,
    TunerClient,
    TunerError,
    dumps,
    tuner_errors,
    usable,
)
from ._tvm import PinnedContext, operator_history

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "ApplyHistoryBest",
    "RecordToTunedb",
    "apply_best",
    "history",
    "measure_suggestions",
    "skip_measured",
]

_TUNER = "auto_scheduler"
# The time that auto_scheduler logs for a failed trial.
_FAILED_SECONDS = 1e10


class RecordToTunedb(PythonBasedMeasureCallback):  # type: ignore[misc]
    """A measure callback in place of `RecordToFile`. It sends the same lines, with error texts."""

    def __init__(self, address: Address = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self._client = TunerClient(_TUNER, address, options)

    def callback(self, policy: Any, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        _submit(self._client, inputs, results)


class ApplyHistoryBest(PinnedContext, auto_scheduler.DispatchContext):  # type: ignore[misc]
    """Stands in for `auto_scheduler.ApplyHistoryBest`. One `with` block reads one revision."""

    _tuner = _TUNER
    # `extract_tasks` reads and sets this on whichever context is current.
    verbose = 1

    def _query_inside(self, target: Any, workload_key: str, func_name: str) -> Any:
        return self._answer(
            target, _key(workload_key), lambda record: _state(record, workload_key, target)
        )

    def update(self, target: Any, workload_key: str, state: Any) -> None:
        self._override(target, _key(workload_key), state)


def apply_best(
    task: Any,
    address: Address = None,
    *,
    policy: Policy = "own",
    rank: Rank = "lowest",
    layout_rewrite_option: int | None = None,
    **options: Unpack[Options],
) -> tuple[Any, Any]:
    """Stands in for `task.apply_best(log)`: the schedule and arguments to build.

    Raises NotFound on a miss.
    """
    client = TunerClient(_TUNER, address, options)
    if layout_rewrite_option is None:
        layout_rewrite_option = task.layout_rewrite_option
    client.note_use(_key(task.workload_key), target=task.target)
    best = client.best(_key(task.workload_key), target=task.target, policy=policy, rank=rank)
    if best.record is None:
        raise NotFound(f"no schedule for {task.workload_key}: {best.reason}")

    def apply(record: Record) -> tuple[Any, Any]:
        state = _state(record, task.workload_key, task.target)
        with tuner_errors():
            schedule, tensors = task.compute_dag.apply_steps_from_state(
                state, layout_rewrite_option
            )
        return schedule, tensors

    applied = next(usable([best.record], apply), None)
    if applied is None:
        raise NotFound(f"no schedule for {task.workload_key}: the best record is unusable")
    return applied


def history(
    task: Any,
    address: Address = None,
    *,
    other_devices: bool = False,
    limit: int = 20_000,
    **options: Unpack[Options],
) -> tuple[list[Any], list[Any]]:
    """The inputs and results of the task's operator at any shape, for `XGBModel.update`.

    They are of the task's target on this device; with `other_devices`, of any target of its kind.
    """
    client = TunerClient(_TUNER, address, options)
    task_key = _key(task.workload_key)
    name = task_key[0] if isinstance(task_key, list) else task_key
    records, keys = operator_history(client, name, task.target, other_devices, limit)

    def decode(record: Record) -> tuple[Any, Any]:
        key = keys[record.workload_id]
        workload_key = key if isinstance(key, str) else json.dumps(key)
        measure_input, result = _input_and_result(record, workload_key, task.target)
        # Features need the compute graph, which TVM can rebuild only for a registered workload.
        with tuner_errors():
            return auto_scheduler.measure.recover_measure_input(measure_input), result

    pairs = list(usable(records, decode))
    inputs = [measure_input for measure_input, _ in pairs]
    results = [result for _, result in pairs]
    return inputs, results


def skip_measured(
    task: Any, address: Address = None, *, retry_failed: bool = False, **options: Unpack[Options]
) -> Any:
    """A callback for `SketchPolicy(init_search_callbacks=[...])`, like `PreloadMeasuredStates`.

    The search starts from what any worker has measured on this target and device so far, and does
    not repeat it. It takes banned schedules for failed ones.
    """
    client = TunerClient(_TUNER, address, options)
    records = client.records(_key(task.workload_key), target=task.target)
    banned = client.banned(_key(task.workload_key))
    records = [record for record in records if record.config not in banned]
    if retry_failed:
        records = [record for record in records if record.status != "failed"]

    def checked_line(record: Record) -> str:
        # One line that does not fit the task would make TVM refuse the whole file.
        _bounded_state(record, task)
        return _line(record, task.workload_key, task.target)

    with tempfile.NamedTemporaryFile("w", prefix="tunedb-", suffix=".json", delete=False) as log:
        log.writelines(usable(records, checked_line))
        log.writelines(_banned_lines(banned, task))
    # TVM reads the file only when a policy is made, which may be long after this call.
    atexit.register(Path(log.name).unlink, missing_ok=True)
    return auto_scheduler.PreloadMeasuredStates(log.name)


def measure_suggestions(
    task: Any,
    tuning_options: Any,
    address: Address = None,
    *,
    top: int = 8,
    **options: Unpack[Options],
) -> tuple[list[Any], list[Any]]:
    """Measures and stores up to `top` schedules from other devices and shapes.

    It uses the builder and runner of `tuning_options`, and gives the inputs and results. A search
    with `skip_measured` then starts from them.
    """
    client = TunerClient(_TUNER, address, options)
    suggestions = client.suggest(_key(task.workload_key), top, target=task.target)
    # A suggestion's config is fitted to this shape, while its record's is the donor's own.
    records = (
        dataclasses.replace(suggestion.record, config=suggestion.config)
        for suggestion in suggestions
    )
    states = usable(records, lambda record: _bounded_state(record, task))
    inputs = [auto_scheduler.MeasureInput(task, state) for state in itertools.islice(states, top)]
    if not inputs:
        return [], []

    silent = 0
    builds = tuning_options.builder.build(inputs, silent)
    results = list(tuning_options.runner.run(inputs, builds, silent))
    _submit(client, inputs, results)
    return inputs, results


def _submit(client: TunerClient, inputs: Sequence[Any], results: Sequence[Any]) -> None:
    for measure_input, result in zip(inputs, results):
        # This is the log's rounded line, so that importing the log finds the same record.
        line = str(dump_record_to_string(measure_input, result)).strip()
        client.submit(line, error=str(result.error_msg) if result.error_no else "")


def _key(workload_key: str) -> Any:
    """The server's key: the list that the text spells, or else the text itself."""
    try:
        key = json.loads(workload_key)
    except ValueError:
        key = None
    if isinstance(key, list) and key:
        return key
    return str(workload_key)


def _line(record: Record, workload_key: str, target: Any) -> str:
    """A log line with the caller's key and target, since the stored ones may be another TVM's."""
    if record.status == "timed":
        costs = record.costs
        error_no = MeasureErrorNo.NO_ERROR
    else:
        costs = [_FAILED_SECONDS]
        error_no = record.error_no or MeasureErrorNo.UNKNOWN_ERROR
    result = [costs, error_no, record.trial_time or 0, record.timestamp or 0]
    return _line_of(record.config, result, workload_key, target)


def _line_of(steps: Any, result: list[Any], workload_key: str, target: Any) -> str:
    task = [str(workload_key), str(target)]
    stages: list[Any] = []
    return dumps({"i": [task, [stages, steps]], "r": result, "v": "v0.2"}) + "\n"


def _banned_lines(banned: list[Any], task: Any) -> Iterator[str]:
    """A failed trial for each banned schedule. A ban by name may be for another task's."""
    failure = [[_FAILED_SECONDS], MeasureErrorNo.UNKNOWN_ERROR, 0, 0]
    for steps in banned:
        line = _line_of(steps, failure, task.workload_key, task.target)
        with contextlib.suppress(TunerError):
            with tuner_errors():
                measure_input, _ = load_record_from_string(line)
                task.compute_dag.infer_bound_from_state(measure_input.state)
            yield line


def _input_and_result(record: Record, workload_key: str, target: Any) -> tuple[Any, Any]:
    with tuner_errors():
        measure_input, result = load_record_from_string(_line(record, workload_key, target))
    return measure_input, result


def _state(record: Record, workload_key: str, target: Any) -> Any:
    measure_input, _ = _input_and_result(record, workload_key, target)
    return measure_input.state


def _bounded_state(record: Record, task: Any) -> Any:
    """The record's steps, replayed on the task's graph. Raises TunerError if they do not fit."""
    state = _state(record, task.workload_key, task.target)
    with tuner_errors():
        return task.compute_dag.infer_bound_from_state(state)
