"""Describes a matrix product, convolution or attention, and Inductor's choices for it, as JSON."""

from __future__ import annotations

import ast
import contextlib
import math
import re
from typing import Any

import torch

from . import _identity
from ._evidence import CODE_FIELD, Config


def workload_key(name: str, inputs_key: str, hint: int | None, choices: list[Any]) -> list[Any]:
    """`inputs_key` is Inductor's: a list of operands, and in later versions how they are timed."""
    operands, _, policy = inputs_key.partition("]")
    device = device_of(choices)
    details = {
        "operands": [_operand(*fields) for fields in ast.literal_eval(operands + "]")],
        "precision": _precision(name, device),
        **_identity.conditions(device),
    }
    if hint is not None:
        details["hint"] = hint
    if policy:
        details["timing"] = policy.lstrip(":")
    elif getattr(choices[0], "_benchmark_with_cudagraphs", False):
        details["timing"] = "cudagraphs"
    return [name, details]


def device_of(choices: list[Any]) -> torch.device:
    return next(choice.layout.device for choice in choices if choice.layout is not None)


def config(choice: Any) -> Config:
    """The choice's name and settings, and a digest of its code."""
    name = _identity.without_counter(choice.name)
    request: Any = getattr(choice, "bmreq", None)
    # Fused epilogues and a subgraph's options are in no setting, so the code must tell them apart.
    if hasattr(request, "module_path"):
        code = _identity.digest_of_triton_file(request.module_path, request.kernel_name)
    else:
        code = _identity.digest(choice.hash_key() + repr(getattr(choice, "config_patches", {})))
    return {**_settings(choice), "choice": name, CODE_FIELD: code}


def operations_code(configs: dict[Any, Config]) -> str:
    """Tells apart operations with equal operands, such as two strides or two `score_mod`s.

    It is one choice's code, so that it stays when choices are added. A library call is best for
    that, since it is always offered and is the same on every device.
    """
    library_calls = [choice for choice in configs if _is_library_call(choice)]
    return str(configs[(library_calls or list(configs))[0]][CODE_FIELD])


def _operand(device_type: str, dtype: str, *numbers: int) -> dict[str, Any]:
    *shape, offset = numbers
    rank = len(shape) // 2
    operand = _identity.tensor(dtype, shape[:rank], shape[rank:])
    return {**operand, "offset": offset} if offset else operand


def _precision(name: str, device: torch.device) -> str:
    if device.type == "cuda" and "conv" in name:
        return str(torch.backends.cudnn.conv.fp32_precision)
    try:
        return str(torch.get_float32_matmul_precision())
    except RuntimeError:
        # The program has set it for one back end, and then there is no answer for all.
        backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
        return str(backend.matmul.fp32_precision)


def _is_library_call(choice: Any) -> bool:
    return bool(choice.info_dict().get("backend") == "extern")


def _settings(choice: Any) -> dict[str, Any]:
    if _is_library_call(choice):
        return {name: _plain(value) for name, value in choice.kwargs.items()}
    blocking = getattr(getattr(choice, "template", None), "register_blocking", None)
    if blocking is not None:
        return {"register_blocking": _plain(blocking)}
    if choice.description and not re.match(r"\w+=", choice.description):
        return {"description": choice.description}
    pairs = re.findall(r"(\w+)=(.*?)(?=, \w+=|$)", choice.description)
    return {name: _literal(text) for name, text in pairs}


def _literal(text: str) -> Any:
    # Inductor's description of a template has ", " for every "-", even in a number.
    for spelling in (text.replace(", ", "-"), text):
        with contextlib.suppress(ValueError, SyntaxError):
            return _plain(ast.literal_eval(spelling))
    return text


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, torch.dtype) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    # Any other object's text may hold an address or a buffer's number.
    return type(value).__name__
