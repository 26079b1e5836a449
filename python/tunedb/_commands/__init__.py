"""The commands of `python -m tunedb`.

Each is a module with a docstring for its help, `add_arguments(parser)`, and `run(arguments)`,
which gives the exit status.
"""

from __future__ import annotations

import argparse
import sys

from .._errors import Error
from . import device, drain, exit_status, spool, worker

_COMMANDS = (device, drain, spool, worker)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tunedb", description="Commands for a tuning worker."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    try:
        return int(arguments.run(arguments))
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return exit_status.ERROR
