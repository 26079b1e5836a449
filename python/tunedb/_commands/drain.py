"""Send the records that wait in the spool, each to the server that it was submitted to."""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys
import time

from .._backoff import Backoff
from .._connection import connect
from .._endpoint import Endpoint
from .._errors import Error, Unavailable
from .._spool.folder import Folder
from .._spool.sender import Sender
from .._values import Delivery
from . import exit_status, spool

_SHORTEST_PAUSE = 0.25
_LONGEST_PAUSE = 4.0
# In a row, with no record stored between them.
_MOST_FAILURES = 6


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
            # A waiting file of that name has the same records, and perhaps more.
            if not (folder.path / path.name).exists():
                path.replace(folder.path / path.name)
    connection = connect(Endpoint.of(arguments.to or folder.address))
    sender = Sender(connection, folder, _print_error)
    try:
        _send_all(sender, folder, arguments.timeout)
    except (Error, OSError) as error:
        _print_error(f"error: {error}")
        status = exit_status.ERROR
    else:
        status = exit_status.REFUSED if sender.delivery.refused else exit_status.DONE
    _print_outcome(folder, sender.delivery, arguments.json)
    return status


def _send_all(sender: Sender, folder: Folder, timeout: float) -> None:
    """Outlasts a slow link or a busy server, for as long as records keep arriving."""
    backoff = Backoff(_SHORTEST_PAUSE, _LONGEST_PAUSE)
    failures = 0
    while True:
        stored_before = sender.stored
        try:
            sender.send_files(folder.waiting_files(), lambda _: timeout)
            return
        except Unavailable:
            failures = 1 if sender.stored > stored_before else failures + 1
            if failures == _MOST_FAILURES or not sender.was_too_much:
                raise
        time.sleep(backoff.next_pause())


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
