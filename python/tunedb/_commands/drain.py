"""Send the records that wait in the spool, each to the server that it was submitted to."""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys

from .._connection import connect
from .._endpoint import Endpoint
from .._errors import Error
from .._spool.courier import Courier
from . import spool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    spool.add_arguments(parser)
    parser.add_argument("--to", metavar="ADDR", help="send them to this address instead, as when a server has moved")
    parser.add_argument("--refused", action="store_true", help="also try the refused records again")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=30.0, help="for one call (default: 30)")


def run(arguments: argparse.Namespace) -> int:
    failed = refused = False
    folders = spool.folders(arguments)
    for folder in folders:
        if arguments.refused:
            for path in folder.refused_files():
                path.replace(folder.path / path.name)
        courier = Courier(connect(Endpoint.of(arguments.to or folder.address)), folder, _complain)
        try:
            courier.send_files(folder.waiting_files(), lambda: arguments.timeout)
        except (Error, OSError) as error:
            _complain(f"error: {error}")
            failed = True
        sent, waiting = courier.delivery, spool.waiting(folder)
        refused = refused or sent.refused > 0
        if arguments.json:
            print(json.dumps({"server": folder.address, **dataclasses.asdict(sent), "waiting": waiting}))
        else:
            print(
                f"{folder.address}: {sent.added} added, {sent.duplicates} duplicates, {sent.relabelled} relabelled, "
                f"{sent.refused} refused, {waiting} still waiting"
            )
    if not folders and not arguments.json:
        print("the spool is empty")
    return 1 if failed else 3 if refused else 0


def _complain(message: str) -> None:
    print(message, file=sys.stderr)
