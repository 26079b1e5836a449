"""The only list of the tuners that have an adapter. Nothing else in the core names a tuner.

An entry holds what the core must know before the adapter, and with it the tuner, is imported.
"""

from __future__ import annotations

from typing import NamedTuple


class FilePair(NamedTuple):
    """The names of a file of records and of its companion, which share a folder."""

    data: str
    companion: str


class Tuner(NamedTuple):
    """A tuner whose adapter is the module `tunedb.<name>`. Functions are `module:function`."""

    name: str
    run_after: str = ""
    """Under `tunedb run`, the adapter's `install` is called once this module has been imported."""
    job_function: str = ""
    """Tunes a leased job for `python -m tunedb worker`."""
    toolchain_function: str = ""
    """Gives the installed toolchain, which a worker announces so that it gets only its jobs."""
    device_pattern: str = ""
    """A regular expression that matches a line or context which names its own device."""
    release_1_files: FilePair | None = None
    """The files of the format that has this tuner's name, used only with a server of release 1.

    Such a server cannot name them. They are frozen: never change them, or give them to a new tuner.
    """


TUNERS = (
    Tuner("auto_scheduler"),
    Tuner("autotvm"),
    Tuner("helion", run_after="helion"),
    Tuner("inductor", run_after="torch._inductor.compile_fx"),
    # On a CPU, Kernel Tuner gives the instruction set as the device, which names no machine.
    Tuner(
        "kernel_tuner",
        device_pattern=r"""\"device_name": ?"(?!(?:unknown|x86_64|aarch64)\b)[^\s"']""",
    ),
    Tuner(
        "meta_schedule",
        job_function="tunedb.meta_schedule:tune_job",
        toolchain_function="tunedb.meta_schedule._codec:tvm_version",
        release_1_files=FilePair("database_tuning_record.json", "database_workload.json"),
    ),
    Tuner("triton", run_after="triton"),
)

BY_NAME = {tuner.name: tuner for tuner in TUNERS}

DEFAULT_WORKER_TUNER = "meta_schedule"
