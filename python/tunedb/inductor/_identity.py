"""Names devices, toolchains, tensors and generated code, the same way in every process."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import re
import tokenize
from pathlib import Path
from typing import Any, Iterable

import torch

from .. import local_device
from .._adapter import gpu_name

# What a generated file says about the process that wrote it: its GPU's number, and its caches.
_ABOUT_THE_PROCESS = re.compile(
    r"(?<=DeviceProperties\()type='\w+', index=\w+"
    r"|'(?:autotune_local_cache|autotune_remote_cache|force_disable_caches)': \w+"
)
# To time a fusion, Inductor adds code that makes inputs and launches the kernel on a numbered GPU.
_START_OF_HARNESS = "\ndef get_args():\n    arg_0 = "


@functools.lru_cache(maxsize=None)
def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return local_device()
    module = getattr(torch, device.type)
    index = module.current_device() if device.index is None else device.index
    name = gpu_name(index) if device.type == "cuda" else module.get_device_name(index)
    if not name:
        raise LookupError(f"{device} cannot be named: give it a label with device=")
    return str(name)


@functools.lru_cache(maxsize=None)
def toolchain(device_type: str) -> str:
    """PyTorch's build, and the compilers that it uses for this kind of device."""
    from torch._inductor import codecache, cpp_builder, exc

    parts = [f"torch {torch.__version__} ({codecache.torch_key().hex()[:8]})"]
    if device_type == "cpu":
        # Library calls can be timed without a compiler.
        with contextlib.suppress(exc.InvalidCxxCompiler):
            version = cpp_builder.get_compiler_version_info(cpp_builder.get_cpp_compiler())
            parts += re.findall(r"(?:gcc|clang) version [\d.]+", version)[:1]
        return ", ".join(parts)

    with contextlib.suppress(ImportError):
        import triton

        parts.append(f"triton {triton.__version__}")
    for runtime in ("cuda", "hip", "xpu"):
        if version := getattr(torch.version, runtime, None):
            parts.append(f"{runtime} {version}")
    return ", ".join(parts)


def conditions(device: torch.device) -> dict[str, Any]:
    """The part of a key that a device's label leaves out."""
    if device.type == "cpu":
        from torch._inductor.utils import parallel_num_threads

        return {"on": "cpu", "threads": parallel_num_threads()}
    return {"on": device.type}


def tensor(dtype: Any, size: Iterable[int], stride: Iterable[int]) -> dict[str, Any]:
    return {"dtype": str(dtype).replace("torch.", ""), "size": list(size), "stride": list(stride)}


def without_counter(name: str) -> str:
    """Inductor numbers its kernels in the order in which a process makes them."""
    return re.sub(r"_\d+$", "", name)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def digest_of_triton_file(path: str, kernel_name: str) -> str:
    """Covers a kernel, all that it calls, and how it is compiled and launched. Not its comments.

    Inductor's own hash of the file will not do: it differs with the kernel's and the GPU's number.
    """
    source = _without_comments(Path(path).read_text(encoding="utf-8"))
    source = source.partition(_START_OF_HARNESS)[0]
    source = re.sub(rf"\b{re.escape(kernel_name)}\b", without_counter(kernel_name), source)
    return digest(_ABOUT_THE_PROCESS.sub("", source))


def _without_comments(source: str) -> str:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    return "\n".join(line for line in lines if line.strip())
