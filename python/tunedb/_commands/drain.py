"""Send the records that wait in the spool, each to the server that it was submitted to."""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys

from .._connection import connect
from .._endpoint import Endpoint
from .._errors import Error
from .._spool.folder import Folder
from .._spool.sender import Sender
from .._values import Delivery
from . import exit_status, spool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    spool.add_arguments(parser)
    parser.add_argument(
        "--to", metavar="ADDR", help="send them to this address instead, as when a server has moved"
    )
    parser.add_argument("--refused", action="store_true", help="also try the refused records again")
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=float, default=30.0, help="for one call (default: 30)"
    )


def run(arguments: argparse.Namespace) -> int:
    folders = spool.chosen_folders(arguments)
    if not folders and not arguments.json:
        print("the spool is empty")
    statuses = [_drain(folder, arguments) for folder in folders]
    if exit_status.ERROR in statuses:
        return exit_status.ERROR
    if exit_status.REFUSED in statuses:
        return exit_status.REFUSED
    return exit_status.DONE


def _drain(folder: Folder, arguments: argparse.Namespace) -> int:
    """Sends one server's records, prints the outcome and gives its exit status."""
    if arguments.refused:
        for path in folder.refused_files():
            path.replace(folder.path / path.name)
    connection = connect(Endpoint.of(arguments.to or folder.address))
    sender = Sender(connection, folder, _print_error)
    try:
        sender.send_files(folder.waiting_files(), lambda: arguments.timeout)
    except (Error, OSError) as error:
        _print_error(f"error: {error}")
        status = exit_status.ERROR
    else:
        status = exit_status.REFUSED if sender.delivery.refused else exit_status.DONE
    _print_outcome(folder, sender.delivery, arguments.json)
    return status


def _print_outcome(folder: Folder, sent: Delivery, as_json: bool) -> None:
    waiting = spool.count_waiting(folder)
    if as_json:
        outcome = {"server": folder.address, **dataclasses.asdict(sent), "waiting": waiting}
        print(json.dumps(outcome))
    else:
        print(
            f"{folder.address}: {sent.added} added, {sent.duplicates} duplicates, "
            f"{sent.relabelled} relabelled, {sent.refused} refused, {waiting} still waiting"
        )


def _print_error(message: str) -> None:
    print(message, file=sys.stderr)
