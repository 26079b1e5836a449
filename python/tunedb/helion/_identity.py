"""Says which workload, code, device and toolchain one of Helion's searches is for.

A workload's key is `[kernel, [argument...], {option...}]`, and a tensor is `[dtype, sizes,
strides]`. Nothing in it names the card, so that devices can be compared and can lend to each other.
"""

from __future__ import annotations

import dataclasses
import importlib.metadata
import os
import re
import sys
import types
from typing import Any

import helion
import torch
from helion.autotuner import local_cache
from helion.autotuner.effort_profile import get_effort_profile
from torch.utils._pytree import tree_leaves

from .._adapter import TunerClient, gpu_name
from ._code import digest, source_digest

# These fields of Helion's key are hashes of the search space and of how it is timed.
SEARCH_HASHES = ("config_spec_hash", "search_policy_hash")

_FULL_SEARCH = {"effort": "full"}
_DEFAULT_OPTIONS = {"backend": "triton", "best_of_k": 1, "extra_cache_key": "", "extra_results": ()}
# The keywords of `Kernel.autotune` that can make a search shorter.
_SEARCH_SIZES = ("copies", "count", "initial_population", "max_generations", "population_size")
# These settings change the generated code, or which configs may win. Helion's key has none of them.
_USUAL_SETTINGS = {
    "allow_warp_specialize": True,
    "autotune_accuracy_check": True,
    "autotune_baseline_atol": None,
    "autotune_baseline_rtol": None,
    "debug_dtype_asserts": False,
    "dot_precision": "tf32",
    "fast_math": False,
    "index_dtype": None,
    "persistent_reserved_sms": 0,
    "split_k_reduction": "accumulator",
    "triton_do_not_specialize": False,
}
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-f]+|_IdentityKey\(")


@dataclasses.dataclass(frozen=True)
class Identity:
    client: TunerClient
    """It has the device, code and toolchain."""
    key: list[Any]
    answering_keys: list[list[Any]]
    """The workloads whose winners will do: `key`, and that of a more thorough search."""
    job_client: TunerClient
    """The ranks of a job ask through this one, whose code does not depend on sizes."""
    question: list[Any]
    """What the ranks of a job agree on. It leaves out sizes that the kernel does not depend on."""


def identify(cache: Any, client: TunerClient) -> Identity | None:
    """None if an argument is known only by its address, which means nothing to another process."""
    name = cache.kernel.kernel.name
    arguments, options = _arguments_and_options(cache)
    if _MEMORY_ADDRESS.search(repr([arguments, options])):
        return None
    limits = _search_limits(cache.autotuner)
    searches = [{**options, **limits}]
    if limits != _FULL_SEARCH:
        searches.append({**options, **_FULL_SEARCH})

    sizes = {} if cache.kernel.settings.static_shapes else {"sizes_up_to": _rounded_sizes(cache)}
    keys = [[name, arguments, {**search, **sizes}] for search in searches]
    source = source_digest(cache.kernel.kernel.fn, tree_leaves(list(cache.args)))
    hashes = [getattr(cache.key, field) for field in SEARCH_HASHES]
    kernels_client = client.replace(
        device=client.device or _device(cache),
        code=client.code or digest([source, hashes]),
        toolchain=client.toolchain or _toolchain(cache),
    )
    # Helion's hash of the search space has the configs that it starts from, which follow the sizes.
    # Its structure says which configs fit. The user's code may be one word for many kernels.
    structure = cache.kernel.config_spec.structural_fingerprint_hash(
        advanced_controls_files=cache.kernel.settings.autotune_search_acf or None
    )
    question = [name, arguments, searches[0], source, structure, cache.key.search_policy_hash]
    job_client = kernels_client.replace(code=client.code)
    return Identity(kernels_client, keys[0], keys, job_client, question)


def _arguments_and_options(cache: Any) -> tuple[list[Any], dict[str, Any]]:
    options = {
        name: _plain(getattr(cache.key, name))
        for name, default in _DEFAULT_OPTIONS.items()
        if getattr(cache.key, name) != default
    }
    options.update(_unusual_settings(cache.kernel.settings))
    options.update(_search_space_limits(cache.kernel.settings))

    # After the arguments come the device's type and facts, whether the kernel is distributed, and
    # the result of the kernel's own `key` function if it has one.
    items = list(cache.key.specialization_key)
    if cache.kernel.kernel._key_fn is not None:
        options["key"] = _plain(items.pop())
    device_type = cache.kernel.env.device.type
    device_start = max(position for position, item in enumerate(items) if item == device_type)
    return _plain(items[:device_start]), options


def _unusual_settings(settings: Any) -> dict[str, Any]:
    unusual = {
        name: _plain(getattr(settings, name))
        for name, usual in _USUAL_SETTINGS.items()
        if getattr(settings, name, usual) != usual
    }
    # The interpreter's times say nothing about the card.
    if os.environ.get("TRITON_INTERPRET") == "1":
        unusual["interpreted"] = True
    return unusual


def _search_space_limits(settings: Any) -> dict[str, Any]:
    """Settings under which some configs may not be used, so that another search's will not do."""
    limits = {
        "overrides": _plain(settings.autotune_config_overrides),
        "filter": _plain(settings.autotune_config_filter),
    }
    return {name: limit for name, limit in limits.items() if limit}


def _search_limits(search: Any) -> dict[str, Any]:
    """How thorough the search is. Helion's own key leaves that out."""
    settings = search.settings
    limits = {
        "effort": settings.autotune_effort,
        "algorithm": os.environ.get("HELION_AUTOTUNER") or None,
        "budget_seconds": settings.autotune_budget_seconds,
        "max_generations": settings.autotune_max_generations,
    }
    usual = search.get_kwargs_from_profile(get_effort_profile(settings.autotune_effort), settings)
    for name in _SEARCH_SIZES:
        if name in usual and getattr(search, name, usual[name]) != usual[name]:
            limits[name] = getattr(search, name)
    return {name: limit for name, limit in limits.items() if limit is not None}


def _rounded_sizes(cache: Any) -> list[list[int]]:
    """Keeps a tiny warm-up from choosing for everyone, without a search for every length."""
    tensors = [leaf for leaf in tree_leaves(list(cache.args)) if isinstance(leaf, torch.Tensor)]
    return [[helion.next_power_of_2(int(size)) for size in tensor.shape] for tensor in tensors]


def _plain(value: Any) -> Any:
    """A part of Helion's key as JSON that is the same in every process."""
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, (tuple, list)):
        items = [_plain(item) for item in value]
        # A tensor ends in the dimensions that are marked as static. Mostly there are none.
        is_unmarked_tensor = items and isinstance(value[0], torch.dtype) and items[-1] == []
        return items[:-1] if is_unmarked_tensor else items
    if isinstance(value, (set, frozenset)):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, type):
        return value.__qualname__
    if isinstance(value, torch.dtype):
        return str(value).partition(".")[2]
    if isinstance(value, torch.device):
        # Each rank has a GPU of another number.
        return value.type
    if isinstance(value, types.BuiltinFunctionType) and value.__module__:
        return f"{value.__module__}.{value.__name__}"
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return _plain([value.__code__, cells, value.__defaults__])
    if isinstance(value, types.CodeType):
        parts = [value.co_code, value.co_names, _plain(value.co_consts)]
        return f"{value.co_name} {digest(parts)}"
    return repr(value)


def _device(cache: Any) -> str:
    """Helion calls every H100 by one name, though its PCIe and SXM cards differ."""
    device = local_cache.extract_device(cache.args)
    card = gpu_name(device.index or 0) if device.type == "cuda" else ""
    return card or str(cache.key.hardware)


def _toolchain(cache: Any) -> str:
    versions = {
        "helion": importlib.metadata.version("helion"),
        # Its distribution has several names, and other back ends run without it.
        "triton": getattr(sys.modules.get("triton"), "__version__", ""),
        "torch": torch.__version__,
        "runtime": cache.key.runtime_name,
    }
    return ", ".join(f"{name} {version}" for name, version in versions.items() if version)
