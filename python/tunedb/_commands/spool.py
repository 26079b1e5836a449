"""Show what waits in the spool for each server, and why records were refused."""

from __future__ import annotations

import argparse
import collections
import contextlib
import json
from pathlib import Path
from typing import Iterator

from .._endpoint import Endpoint
from .._errors import NotFound
from .._spool import entries
from .._spool.folder import Folder, spool_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--spool", metavar="DIR", help="default: $TUNEDB_SPOOL, else ~/.local/state/tunedb/spool")
    parser.add_argument("--server", metavar="ADDR", help="only the records that were submitted to this address")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each server")


def folders(arguments: argparse.Namespace) -> list[Folder]:
    root = spool_root(arguments.spool)
    if arguments.spool and not root.is_dir():
        raise NotFound(f"--spool: {root} is not a folder")
    if Folder.holds_files(root):
        raise NotFound(f"--spool: {root} is one server's part of a spool; give {root.parent}")
    return [Folder(root, Endpoint.of(arguments.server).address)] if arguments.server else Folder.all_under(root)


def waiting(folder: Folder) -> int:
    return sum(map(entries.count, _contents(folder.waiting_files())))


def run(arguments: argparse.Namespace) -> int:
    chosen = folders(arguments)
    for folder in chosen:
        reasons = [reason for data in _contents(folder.refused_files()) for reason in entries.reasons(data)]
        counts = collections.Counter(reasons)
        if arguments.json:
            summary = {"server": folder.address, "waiting": waiting(folder), "refused": len(reasons), "reasons": counts}
            print(json.dumps(summary))
            continue
        print(f"{folder.address}: {waiting(folder)} waiting, {len(reasons)} refused, in {folder.path}")
        for reason, count in counts.most_common():
            print(f"  {count} x {reason}")
    if not chosen and not arguments.json:
        print("the spool is empty")
    return 0


def _contents(paths: list[Path]) -> Iterator[bytes]:
    for path in paths:
        # A running worker may send it meanwhile.
        with contextlib.suppress(FileNotFoundError):
            yield path.read_bytes()
