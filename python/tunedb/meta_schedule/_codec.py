"""MetaSchedule's objects to and from the lines of its database files."""

from __future__ import annotations

import functools
import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import tvm_ffi
from tvm.s_tir import meta_schedule as ms

import tvm

from . import _scribe

TUNER = "meta_schedule"
EQUALITIES = ("structural", "ignore-tensor", "anchor-block")

# `TuningRecord.as_json` raises on the index map of any layout rewrite.
_record_as_json = tvm.get_global_func("s_tir.meta_schedule.TuningRecordAsJSON")
_trace_as_json = tvm.get_global_func("s_tir.schedule.TraceAsJSON")
# TVM's reader knows no \u escapes.
_dumps = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


class Module(NamedTuple):
    """A workload's key on the server, and its line in a workload file."""

    key: str
    line: str


@functools.lru_cache(maxsize=64)
def module(workload: Any, equality: str) -> Module:
    key, encoded = workload.as_json()
    if equality != "structural":
        # Only a database can hash in the other modes.
        with tempfile.TemporaryDirectory() as folder:
            ms.database.JSONDatabase(work_dir=folder, module_equality=equality).commit_workload(workload.mod)
            key = json.loads(Path(folder, "database_workload.json").read_text())[0]
    return Module(key, _dumps([key, encoded]))


@functools.lru_cache(maxsize=None)
def variant(equality: str) -> str:
    """Modules load only in the TVM version that saved them, so the server keeps the versions apart."""
    return f"{json.loads(tvm.ir.save_json(tvm.IRModule()))['metadata']['tvm_version']}/{equality}"


def target_options(target: Any) -> dict[str, Any]:
    options: dict[str, Any] = _plain(target.export())
    return dict(sorted(options.items()))


def trace_config(trace: Any) -> Any:
    """A trace as the server holds it."""
    line = _scribe.line(trace, None, None, None)
    return json.loads(line)[1][0] if line else _plain(_trace_as_json(trace, False))


def record_line(record: Any, default_target: Any) -> str:
    target = default_target if record.target is None else record.target
    line = _scribe.line(record.trace, record.run_secs, target, record.args_info)
    if line is None:
        trace, run_secs, _, arguments = _plain(_record_as_json(record))
        line = _dumps([0, [trace, run_secs, target_options(target), arguments]])
    return line


def read_workload(line: str) -> Any:
    """With its hash computed anew: `from_json` believes the one in the line."""
    return ms.database.Workload(ms.database.Workload.from_json(json.loads(line)).mod)


def read_record(line: str, workload: Any) -> Any:
    """Replays the trace, and raises if it does not fit the module."""
    (_, fields), _ = json.JSONDecoder().raw_decode(line.lstrip())
    return ms.database.TuningRecord.from_json(fields, workload)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (tvm_ffi.Array, list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, (tvm_ffi.Map, dict)):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, (tvm.tirx.IntImm, tvm.tirx.FloatImm)):
        return value.value
    return tvm.ir.save_json(value)
