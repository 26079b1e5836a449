"""Lease tuning jobs, tune them and report.

A worker compiles and runs what the server's writers submit.
"""

from __future__ import annotations

import argparse
import functools
import logging
import math
import signal
from typing import Iterable

from .. import _tuners
from .._client import Client
from .._device import local_device
from .._errors import Error, InvalidArgument
from .._worker import machine
from .._worker.attempt import load_function
from .._worker.confirming import can_confirm
from .._worker.loop import Loop
from . import exit_status

_log = logging.getLogger("tunedb.worker")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_repeated(flag: str, metavar: str, text: str) -> None:
        text += "; may be repeated"
        parser.add_argument(flag, metavar=metavar, action="append", default=[], help=text)

    parser.add_argument(
        "--server", metavar="ADDR", help="default: $TUNEDB_SERVER, else 127.0.0.1:50051"
    )
    parser.add_argument("--name", help="this worker's own name (default: the host's)")
    parser.add_argument(
        "--device",
        metavar="LABEL",
        help="the hardware that it measures on (default: this CPU's name)",
    )
    add_repeated(
        "--tuner",
        "NAME[=MODULE:FUNCTION]",
        f"a tuner and its function(job, client[, again]) (default: {_tuners.DEFAULT_WORKER_TUNER})",
    )
    add_repeated(
        "--target",
        "TARGET",
        "take jobs whose target has this kind and these options (default: any)",
    )
    add_repeated(
        "--toolchain",
        "VERSION",
        "take jobs that need this toolchain (default: a built-in tuner's version, else any)",
    )
    add_repeated(
        "--resource", "NAME=QUANTITY", "what it has (default: the cpu and memory that it may use)"
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=60.0,
        help="it loses its job after this long without a heartbeat (default: 60)",
    )
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        default=math.inf,
        help="fail an attempt that takes longer, whatever its job allows (default: no limit)",
    )
    parser.add_argument(
        "--from-misses",
        metavar="TRIALS",
        type=int,
        help="when idle, make a job of this size from the device's misses",
    )
    parser.add_argument(
        "--until-idle", action="store_true", help="exit when no job fits, instead of waiting"
    )


def run(arguments: argparse.Namespace) -> int:
    _log.addHandler(logging.StreamHandler())
    _log.setLevel(logging.INFO)
    _log.propagate = False
    loop = _new_loop(arguments)
    client = loop.client

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        loop.register()
        device = client.device or "no named device"
        _log.info("%s is registered with %s, on %s", client.worker, client.address, device)
        loop.run(arguments.until_idle)
    except KeyboardInterrupt:
        _log.info("stopped")
    loop.leave()
    return exit_status.DONE


def _new_loop(arguments: argparse.Namespace) -> Loop:
    if not arguments.timeout >= 1:
        raise InvalidArgument(f"--timeout: {arguments.timeout} is below 1 second")
    if not arguments.time_limit > 0:
        raise InvalidArgument(f"--time-limit: {arguments.time_limit} is not above 0 seconds")
    functions = dict(map(_parse_tuner, arguments.tuner or [_tuners.DEFAULT_WORKER_TUNER]))
    device = local_device() if arguments.device is None else arguments.device
    client = Client(arguments.server, worker=arguments.name, device=device, strict=True)
    if "fleet" not in client.info().capabilities:
        raise Error(
            f"{client.address} has no fleet, so it has no jobs: "
            "it is older, or runs with --no-fleet"
        )

    resources = machine.resources()
    resources.update(map(_parse_resource, arguments.resource))
    confirms = [
        name for name, function in functions.items() if can_confirm(load_function(function))
    ]
    register = functools.partial(
        client.register_worker,
        resources=resources,
        targets=arguments.target,
        tuners=list(functions),
        toolchains=arguments.toolchain + _installed_toolchains(functions),
        timeout=arguments.timeout,
        confirms=confirms,
    )
    trials = arguments.from_misses or 0
    return Loop(client, functions, register, trials, arguments.timeout, arguments.time_limit)


def _parse_tuner(text: str) -> tuple[str, str]:
    """A tuner's name and its function, from `NAME` or `NAME=MODULE:FUNCTION`."""
    name, _, function = text.partition("=")
    name = name.strip()
    function = function.strip()
    built_in = _tuners.BY_NAME.get(name.lower())
    if built_in and not function:
        function = built_in.job_function
    if ":" not in function:
        raise InvalidArgument(
            f"--tuner: give the function that tunes for {name}, as {name}=MODULE:FUNCTION"
        )
    # A function that cannot load would park every job that this worker takes.
    load_function(function)
    return name.lower(), function


def _parse_resource(text: str) -> tuple[str, str]:
    name, equals_sign, quantity = text.partition("=")
    if not equals_sign:
        raise InvalidArgument(f"--resource: {text!r} is not NAME=QUANTITY, as in nvidia.com/gpu=1")
    return name.strip(), quantity


def _installed_toolchains(names: Iterable[str]) -> list[str]:
    toolchains = []
    for tuner in _tuners.TUNERS:
        if tuner.name in names and tuner.toolchain_function:
            installed_toolchain = load_function(tuner.toolchain_function)
            toolchains.append(installed_toolchain())
    return toolchains
