"""Turns what a kernel may be given into JSON values that are the same in every process."""

from __future__ import annotations

import enum
import inspect
import json
import math
from typing import Any

import triton.language as tl


def plain(value: Any) -> Any:
    """A JSON value stays as it is, so a key or a config equals that in Triton's cache file."""
    if isinstance(value, tl.constexpr):
        return plain(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        # JSON has no such number. An import, too, turns it into a string such as "Infinity".
        return json.dumps(value)
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, (set, frozenset)):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, enum.Enum):
        return value.name
    if hasattr(value, "data_ptr"):
        return [int(size) for size in getattr(value, "shape", ())]
    if is_tensor_descriptor(value):
        # Its block shape is left out, since each config's `pre_hook` sets that.
        dtype = str(value.base.dtype)
        return {"shape": plain(value.shape), "strides": plain(value.strides), "dtype": dtype}
    if hasattr(value, "tolist"):
        return value.tolist()
    if is_jit_function(value) or inspect.isroutine(value) or inspect.isclass(value):
        return name_of(value)
    if " at 0x" in str(value):
        # The default text has the object's address in it.
        return {name_of(value): plain(getattr(value, "__dict__", {}))}
    return str(value)


def name_of(value: Any) -> str:
    """The name of a function or a class, or else that of the value's class."""
    function = value.fn if is_jit_function(value) else value
    return str(getattr(function, "__name__", type(function).__name__))


def is_jit_function(value: Any) -> bool:
    """True for what `triton.jit` and its like make, also in the interpreter."""
    return is_tritons(value) and inspect.isfunction(getattr(value, "fn", None))


def is_tritons(value: Any) -> bool:
    """Whether the value's class, or a base of it, is Triton's."""
    return any(base.__module__.startswith("triton.") for base in type(value).__mro__)


def is_tensor_descriptor(value: Any) -> bool:
    return all(hasattr(value, name) for name in ("base", "shape", "strides", "block_shape"))
