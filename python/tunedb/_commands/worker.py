"""Lease tuning jobs, tune them and report. A worker compiles and runs what the server's writers submit."""

from __future__ import annotations

import argparse
import functools
import logging
import os
import signal

from .._client import Client
from .._device import local_device
from .._errors import Error, InvalidArgument
from .._worker.attempt import load
from .._worker.loop import Loop

_META_SCHEDULE = "meta_schedule"
_BUILT_IN = {_META_SCHEDULE: "tunedb.meta_schedule:tune_job"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def repeated(flag: str, metavar: str, text: str) -> None:
        parser.add_argument(flag, metavar=metavar, action="append", default=[], help=f"{text}; may be repeated")

    parser.add_argument("--server", metavar="ADDR", help="default: $TUNEDB_SERVER, else 127.0.0.1:50051")
    parser.add_argument("--name", help="this worker's own name (default: the host's)")
    parser.add_argument("--device", metavar="LABEL", help="the hardware that it measures on (default: this CPU's name)")
    repeated("--tuner", "NAME[=MODULE:FUNCTION]", "a tuner and its function(job, client) (default: meta_schedule)")
    repeated("--target", "TARGET", "take jobs whose target has this kind and these options (default: any)")
    repeated("--toolchain", "VERSION", "take jobs that need this toolchain (default: TVM's version, else any)")
    repeated("--resource", "NAME=QUANTITY", "what it has (default: this machine's cpu and memory)")
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=float, default=60.0, help="silence that costs it its job (default: 60)"
    )
    parser.add_argument(
        "--from-misses", metavar="TRIALS", type=int, help="when idle, make a job of this size from the device's misses"
    )
    parser.add_argument("--until-idle", action="store_true", help="exit when no job fits, instead of waiting")


def run(arguments: argparse.Namespace) -> int:
    log = logging.getLogger("tunedb.worker")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    if not arguments.timeout >= 1:
        raise InvalidArgument(f"--timeout: {arguments.timeout} is below 1 second")
    functions = dict(map(_tuner, arguments.tuner or [_META_SCHEDULE]))
    device = local_device() if arguments.device is None else arguments.device
    client = Client(arguments.server, worker=arguments.name, device=device, strict=True)
    if "fleet" not in client.info().capabilities:
        raise Error(f"{client.address} has no fleet, so it has no jobs: it is older, or runs with --no-fleet")
    register = functools.partial(
        client.register_worker,
        resources={**_machine(), **dict(map(_amount, arguments.resource))},
        targets=arguments.target,
        tuners=list(functions),
        toolchains=arguments.toolchain + ([_tvm_version()] if _META_SCHEDULE in functions else []),
        timeout=arguments.timeout,
    )

    def find_work() -> bool:
        trials, label = arguments.from_misses, device or "unknown"
        return bool(trials) and any(
            client.create_jobs_from_misses(tuner=tuner, device=label, top=1, trials=trials) for tuner in functions
        )

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        register()
        log.info("%s is registered with %s, on %s", client.worker, client.address, device or "no named device")
        Loop(client, functions, register, find_work, arguments.timeout).run(arguments.until_idle)
    except KeyboardInterrupt:
        log.info("stopped")
    return 0


def _tuner(text: str) -> tuple[str, str]:
    name, _, function = (part.strip() for part in text.partition("="))
    function = function or _BUILT_IN.get(name.lower(), "")
    if ":" not in function:
        raise InvalidArgument(f"--tuner: give the function that tunes for {name}, as {name}=MODULE:FUNCTION")
    # A function that cannot load would park every job that this worker takes.
    load(function)
    return name.lower(), function


def _amount(text: str) -> tuple[str, str]:
    name, sign, quantity = text.partition("=")
    if not sign:
        raise InvalidArgument(f"--resource: {text!r} is not NAME=QUANTITY, as in nvidia.com/gpu=1")
    return name.strip(), quantity


def _machine() -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return {"cpu": str(cores), "memory": f"{os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES') >> 20}Mi"}


def _tvm_version() -> str:
    from ..meta_schedule import _codec

    return _codec.variant("").rstrip("/")
