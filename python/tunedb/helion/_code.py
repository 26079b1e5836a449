"""Digests a kernel's source, so that a comment keeps its winners and an edit does not."""

from __future__ import annotations

import ast
import hashlib
import inspect
import sys
import textwrap
import types
from typing import Any, Iterable, Iterator

# The toolchain stands for the first three, and Python's own functions do not change a kernel.
_LIBRARIES = {"helion", "torch", "triton", *getattr(sys, "stdlib_module_names", ())}


def source_digest(kernel: types.FunctionType, arguments: Iterable[Any]) -> str:
    """Covers the kernel, and the functions that it or its arguments name, at any depth."""
    waiting = [kernel, *(each for each in arguments if isinstance(each, types.FunctionType))]
    called: set[types.FunctionType] = set()
    while waiting:
        found = set(_functions_named_by(waiting.pop())) - called
        called |= found
        waiting += found
    return digest([_source(kernel), sorted(digest(_source(each)) for each in called)])


def digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _functions_named_by(function: types.FunctionType) -> Iterator[types.FunctionType]:
    """Those among its globals, also as `module.function`."""
    names = set(_names(function.__code__))
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if isinstance(value, types.ModuleType):
                is_new = all(vars(value) is not other for other in scopes)
                if is_new and not _is_library(value.__name__):
                    scopes.append(vars(value))
            elif (named := _users_function(value)) is not None:
                yield named


def _users_function(value: Any) -> types.FunctionType | None:
    # A kernel of Triton or of Helion holds its function.
    if type(value).__module__.startswith(("triton.", "helion.")):
        value = getattr(value, "fn", None)
    if isinstance(value, types.FunctionType) and not _is_library(value.__module__):
        unwrapped = inspect.unwrap(value)
        return unwrapped if isinstance(unwrapped, types.FunctionType) else value
    return None


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _source(function: types.FunctionType) -> Any:
    try:
        return _syntax(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):
        # It has no file, or is a lambda in the middle of a statement.
        return function.__qualname__


def _syntax(node: Any) -> Any:
    """A syntax tree without its empty fields, of which newer Pythons have more."""
    if isinstance(node, list):
        return [_syntax(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return [type(node).__name__, [(name, _syntax(value)) for name, value in fields]]
