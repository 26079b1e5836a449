"""A launch's workload: the kernel's name, Triton's key, and then the real inputs.

Triton's key often leaves out the input's size. With the inputs in the workload, times of different
sizes never compete, so a tiny warm-up chooses for no other size.
"""

from __future__ import annotations

import inspect
import re
from typing import Any

from ._call import Call
from ._values import plain

# Numbers that differ between calls or processes while the work stays the same.
_CHANGING_WORDS = {"seed", "seeds", "rng", "philox", "ptr"}
# Other ranks, such as `lora_rank`, are sizes.
_RANK = re.compile(r"((local|global|world|node|my|cur|src|dst|[cdepst]p)_)?rank(_id)?")


def tritons_workload(call: Call) -> list[Any]:
    """The workload under which a cache file of this launch is imported."""
    return [call.name, *plain(call.tuning_key)]


def real_inputs(call: Call) -> dict[str, Any]:
    """By name, what Triton's key leaves out and the time may depend on."""
    parameters = inspect.signature(call.tuner.base_fn).parameters
    constexprs = {name for name, it in parameters.items() if "constexpr" in str(it.annotation)}
    inputs = {}
    for name, value in sorted(call.arguments.items()):
        is_grid_function = name == "grid" and callable(value)
        if name in call.tuner.keys or name == "warmup" or is_grid_function:
            continue
        is_integer = isinstance(value, int) and not isinstance(value, bool)
        if name in constexprs:
            inputs[name] = plain(value)
        elif not isinstance(value, float) and not (is_integer and _keeps_changing(name)):
            inputs[name] = plain(_without_floats(value))
    return inputs


def _keeps_changing(name: str) -> bool:
    words = re.findall("[a-z]+", name.lower())
    return not _CHANGING_WORDS.isdisjoint(words) or bool(_RANK.fullmatch(name.lower()))


def _without_floats(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_without_floats(item) for item in value]
    return "float" if isinstance(value, float) else value
