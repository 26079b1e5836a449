"""A kernel's code: a hash of its syntax tree and of all that it calls and reads.

Triton's own hash has comments and line numbers in it. This one changes only with an edit that may
change what runs.
"""

from __future__ import annotations

import argparse
import ast
import enum
import functools
import hashlib
import inspect
import json
import numbers
import os
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any, Iterator, Mapping

import triton.language as tl
from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import KernelInterface

from . import _syntax
from ._call import Call
from ._values import is_jit_function, is_tritons, name_of, plain

# Their plain functions, and Python's own, count by name.
_LIBRARIES = {"numpy", "torch", "triton"}
# The options of `triton.jit` that change the binary.
_JIT_OPTIONS = ("debug", "do_not_specialize", "do_not_specialize_on_alignment", "noinline")
_CONSTANTS = (tl.constexpr, tl.dtype, int, float, str, tuple, list, dict, enum.Enum)


def code_of(call: Call) -> str:
    """The hash for a launch, which may pass further functions as arguments or in its configs."""
    walk = _Walk()
    kernel = walk.describe(call.tuner.fn)
    arguments = {
        name: [walk.describe(function) for function in functions]
        for name, value in sorted(call.arguments.items())
        if (functions := list(_jit_functions_in(value)))
    }
    in_configs = {
        _digest(_Walk().describe(function))
        for config in call.tuner.configs
        for function in _jit_functions_in(list(config.kwargs.values()))
    }
    overrides = {_file_digest(it.ir_override) for it in call.tuner.configs if it.ir_override}
    return _digest([kernel, arguments, sorted(in_configs | overrides)])


class _Walk:
    """Describes values as JSON. One that it has met before is given by its number."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        # An id is unique only while its object lives.
        self._met: list[Any] = []

    def describe(self, value: Any) -> Any:
        if isinstance(value, tl.constexpr):
            return ["constexpr", self.describe(value.value)]
        if isinstance(value, enum.Enum):
            return [value.name, self.describe(value.value)]
        if value is None or isinstance(value, (bool, int, float, str, bytes)):
            return ascii(value)
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, (set, frozenset)):
            return sorted(_digest(_Walk().describe(item)) for item in value)
        if inspect.ismodule(value):
            return value.__name__
        if id(value) in self._numbers:
            return self._numbers[id(value)]
        self._numbers[id(value)] = len(self._met)
        self._met.append(value)
        return self._object(value)

    def _object(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.describe(item) for item in value]
        if isinstance(value, dict):
            return [self.describe(item) for item in value.items()]
        if isinstance(value, Heuristics):
            return ["heuristics", self.describe(value.values), self.describe(value.fn)]
        if isinstance(value, functools.partial):
            return self.describe((value.func, value.args, value.keywords))
        if inspect.ismethod(value):
            return self.describe((value.__func__, value.__self__))
        if is_jit_function(value):
            return self._jit_function(value)
        if isinstance(value, KernelInterface) and hasattr(value, "fn"):
            # Its other members are caches, which depend on what was launched before.
            return [self.describe(type(value)), self.describe(value.fn)]
        if inspect.isclass(value):
            return self._class(value)
        if inspect.isroutine(value) or hasattr(value, "__wrapped__"):
            return self._plain_function(inspect.unwrap(value))
        if not _is_library(type(value).__module__):
            return [self.describe(type(value)), self.describe(_fields_of(value))]
        if isinstance(value, (SimpleNamespace, argparse.Namespace)):
            return self.describe(vars(value))
        if isinstance(value, Mapping) and value is not os.environ:
            return self.describe(dict(value))
        # Of a library's other objects, only types, layouts and numbers are constants.
        is_number = isinstance(value, (numbers.Number, range)) or _is_array(value)
        is_constant = is_number or is_tritons(value) or type(value).__name__ == "dtype"
        return plain(value) if is_constant else name_of(value)

    def _jit_function(self, jitted: Any) -> Any:
        function = jitted.fn
        if not _is_followed(jitted):
            return _full_name(function)
        if hasattr(jitted, "src"):
            # Generators of kernels change this text after the function is defined.
            definitions = [_syntax.parse_definition(jitted.src)]
            options = vars(jitted)
        else:
            definitions = _syntax.definitions_of(function)
            options = jitted.rewriter.kwargs if hasattr(jitted, "rewriter") else {}
        chosen = {name: plain(options[name]) for name in _JIT_OPTIONS if options.get(name)}
        return [chosen, self._function(function, definitions)]

    def _plain_function(self, function: Any) -> Any:
        if not inspect.isfunction(function) or _is_library(function.__module__):
            return _full_name(function)
        return self._function(function, _syntax.definitions_of(function))

    def _function(self, function: FunctionType, definitions: list[ast.AST]) -> Any:
        if definitions:
            body = _syntax.canonical(definitions)
            names = [name for tree in definitions for name in _syntax.outside_names(tree)]
        else:
            # With no source there is only the bytecode, which holds for one version of Python.
            codes = list(_code_objects(function.__code__))
            body = [self._bytecode(code) for code in codes]
            names = [(name,) for code in codes for name in (*code.co_names, *code.co_freevars)]

        scope = {**function.__globals__, **_closure(function)}
        outside = {
            ".".join(dotted): self._member(scope[dotted[0]], dotted[1:])
            for dotted in names
            if dotted[0] in scope
        }
        defaults = function.__defaults__
        if function.__kwdefaults__:
            defaults = (defaults, function.__kwdefaults__)
        return [body, outside, self.describe(defaults)]

    def _bytecode(self, code: CodeType) -> Any:
        constants = tuple(item for item in code.co_consts if not isinstance(item, CodeType))
        return [code.co_code.hex(), code.co_names, self.describe(constants)]

    def _member(self, value: Any, attributes: tuple[str, ...]) -> Any:
        """Describes what a dotted name leads to.

        Only that counts. The other fields of an object of settings may have a rank or a path.
        """
        library_name = ""
        for position, attribute in enumerate(attributes):
            if not library_name and inspect.ismodule(value) and _is_library(value.__name__):
                library_name = ".".join([value.__name__, *attributes[position:]])
            is_namespace = inspect.ismodule(value) or inspect.isclass(value)
            if not (hasattr(value, attribute) if is_namespace else _has_field(value, attribute)):
                break
            value = getattr(value, attribute)
        return library_name if library_name and not _is_followed(value) else self.describe(value)

    def _class(self, cls: type) -> Any:
        """A class counts by the members that a kernel or a heuristic can use."""
        if _is_library(cls.__module__):
            return _full_name(cls)
        members = {}
        for base in cls.__mro__:
            for name, member in sorted(vars(base).items()):
                member = _function_in(member)
                is_named_by_user = not name.startswith("_") or name == "_fields"
                is_constant = isinstance(member, _CONSTANTS) and is_named_by_user
                is_usable = is_constant or is_jit_function(member) or _is_users_function(member)
                if is_usable and name not in members:
                    members[name] = self.describe(member)
        return [cls.__name__, members]


def _fields_of(value: Any) -> dict[str, Any]:
    """An object's own attributes, also those in slots."""
    fields = dict(getattr(value, "__dict__", {}))
    for base in type(value).__mro__:
        for name, member in vars(base).items():
            if isinstance(member, MemberDescriptorType) and hasattr(value, name):
                fields[name] = getattr(value, name)
    return fields


