"""Show what waits in the spool for each server, and why records were refused."""

from __future__ import annotations

import argparse
import collections
import json

from .._endpoint import Endpoint
from .._errors import NotFound
from .._spool import entries
from .._spool.folder import Folder, contents, spool_files, spool_root
from . import exit_status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--spool", metavar="DIR", help="default: $TUNEDB_SPOOL, else ~/.local/state/tunedb/spool"
    )
    parser.add_argument(
        "--server", metavar="ADDR", help="only the records that were submitted to this address"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each server")


def run(arguments: argparse.Namespace) -> int:
    folders = chosen_folders(arguments)
    if not folders and not arguments.json:
        print("the spool is empty")
    for folder in folders:
        _show(folder, arguments.json)
    return exit_status.DONE


def chosen_folders(arguments: argparse.Namespace) -> list[Folder]:
    root = spool_root(arguments.spool)
    if arguments.spool and not root.is_dir():
        raise NotFound(f"--spool: {root} is not a folder")
    if spool_files(root):
        raise NotFound(f"--spool: {root} is one server's part of a spool; give {root.parent}")
    if arguments.server:
        return [Folder(root, Endpoint.of(arguments.server).address)]
    return Folder.all_under(root)


def count_waiting(folder: Folder) -> int:
    return sum(entries.count(data) for data in contents(folder.waiting_files()))


def _show(folder: Folder, as_json: bool) -> None:
    waiting = count_waiting(folder)
    reasons: collections.Counter[str] = collections.Counter()
    for data in contents(folder.refused_files()):
        reasons.update(entries.reasons(data))
    refused = sum(reasons.values())
    if as_json:
        counts = {"waiting": waiting, "refused": refused, "reasons": reasons}
        print(json.dumps({"server": folder.address, **counts}))
        return
    print(f"{folder.address}: {waiting} waiting, {refused} refused, in {folder.path}")
    for reason, count in reasons.most_common():
        print(f"  {count} x {reason}")
