"""Print the name of this machine's CPU or GPU, for use as a device label."""

from __future__ import annotations

import argparse

from .._device import local_device
from . import exit_status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind", nargs="?", choices=["cpu", "gpu"], default="cpu", help="default: cpu"
    )
    parser.add_argument("--index", type=int, default=0, help="which visible GPU (default: 0)")


def run(arguments: argparse.Namespace) -> int:
    print(local_device(arguments.kind, arguments.index))
    return exit_status.DONE
