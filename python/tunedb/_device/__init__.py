"""Names this machine's hardware."""

from __future__ import annotations

import functools
import re
import sys
from typing import Literal

from .._errors import InvalidArgument, NotFound
from . import cpu, gpu


def local_device(kind: Literal["cpu", "gpu"] = "cpu", index: int = 0) -> str:
    """The name of this machine's CPU, or of a GPU, for use as a device label.

    `index` is the number that this process's runtime gives the GPU, as in "cuda:0". So it counts
    only the GPUs that variables such as $CUDA_VISIBLE_DEVICES leave visible.
    Use it only when kernels are measured on this machine, not on a remote board.
    Raises NotFound if the hardware cannot be named.
    """
    if kind not in ("cpu", "gpu"):
        raise InvalidArgument(f"kind: {kind!r} is not one of cpu, gpu")
    names = [cpu.name()] if kind == "cpu" else gpu.visible_names()
    name = _tidy(names[index]) if 0 <= index < len(names) else ""
    if not name:
        settings = gpu.describe_visibility() if kind == "gpu" else ""
        raise NotFound(
            f"cannot name {kind.upper()} {index} of this machine{settings}: "
            "choose a device label yourself"
        )
    return name


@functools.lru_cache(maxsize=None)
def gpu_name(index: int) -> str:
    """The name of a GPU that this process is running kernels on, or "" if it cannot be named."""
    cuda = sys.modules.get("torch.cuda")
    # PyTorch answers at once, but asking it any earlier would start CUDA.
    if cuda is not None and cuda.is_initialized():
        return _tidy(cuda.get_device_name(index))
    try:
        return local_device("gpu", index)
    except NotFound:
        return ""


def _tidy(name: str) -> str:
    without_trademarks = re.sub(r"\((R|TM)\)", "", name, flags=re.IGNORECASE)
    return " ".join(without_trademarks.split())
