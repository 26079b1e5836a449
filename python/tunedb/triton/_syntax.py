"""Reads a function's syntax tree, in a form that is the same on every Python version."""

from __future__ import annotations

import ast
import functools
import inspect
import textwrap
from types import FunctionType
from typing import Any, Iterator

# Decorators are not part of what runs, and the other fields only say how it was spelt.
_IGNORED_FIELDS = {"decorator_list", "ctx", "type_comment"}
# These fields run before the others of their node, though they may be written after them.
_RUN_ORDER = {"generators": -2, "iter": -1, "value": -1}
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def parse_definition(source: str) -> ast.AST:
    """The tree of a text that holds one function."""
    return _parse(textwrap.dedent(source)).body[0]


def definitions_of(function: FunctionType) -> list[ast.AST]:
    """The function's tree, or none if its file cannot be read.

    A lambda is known only by its line, so it comes with any others that start there.
    """
    code = function.__code__
    try:
        lines, _ = inspect.findsource(code)
    except OSError:
        return []
    return _definitions("".join(lines)).get((code.co_name, code.co_firstlineno), [])


def canonical(node: Any) -> Any:
    """A tree as JSON, without its positions, docstrings and decorators."""
    if isinstance(node, list):
        return [canonical(item) for item in node if not _says_nothing(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Some versions of Python put empty strings between the parts of an f-string.
        parts = [part for part in node.values if getattr(part, "value", None) != ""]
        return ["JoinedStr", canonical(parts)]
    if not isinstance(node, ast.AST):
        return node
    # A field that a later Python adds is empty in code that an earlier one can run.
    fields = {name: canonical(value) for name, value in _fields(node) if value not in (None, [])}
    return [type(node).__name__, fields]


def outside_names(definition: ast.AST) -> list[tuple[str, ...]]:
    """The dotted names that a function reads before it defines them, such as `("tl", "load")`.

    Unlike Python, Triton lets a function read a global and then assign to its name.
    """
    return sorted(set(_reads(definition, _assigned_globals(definition))))


def _assigned_globals(definition: ast.AST) -> set[str]:
    """These hold what the function has worked out so far, and so are no part of its code."""
    nodes = list(ast.walk(definition))
    declared = {
        name for it in nodes if isinstance(it, (ast.Global, ast.Nonlocal)) for name in it.names
    }
    return declared & {
        it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)
    }


def _reads(node: ast.AST, defined: set[str]) -> Iterator[tuple[str, ...]]:
    """Walks in the order in which the code runs, and adds to `defined` on the way."""
    if isinstance(node, _SCOPES):
        defined = set(defined)
    if isinstance(node, ast.AugAssign):
        yield from _reads_of(node.target, defined)
    if isinstance(node, ast.arg):
        defined.add(node.arg)
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        defined.add(node.id)
    elif _dotted_name(node):
        yield from _reads_of(node, defined)
    else:
        for child in _children(node):
            yield from _reads(child, defined)


def _reads_of(node: ast.AST, defined: set[str]) -> list[tuple[str, ...]]:
    dotted = _dotted_name(node)
    return [dotted] if dotted and dotted[0] not in defined else []


def _dotted_name(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (start := _dotted_name(node.value)):
        return (*start, node.attr)
    return ()


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    return (field for field in ast.iter_fields(node) if field[0] not in _IGNORED_FIELDS)


def _children(node: ast.AST) -> Iterator[ast.AST]:
    for _, value in sorted(_fields(node), key=lambda field: _RUN_ORDER.get(field[0], 0)):
        items = value if isinstance(value, list) else [value]
        yield from (item for item in items if isinstance(item, ast.AST))


def _says_nothing(node: Any) -> bool:
    """True for a docstring, or any other constant that stands as a statement."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@functools.lru_cache(maxsize=256)
def _parse(source: str) -> ast.Module:
    return ast.parse(source)


@functools.lru_cache(maxsize=16)
def _definitions(file_text: str) -> dict[tuple[str, int], list[ast.AST]]:
    """A file's functions, by the name and the first line that their code objects have."""
    found: dict[tuple[str, int], list[ast.AST]] = {}
    for node in ast.walk(ast.parse(file_text)):
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            first_line = (node.decorator_list[0] if node.decorator_list else node).lineno
            found[node.name, first_line] = [node]
    return found
