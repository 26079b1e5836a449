"""A hash of all that decides how Kernel Tuner compiles and launches a config.

It counts what files hold and not where they are, so a kernel has one hash in every folder. Users'
stored results are found by this hash: a change here makes all of them measure again.
"""

from __future__ import annotations

import hashlib
import inspect
import math
from typing import Any, Callable

from kernel_tuner import core, util

from .._adapter import dumps
from ._includes import Includes, split_options

# The arguments of `tune_kernel` that count, beside the source and the compiler's options.
_SETTINGS = (
    "compiler",
    "defines",
    "block_size_names",
    "grid_div_x",
    "grid_div_y",
    "grid_div_z",
    "smem_args",
)
# A function is called for at most this many configs, since a space may have millions.
_MOST_CONFIGS = 4096
_HEX_DIGITS = 16


def code_hash(arguments: dict[str, Any], searchspace: Any) -> str:
    """The code of the kernel that these arguments of `tune_kernel` describe."""
    kernel = core.KernelSource(
        arguments["kernel_name"], arguments["kernel_source"], arguments.get("lang")
    )
    options = split_options(arguments.get("compiler_options") or ())
    settings = {name: arguments[name] for name in _SETTINGS if arguments.get(name) is not None}
    includes = Includes(options.folders)
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        digest.update(dumps(value).encode())

    add([kernel.lang, options.others, [includes.digest_of(name) for name in options.forced]])
    functions = _functions_in([kernel.kernel_sources, settings])
    # A function may read anything, such as a template, so what counts is what it gives.
    for config in _sample(searchspace) if functions else [{}]:
        sources = _sources(kernel, config)
        add([includes.resolved(source) for source in sources])
        add(_evaluated(settings, config))
    if functions and searchspace.size > _MOST_CONFIGS:
        # An edit may change only configs that the sample lacks.
        add([_own_text(function) for function in functions])
    return digest.hexdigest()[:_HEX_DIGITS]


def _sources(kernel: Any, config: dict[str, Any]) -> list[str]:
    """The text of each source. The first names the others by paths, which must not count."""
    first, *others = kernel.kernel_sources
    text = _evaluated(first, config) if callable(first) else util.get_kernel_string(first)
    for number, name in enumerate(others):
        text = text.replace(str(name), f"source {number}")
    return [text, *map(util.get_kernel_string, others)]


def _sample(searchspace: Any) -> list[dict[str, Any]]:
    """Configs from all over the space, whatever the order of the parameters and their values."""
    names = list(searchspace.tune_params)
    columns = sorted(range(len(names)), key=names.__getitem__)
    points = sorted(searchspace.list, key=lambda point: [str(point[index]) for index in columns])
    step = max(math.ceil(len(points) / _MOST_CONFIGS), 1)
    return [dict(zip(names, point)) for point in points[::step]]


def _evaluated(value: Any, config: dict[str, Any]) -> Any:
    """The value as JSON, with each function replaced by what it gives for the config."""
    if callable(value):
        try:
            return str(value(dict(config)))
        except Exception as error:
            # The search may never come to this config. If it does, Kernel Tuner raises the error.
            return type(error).__name__
    if isinstance(value, dict):
        return {str(name): _evaluated(item, config) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_evaluated(item, config) for item in value]
    return str(value)


def _functions_in(value: Any) -> list[Callable[..., Any]]:
    if callable(value):
        return [value]
    if isinstance(value, dict):
        return _functions_in(list(value.values()))
    if isinstance(value, (list, tuple)):
        return [function for item in value for function in _functions_in(item)]
    return []


def _own_text(function: Callable[..., Any]) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""
