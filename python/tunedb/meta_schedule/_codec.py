"""MetaSchedule's objects to and from the lines of its database files."""

from __future__ import annotations

import functools
import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import tvm
import tvm_ffi
from tvm.s_tir import meta_schedule as ms

from . import _record_lines

TUNER = "meta_schedule"
EQUALITIES = ("structural", "ignore-tensor", "anchor-block")

# `TuningRecord.as_json` raises on the index map of any layout rewrite.
_record_as_json = tvm.get_global_func("s_tir.meta_schedule.TuningRecordAsJSON")
_trace_as_json = tvm.get_global_func("s_tir.schedule.TraceAsJSON")
# TVM's reader knows no \u escapes.
dumps = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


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
            ms.database.JSONDatabase(work_dir=folder, module_equality=equality).commit_workload(
                workload.mod
            )
            key = json.loads(Path(folder, "database_workload.json").read_text())[0]
    return Module(key, dumps([key, encoded]))


@functools.lru_cache(maxsize=None)
def variant(equality: str) -> str:
    """Modules load only in the TVM version that saved them, so the version is part of it."""
    return f"{tvm_version()}/{equality}"


def tvm_version() -> str:
    """The version that this TVM writes into a saved module."""
    saved = json.loads(tvm.ir.save_json(tvm.IRModule()))
    return str(saved["metadata"]["tvm_version"])


def target_options(target: Any) -> dict[str, Any]:
    options: dict[str, Any] = _to_json(target.export())
    return dict(sorted(options.items()))


def trace_config(trace: Any) -> Any:
    """A trace as the server holds it."""
    line = _record_lines.line(trace, run_secs=None, target=None, args_info=None)
    if line is None:
        remove_postproc = False
        return _to_json(_trace_as_json(trace, remove_postproc))
    _, fields = json.loads(line)
    return fields[0]


def record_line(record: Any, default_target: Any) -> str:
    """`[workload index, [trace, run_secs, target, args_info]]`, with the index always 0."""
    target = default_target if record.target is None else record.target
    line = _record_lines.line(record.trace, record.run_secs, target, record.args_info)
    if line is None:
        trace, run_secs, _, arguments = _to_json(_record_as_json(record))
        line = dumps([0, [trace, run_secs, target_options(target), arguments]])
    return line


def read_workload(line: str) -> Any:
    """The workload with its hash computed anew, since `from_json` believes the one in the line."""
    as_written = ms.database.Workload.from_json(json.loads(line))
    return ms.database.Workload(as_written.mod)


def read_record(line: str, workload: Any) -> Any:
    """Replays the trace, and raises if it does not fit the module."""
    # Like TVM's own reader, this ignores what follows the record in its line.
    record, _ = json.JSONDecoder().raw_decode(line.lstrip())
    _, fields = record
    return ms.database.TuningRecord.from_json(fields, workload)


def _to_json(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (tvm_ffi.Array, list, tuple)):
        return [_to_json(item) for item in value]
    if isinstance(value, (tvm_ffi.Map, dict)):
        return {str(name): _to_json(item) for name, item in value.items()}
    if isinstance(value, (tvm.tirx.IntImm, tvm.tirx.FloatImm)):
        return value.value
    return tvm.ir.save_json(value)
