"""Names this machine's hardware."""

from __future__ import annotations

import contextlib
import platform
import re
import subprocess
from pathlib import Path
from typing import Literal

from ._errors import InvalidArgument, NotFound


def local_device(kind: Literal["cpu", "gpu"] = "cpu", index: int = 0) -> str:
    """The name of this machine's CPU, or of its GPU number `index`, for use as a device label.

    Use it only when kernels are measured on this machine, not on a remote board.
    Raises NotFound if the hardware cannot be named.
    """
    if kind not in ("cpu", "gpu"):
        raise InvalidArgument(f"kind: {kind!r} is not one of cpu, gpu")
    names = [_cpu()] if kind == "cpu" else _gpus()
    name = _tidy(names[index]) if 0 <= index < len(names) else ""
    if not name:
        raise NotFound(
            f"cannot name {kind.upper()} {index} of this machine: choose a device label yourself"
        )
    return name


def _tidy(name: str) -> str:
    without_trademarks = re.sub(r"\((R|TM)\)", "", name, flags=re.IGNORECASE)
    return " ".join(without_trademarks.split())


def _cpu() -> str:
    if platform.system() == "Darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string")
    # Arm kernels give no model name, but a board names itself and lscpu knows the part numbers.
    return (
        _read("/proc/device-tree/model").rstrip("\0")
        or _join_models(_values("model name", _read("/proc/cpuinfo")))
        or _join_models(_values("Model name", _output("env", "LC_ALL=C", "lscpu")))
    )


def _join_models(cores: list[str]) -> str:
    """Names each kind of core once, in order."""
    return " + ".join(dict.fromkeys(cores))


def _gpus() -> list[str]:
    return (
        _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()
        or _values("Card series", _output("rocm-smi", "--showproductname"))
        or _values("Chipset Model", _output("system_profiler", "SPDisplaysDataType"))
    )


def _values(label: str, text: str) -> list[str]:
    """The value of each line such as `label: value` or `prefix: label: value`."""
    pattern = rf"(?:^|:)[ \t]*{label}[ \t]*:[ \t]*(\S.*)$"
    return re.findall(pattern, text, flags=re.IGNORECASE | re.MULTILINE)


def _read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def _output(*command: str) -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=20)
        return done.stdout
    return ""
