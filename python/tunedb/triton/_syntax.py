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
    """The dotted names that a function reads and does not define, such as `("tl", "load")`."""
    local_names = set()
    read = set()
    pending = [definition]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.arg):
            local_names.add(node.arg)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            local_names.add(node.id)
        elif dotted := _dotted_name(node):
            read.add(dotted)
        else:
            pending.extend(_children(node))
    return sorted(dotted for dotted in read if dotted[0] not in local_names)


def _dotted_name(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (start := _dotted_name(node.value)):
        return (*start, node.attr)
    return ()


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    return (field for field in ast.iter_fields(node) if field[0] not in _IGNORED_FIELDS)


def _children(node: ast.AST) -> Iterator[ast.AST]:
    for _, value in _fields(node):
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
