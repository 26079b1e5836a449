"""Names the device that a launch runs on, and the toolchain that compiles it."""

from __future__ import annotations

import functools
import hashlib
import re
from pathlib import Path
from typing import Any

import triton
from triton._C import libtriton
from triton.compiler.compiler import make_backend
from triton.runtime.jit import JITFunction

from .. import local_device
from .._adapter import gpu_name
from ._call import Call
from ._values import is_tensor_descriptor

# Settings that change the binary, beside those that Triton lists as such.
_KNOBS = (
    ("runtime", "debug"),
    ("compilation", "instrumentation_mode"),
    ("compilation", "override"),
    ("nvidia", "ptxas_options"),
)
_LONGEST_SETTINGS = 200


def is_interpreted(call: Call) -> bool:
    return not isinstance(call.kernel, JITFunction)


def device_name(call: Call) -> str:
    """The name of the arguments' device, or "" if it has none."""
    if is_interpreted(call):
        return local_device()
    for value in call.arguments.values():
        tensor = value.base if is_tensor_descriptor(value) else value
        index = getattr(getattr(tensor, "device", None), "index", None)
        if isinstance(index, int):
            return gpu_name(index)
    return gpu_name(triton.runtime.driver.active.get_current_device())


def architecture() -> str:
    """Such as `cuda 90` or `hip gfx942`."""
    target = triton.runtime.driver.active.get_current_target()
    return f"{target.backend} {target.arch}"


def toolchain(call: Call) -> str:
    """Such as `triton 3.6.0 cuda 90 ptxas 12.8.93`, and then any settings."""
    if is_interpreted(call):
        return f"triton {_version()} interpreter"
    backend = backend_hash()
    ptxas = re.search(r"release .*, V([\d.]+)", backend)
    assembler = f"ptxas {ptxas[1]}" if ptxas else _digest(backend)
    return f"triton {_version()} {architecture()} {assembler} {_settings()}".strip()


def backend_hash() -> str:
    return str(make_backend(triton.runtime.driver.active.get_current_target()).hash())


def compiler_variables() -> list[tuple[str, str]]:
    """The environment variables that are set, of those that Triton compiles anew for."""
    return sorted(libtriton.get_cache_invalidating_env_vars().items())


@functools.lru_cache(maxsize=None)
def _version() -> str:
    """A build from source has its commit only in the name of its package, as in `3.6.0+git1a2b`."""
    version: str = triton.__version__
    for folder in Path(triton.__file__).parents[1].glob(f"*triton*-{version}+*.dist-info"):
        return folder.stem.partition("-")[2]
    return version


def _settings() -> str:
    settings: list[tuple[str, Any]] = list(compiler_variables())
    for group, name in _KNOBS:
        if value := getattr(getattr(triton.knobs, group), name, None):
            settings.append((name, value))
    text = " ".join(f"{name}={value}" for name, value in settings)
    return text if len(text) <= _LONGEST_SETTINGS else f"settings={_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
