"""The only list of the tuners that have an adapter. Nothing else in the core names a tuner.

An entry holds what the core must know before the adapter, and with it the tuner, is imported.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuner:
    """A tuner whose adapter is the module `tunedb.<name>`. Functions are `module:function`."""

    name: str
    job_function: str = ""
    """Tunes a leased job for `python -m tunedb worker`."""
    toolchain_function: str = ""
    """Gives the installed toolchain, which a worker announces so that it gets only its jobs."""
    device_pattern: str = ""
    """A regular expression that matches a line or context which names its own device."""


TUNERS = (
    Tuner("auto_scheduler"),
    Tuner("autotvm"),
    # On a CPU, Kernel Tuner gives the instruction set as the device, which names no machine.
    Tuner(
        "kernel_tuner",
        device_pattern=r"""\"device_name": ?"(?!(?:unknown|x86_64|aarch64)\b)[^\s"']""",
    ),
    Tuner(
        "meta_schedule",
        job_function="tunedb.meta_schedule:tune_job",
        toolchain_function="tunedb.meta_schedule._codec:tvm_version",
    ),
)

BY_NAME = {tuner.name: tuner for tuner in TUNERS}

DEFAULT_WORKER_TUNER = "meta_schedule"
