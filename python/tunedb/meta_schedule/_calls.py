"""Counts how often a network calls each kernel, for a suite that is being recorded.

TVM asks a database about each kernel once, and never shows it the network. So the pass that asks is
wrapped. While no suite is recorded, TVM's own pass is handed out unchanged.
"""

from __future__ import annotations

import collections
import contextvars
import functools
from typing import Any, Callable

import tvm
from tvm import relax
from tvm.relax.transform import _ffi_api


class _Compile:
    """One run of the pass over one module."""

    def __init__(self, module: Any) -> None:
        self._calls_by_name = calls_by_name(module)
        self._names_by_key: dict[str, set[str]] = collections.defaultdict(set)

    def calls(self, key: str, name: str) -> int:
        """Functions of several names may be one workload, whose count then grows with each."""
        names = self._names_by_key[key]
        names.add(name)
        return sum(self._calls_by_name[known] for known in names)


_current: contextvars.ContextVar[_Compile | None] = contextvars.ContextVar("compile", default=None)
_tvms_own_pass = _ffi_api.MetaScheduleApplyDatabase


def calls_of(key: str, function_name: str | None) -> int:
    """How often the module that is being compiled calls a workload. It is 1 if that is unknown."""
    current = _current.get()
    if current is None or function_name is None:
        return 1
    return max(current.calls(key, str(function_name)), 1)


def wrap_pass(is_recording: Callable[[], bool]) -> None:
    """Makes the passes that are created from now on count calls, whenever `is_recording` holds."""
    if _ffi_api.MetaScheduleApplyDatabase is not _tvms_own_pass:
        return

    def make_pass(*arguments: Any) -> Any:
        apply_database = _tvms_own_pass(*arguments)
        return _counting(apply_database) if is_recording() else apply_database

    _ffi_api.MetaScheduleApplyDatabase = make_pass


def _counting(apply_database: Any) -> Any:
    def run(module: Any, _context: Any) -> Any:
        token = _current.set(_Compile(module))
        try:
            return apply_database(module)
        finally:
            _current.reset(token)

    info = apply_database.info
    return tvm.transform.module_pass(run, opt_level=info.opt_level, name=info.name)


def calls_by_name(module: Any) -> collections.Counter[str]:
    """How often each function is called when every entry point of the module runs once.

    Both branches of a condition count, and a recursive call does not.
    """
    callees = {
        variable.name_hint: _callees(function)
        for variable, function in module.functions.items()
        if isinstance(function, relax.Function)
    }
    being_counted: set[str] = set()

    @functools.lru_cache(maxsize=None)
    def reached_from(name: str) -> collections.Counter[str]:
        being_counted.add(name)
        calls: collections.Counter[str] = collections.Counter()
        for callee in callees.get(name, []):
            if callee not in being_counted:
                calls[callee] += 1
                calls.update(reached_from(callee))
        being_counted.remove(name)
        return calls

    called = {callee for name in callees for callee in callees[name] if callee != name}
    entry_points = [name for name in callees if name not in called]
    return sum(map(reached_from, entry_points), collections.Counter())


def _callees(function: Any) -> list[str]:
    """The name of the module's function in each call that a Relax function makes."""
    names = []

    def visit(expression: Any) -> None:
        if not isinstance(expression, relax.Call):
            return
        # `call_tir` and its kin take the kernel as their first argument.
        for callee in [expression.op, *expression.args[:1]]:
            if isinstance(callee, tvm.ir.GlobalVar):
                names.append(callee.name_hint)

    relax.analysis.post_order_visit(function, visit)
    return names