def _has_field(value: Any, name: str) -> bool:
    """False for a method or a property, which may read any part of the object."""
    if isinstance(value, tuple):
        return name in getattr(value, "_fields", ())
    is_namespace = isinstance(value, (SimpleNamespace, argparse.Namespace))
    is_users = not _is_library(type(value).__module__) and not isinstance(value, enum.Enum)
    return (is_namespace or is_users) and name in _fields_of(value)


def _function_in(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    return member.__func__ if isinstance(member, (staticmethod, classmethod)) else member


def _is_users_function(member: Any) -> bool:
    """False for the methods that `dataclass` and its like make, which differ between Pythons."""
    if not inspect.isfunction(member):
        return False
    function = inspect.unwrap(member)
    module = getattr(function, "__globals__", {}).get("__name__")
    return not _is_library(module) and bool(_syntax.definitions_of(function))


def _is_array(value: Any) -> bool:
    """True for NumPy's arrays and scalars. A tensor's values may be on a GPU, and may change."""
    return type(value).__module__ == "numpy" and hasattr(value, "tolist")


def _jit_functions_in(value: Any) -> Iterator[Any]:
    if isinstance(value, tl.constexpr):
        yield from _jit_functions_in(value.value)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _jit_functions_in(item)
    elif is_jit_function(value):
        yield value


def _is_followed(value: Any) -> bool:
    """True for any jit function but Triton's own, whose version is in the toolchain."""
    return is_jit_function(value) and not str(value.fn.__module__).startswith("triton.")


def _closure(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            variables[name] = cell.cell_contents
        except ValueError:
            # The enclosing function never assigned it, so only a dead branch can name it.
            continue
    return variables


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if package in _LIBRARIES or package in sys.builtin_module_names:
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return path.startswith(_python_folder()) and "-packages" not in path


@functools.lru_cache(maxsize=None)
def _python_folder() -> str:
    return sysconfig.get_path("stdlib")


def _full_name(value: Any) -> str:
    return f"{getattr(value, '__module__', '')}.{name_of(value)}"


def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:32]
