"""Run a command so that its kernels use the stored winners, and store what it tunes."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
from pathlib import Path
from typing import Any

from .. import _job
from .._client import Client, new_source
from .._client.suite_methods import store_recorded
from .._endpoint import Endpoint
from .._errors import Error, announce
from .._run import adapters, child, leftovers, local_server, tally, used
from .._spool.folder import Folder, spool_root
from . import exit_status

_DEFAULT_DATABASE = "tunedb.sqlite"
_SUITE_SECONDS = 60.0
_CERTIFICATE_VARIABLES = ("TUNEDB_CA_CERT", "TUNEDB_CLIENT_CERT", "TUNEDB_CLIENT_KEY")
_ADAPTER_OPTIONS = ("device", "code", "toolchain", "at", "suggestions", "strict", "timeout")
# A server never ends by itself. It is stopped, and dies of the signal or exits as a shell would.
_STOPPED = [
    status for number in (signal.SIGINT, signal.SIGTERM) for status in (-number, 128 + number)
]


class _Command(argparse.Action):
    """Takes all that follows the options, so that the command's own flags are left alone."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, words: Any, *_: Any
    ) -> None:
        namespace.command = words[1:] if words[:1] == ["--"] else words
        if not namespace.command:
            parser.error("give a command, as in: tunedb run -- python train.py")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND..."
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, action=_Command, metavar="COMMAND", help="what to run"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--server", metavar="ADDR", help="default: $TUNEDB_SERVER, else a local database is used"
    )
    where.add_argument(
        "--db",
        metavar="PATH_OR_URL",
        help=f"the local database (default: $TUNEDB_DB, else {_DEFAULT_DATABASE})",
    )
    parser.add_argument(
        "--suggestions",
        metavar="K",
        type=_count,
        help="after a miss, time only the K most promising configs (default: all)",
    )
    parser.add_argument(
        "--device", metavar="LABEL", help="the hardware (default: what each kernel runs on)"
    )
    parser.add_argument("--code", help="the kernels' version (default: a hash of each one)")
    parser.add_argument("--toolchain", help="the compiler's version (default: the installed one)")
    parser.add_argument("--source", help="the name of this run's records (default: a new one)")
    parser.add_argument(
        "--suite",
        metavar="NAME",
        type=_name,
        help="store the workloads that the command looks up as this suite, replacing it",
    )
    parser.add_argument("--at", metavar="REV", help="read this revision or snapshot")
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=_seconds, help="for one lookup (default: 10)"
    )
    parser.add_argument(
        "--strict", action="store_true", help="fail if the server is away, instead of tuning"
    )


def run(arguments: argparse.Namespace) -> int:
    try:
        returncode = _run_command(arguments)
    except KeyboardInterrupt:
        # It came before or after the command. What is not sent yet waits in the spool.
        returncode = -signal.SIGINT
    return child.exit_status(returncode)


def _run_command(arguments: argparse.Namespace) -> int:
    with contextlib.ExitStack() as cleanup:
        try:
            address, store_name = _choose_server(arguments, cleanup)
        except (Error, OSError) as error:
            if arguments.strict or arguments.suite:
                raise
            announce(f"{error}. Running the command without tunedb")
            return child.run(arguments.command, dict(os.environ))

        tally_file = cleanup.enter_context(tally.new_file())
        cleanup.callback(_job.leave)
        lookups = cleanup.enter_context(used.recording()) if arguments.suite else None
        environment = {
            **os.environ,
            **adapters.variables(_adapter_options(arguments)),
            "TUNEDB_SERVER": address,
            tally.FILE_VARIABLE: tally_file,
            # As a member, this process keeps the job's choices until the command has ended.
            _job.FILE_VARIABLE: str(_job.join().path),
        }
        status = child.run(arguments.command, environment)

        leftovers.send(Folder(spool_root(None), address), address)
        announce(f"{tally.summary(tally_file)} ({store_name})")
        if lookups is not None and not _store_suite(arguments.suite, lookups, address, status):
            return status or exit_status.ERROR
        return status


def _store_suite(name: str, lookups: Path, address: str, status: int) -> bool:
    """Says what became of the suite, and gives whether it was stored."""
    if status != 0 and status not in _STOPPED:
        announce(f"the command failed, so the suite {name!r} was not stored")
        return False
    try:
        suite = store_recorded(Client(address, timeout=_SUITE_SECONDS), name, lookups)
    except Error as error:
        announce(f"the suite {name!r} was not stored: {error}")
        return False
    if suite is None:
        announce(
            f"nothing was looked up, so the suite {name!r} was not stored. "
            "A compiler with a warm cache asks for nothing: empty it, and run again"
        )
        return False
    workloads = tally.counted(suite.workloads, "workload", "workloads")
    announce(f"the suite {name!r} has {workloads}")
    return True


def _choose_server(arguments: argparse.Namespace, cleanup: contextlib.ExitStack) -> tuple[str, str]:
    """The server's address, and what to call it. A `--db` that was typed beats $TUNEDB_SERVER."""
    server = arguments.server or os.environ.get("TUNEDB_SERVER")
    if server and not arguments.db:
        address = Endpoint.of(server).address
        return address, address

    # They would switch TLS on, which the local server does not speak.
    for name in _CERTIFICATE_VARIABLES:
        os.environ.pop(name, None)
    database = arguments.db or os.environ.get("TUNEDB_DB") or _DEFAULT_DATABASE
    address = cleanup.enter_context(local_server.serving(database))
    # A URL may hold a password.
    return address, "the database" if "://" in database else database


def _adapter_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in _ADAPTER_OPTIONS}
    options = {name: value for name, value in given.items() if value}
    # With one source for all processes, the whole run can be listed or retracted.
    return {**options, "source": arguments.source or new_source()}


def _name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a suite needs a name")
    return text


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
