"""Names the CPU, with its generation."""

from __future__ import annotations

import platform
import re

from . import probes

# Numbers in a name that are not a model's.
_OTHER_NUMBERS = re.compile(r"[\d.]+ ?[GM]Hz|\d+-(Core|bit)|version \S+|-v\d+\b", re.IGNORECASE)


def name() -> str:
    if platform.system() == "Darwin":
        return probes.output("sysctl", "-n", "machdep.cpu.brand_string")
    # Arm kernels give no model name, but a board names itself and lscpu knows the part numbers.
    return (
        probes.read("/proc/device-tree/model").rstrip("\0")
        or _from_cpuinfo(probes.read("/proc/cpuinfo"))
        or _join(probes.values("Model name", probes.output("env", "LC_ALL=C", "lscpu")))
    )


def _from_cpuinfo(text: str) -> str:
    return _join([_core_name(core) for core in text.split("\n\n")])


def _core_name(core: str) -> str:
    """A virtual machine often hides the model's name, but it keeps the family's and model's ids."""
    model_name = probes.value("model name", core)
    family = probes.value("cpu family", core)
    model = probes.value("model", core)
    has_model_number = re.search(r"\d", _OTHER_NUMBERS.sub("", model_name))
    if has_model_number or not (model_name and family and model):
        return model_name
    return f"{model_name} (family {family} model {model})"


def _join(cores: list[str]) -> str:
    """Names each kind of core once, in order."""
    return " + ".join(dict.fromkeys(filter(None, cores)))
