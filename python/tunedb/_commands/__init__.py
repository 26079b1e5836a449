"""The commands of `python -m tunedb`. It hands any other command to the `tunedb` program.

Each is a module with a docstring for its help, `add_arguments(parser)`, and `run(arguments)`,
which gives the exit status.
"""

from __future__ import annotations

import argparse
import os
import sys

from .. import _binary
from .._errors import Error, NotFound
from . import device, drain, exit_status, run, spool, worker

_COMMANDS = {"device": device, "drain": drain, "run": run, "spool": spool, "worker": worker}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tunedb",
        description="The commands that are written in Python.",
        epilog="Any other, such as `serve`, is handed to the tunedb program: see `tunedb help`.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    try:
        if sys.argv[1:] and sys.argv[1] not in (*_COMMANDS, "-h", "--help"):
            _hand_over(parser)
        arguments = parser.parse_args()
        return int(arguments.run(arguments))
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return exit_status.ERROR


def _hand_over(parser: argparse.ArgumentParser) -> None:
    try:
        program = _binary.find()
    except NotFound as error:
        parser.error(f"{sys.argv[1]!r} is no command of the Python package, and {error}")
    os.execv(program, [str(program), *sys.argv[1:]])
