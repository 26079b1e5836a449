"""The commands of `python -m tunedb`.

Each is a module with a docstring for its help, `add_arguments(parser)` and `run(arguments) -> exit status`.
Exit status: 0 done, 1 error, 2 usage, 3 refused records.
"""

from __future__ import annotations

import argparse
import sys

from .._errors import Error
from . import device, drain, spool, worker

_COMMANDS = (device, drain, spool, worker)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tunedb", description="Commands for a tuning worker.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in _COMMANDS:
        command = commands.add_parser(module.__name__.split(".")[-1], help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    try:
        return int(arguments.run(arguments))
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
