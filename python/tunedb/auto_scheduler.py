"""TVM's auto_scheduler (Ansor) with tunedb in place of a log file.

Each function takes a server's address or a `tunedb.Client`, and `Client`'s keywords, such as `device`.
"""

from __future__ import annotations

import atexit
import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

from tvm.auto_scheduler.measure import PythonBasedMeasureCallback
from tvm.auto_scheduler.measure_record import dump_record_to_string, load_record_from_string

from tvm import auto_scheduler

from . import _adapters, _json
from ._client import Client, client_for
from ._errors import NotFound
from ._suggested import auto_scheduler as _suggested
from ._values import Policy, Rank, Record

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._client.base import Options

__all__ = ["ApplyHistoryBest", "RecordToTunedb", "apply_best", "history", "measure_suggestions", "skip_measured"]

_TUNER = "auto_scheduler"


class RecordToTunedb(PythonBasedMeasureCallback):  # type: ignore[misc]
    """A measure callback in place of `RecordToFile`. It sends the same lines, with error texts."""

    def __init__(self, address: str | Client | None = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self._client = client_for(address, _TUNER, options)

    def callback(self, policy: Any, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        for trial, result in zip(inputs, results):
            # The log's rounded line, not the exact result, so that importing the log finds the same record.
            line = str(dump_record_to_string(trial, result)).strip()
            self._client.submit_line(line, format=_TUNER, error=str(result.error_msg) if result.error_no else "")


class ApplyHistoryBest(_adapters.PinnedContext, auto_scheduler.DispatchContext):  # type: ignore[misc]
    """Stands in for `auto_scheduler.ApplyHistoryBest`. All lookups of one `with` block read the same revision."""

    _tuner = _TUNER
    # `extract_tasks` reads and sets this on whichever context is current.
    verbose = 1

    def _query_inside(self, target: Any, workload_key: str, func_name: str) -> Any:
        key = _key(workload_key)
        return self._answer(target, key, lambda record: _pair(record, workload_key, target)[0].state)

    def update(self, target: Any, workload_key: str, state: Any) -> None:
        self._override(target, _key(workload_key), state)


def apply_best(
    task: Any,
    address: str | Client | None = None,
    *,
    policy: Policy = "own",
    rank: Rank = "lowest",
    layout_rewrite_option: int | None = None,
    **options: Unpack[Options],
) -> tuple[Any, Any]:
    """Stands in for `task.apply_best(log)`: the schedule and arguments to build. Raises NotFound on a miss."""
    client = client_for(address, _TUNER, options)
    best = client.best(_key(task.workload_key), target=task.target, policy=policy, rank=rank)
    layout = task.layout_rewrite_option if layout_rewrite_option is None else layout_rewrite_option

    def schedule(record: Record) -> tuple[Any, Any]:
        trial, _ = _pair(record, task.workload_key, task.target)
        with _adapters.decoding():
            sch, arguments = task.compute_dag.apply_steps_from_state(trial.state, layout)
        return sch, arguments

    for scheduled in _adapters.usable([best.record] if best.record else [], schedule):
        return scheduled
    raise NotFound(f"no schedule for {task.workload_key}: {'the best record is unusable' if best else best.reason}")


def history(
    task: Any,
    address: str | Client | None = None,
    *,
    other_devices: bool = False,
    limit: int = 20_000,
    **options: Unpack[Options],
) -> tuple[list[Any], list[Any]]:
    """The inputs and results of stored trials of the task's operator at any shape, for `XGBModel.update`.

    They are those of the task's target on this device; with `other_devices`, of any target of its kind.
    """
    client, key = client_for(address, _TUNER, options), _key(task.workload_key)
    name = key[0] if isinstance(key, list) else key
    records, keys = _adapters.operator_history(client, name, task.target, other_devices, limit)

    def pair(record: Record) -> Any:
        key = keys[record.workload_id]
        trial, result = _pair(record, key if isinstance(key, str) else json.dumps(key), task.target)
        with _adapters.decoding():
            # Features need the compute graph, which TVM can rebuild only for a workload that is registered here.
            return auto_scheduler.measure.recover_measure_input(trial), result

    pairs = list(_adapters.usable(records, pair))
    return [trial for trial, _ in pairs], [result for _, result in pairs]


def skip_measured(
    task: Any, address: str | Client | None = None, *, retry_failed: bool = False, **options: Unpack[Options]
) -> Any:
    """A callback for `SketchPolicy(init_search_callbacks=[...])` in place of `PreloadMeasuredStates`.

    The search starts from, and does not repeat, what any worker has measured on this target and device so far.
    """
    client = client_for(address, _TUNER, options)
    records = _adapters.stored(client, **_adapters.own_setup(client, task.target, _key(task.workload_key)))

    def line(record: Record) -> str:
        trial, _ = _pair(record, task.workload_key, task.target)
        with _adapters.decoding():
            task.compute_dag.infer_bound_from_state(trial.state)
        return _line(record, task.workload_key, task.target)

    lines = _adapters.usable((record for record in records if record.status != "failed" or not retry_failed), line)
    with tempfile.NamedTemporaryFile("w", prefix="tunedb-", suffix=".json", delete=False) as log:
        log.writelines(lines)
    # TVM reads the file only when a policy is made, which may be long after this call.
    atexit.register(Path(log.name).unlink, missing_ok=True)
    return auto_scheduler.PreloadMeasuredStates(log.name)


def measure_suggestions(
    task: Any, tuning_options: Any, address: str | Client | None = None, *, top: int = 8, **options: Unpack[Options]
) -> tuple[list[Any], list[Any]]:
    """Measures and stores up to `top` schedules from other devices and shapes, and gives inputs and results.

    It uses the builder and runner of `tuning_options`. A search with `skip_measured` then starts from them.
    """
    client, key = client_for(address, _TUNER, options), task.workload_key
    trials = _suggested.trials(task, client, _key(key), top, lambda record: _pair(record, key, task.target)[0])
    results = list(tuning_options.runner.run(trials, tuning_options.builder.build(trials, 0), 0)) if trials else []
    RecordToTunedb(client).callback(None, trials, results)
    return trials, results


def _key(workload_key: str) -> Any:
    try:
        key = json.loads(workload_key)
    except ValueError:
        key = None
    return key if isinstance(key, list) and key else str(workload_key)


def _line(record: Record, workload_key: str, target: Any) -> str:
    """A log line with the caller's spelling of key and target; the stored ones may be another TVM's."""
    error_no = 0 if record.status == "timed" else record.error_no or auto_scheduler.measure.MeasureErrorNo.UNKNOWN_ERROR
    result = [[1e10] if error_no else record.costs, error_no, record.trial_time or 0, record.timestamp or 0]
    return _json.dumps({"i": [[str(workload_key), str(target)], [[], record.config]], "r": result, "v": "v0.2"}) + "\n"


def _pair(record: Record, workload_key: str, target: Any) -> tuple[Any, Any]:
    with _adapters.decoding():
        trial, result = load_record_from_string(_line(record, workload_key, target))
    return trial, result
