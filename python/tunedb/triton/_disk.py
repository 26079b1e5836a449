"""Triton's own cache of timings. Triton's `check_disk_cache` does all reading and writing."""

from __future__ import annotations

import base64
import copy
import hashlib
from typing import Any, Callable

from triton.compiler import compiler
from triton.runtime import cache

from . import _machine
from ._call import Call, Timings, as_timing, by_text

DiskCheck = Callable[[Any, Any, Any, Callable[[], None]], bool]
"""Triton's method. It takes a tuner, a key, the configs, and what to call after a miss."""


class _NotOnDisk(Exception):
    pass


def tritons_hash(call: Call) -> str:
    """The folder in which Triton would keep this launch's timings, or "" if it keeps none.

    Triton has no function that gives it, so this repeats a part of `check_disk_cache`.
    """
    if not _can_be_kept(call):
        return ""
    # The function moved in Triton 3.5.
    triton_key = getattr(cache, "triton_key", None) or compiler.triton_key
    parts = [
        triton_key(),
        _machine.backend_hash(),
        call.kernel.cache_key,
        _machine.compiler_variables(),
        call.tuning_key,
        *call.pruned_configs,
    ]
    digest = hashlib.sha256("-".join(map(str, parts)).encode()).digest()
    return base64.b32encode(digest).decode().rstrip("=")


def read(call: Call, disk_check: DiskCheck) -> Timings:
    """The timings on disk, of the caller's configs only."""

    def give_up() -> None:
        raise _NotOnDisk

    if not _can_be_kept(call):
        return {}
    tuner = _spare_tuner(call, {})
    try:
        disk_check(tuner, call.tuning_key, call.pruned_configs, give_up)
    except _NotOnDisk:
        return {}
    timings = {}
    for config, result in tuner.configs_timings.items():
        (text,) = by_text([config], [])
        if text in call.configs:
            timings[text] = as_timing(result)
    return timings


def write(call: Call, disk_check: DiskCheck, timings: Timings) -> None:
    """Writes Triton's file if there is none. Triton trusts it, so it must have every config."""
    if _can_be_kept(call) and timings.keys() == call.configs.keys():
        disk_check(_spare_tuner(call, timings), call.tuning_key, call.pruned_configs, lambda: None)


def _spare_tuner(call: Call, timings: Timings) -> Any:
    """A copy, since Triton puts a file's winner straight into the tuner's `cache`."""
    tuner = copy.copy(call.tuner)
    tuner.cache = {}
    tuner.configs_timings = call.by_config(timings)
    return tuner


def _can_be_kept(call: Call) -> bool:
    has_hooks = any(config.pre_hook for config in call.pruned_configs)
    return bool(call.tuning_key) and not has_hooks and not _machine.is_interpreted(call)
