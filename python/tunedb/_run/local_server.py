"""A server on a local database, for as long as one `tunedb run` lasts."""

from __future__ import annotations

import contextlib
import hashlib
import os
import subprocess
from pathlib import Path
from typing import Iterator

from .. import _binary
from .._errors import Error
from .._spool import folder
from .._spool.folder import Folder, spool_root
from . import leftovers

# The shell stops the server when its input closes, which also happens if this process is killed.
_UNTIL_INPUT_CLOSES = '"$@" & exec >&-; read _; kill $! 2>/dev/null; wait'
_READY = "listening on "
# These are meant for the user's own servers, and would make this one ask for TLS.
_TLS_VARIABLES = ("TUNEDB_TLS_CERT", "TUNEDB_TLS_KEY", "TUNEDB_TLS_CLIENT_CA")
# Each run has another port, and so another part of the spool. This file there names its database.
_MARK = "local-database"


@contextlib.contextmanager
def serving(database: str) -> Iterator[str]:
    """Gives the server's address. It first stores what killed runs left for this database."""
    mark = _mark_of(database)
    while True:
        with _process(database) as address:
            spool = Folder(spool_root(None), address)
            # What waits there is for another database, whose server once had this port.
            if spool.waiting_files():
                continue
            _send_leftovers(mark, address)
            with _marked(spool, mark):
                yield address
            return


@contextlib.contextmanager
def _process(database: str) -> Iterator[str]:
    serve = [str(_binary.find()), "serve", "--listen", "127.0.0.1:0", "--http", "off"]
    environment = {name: text for name, text in os.environ.items() if name not in _TLS_VARIABLES}
    # A URL may hold a password, which other users could read in a flag.
    environment["TUNEDB_DB"] = database
    environment.setdefault("TUNEDB_LOG", "error")
    # In a session of its own it outlives Ctrl-C, and so takes the command's last records.
    with subprocess.Popen(
        ["/bin/sh", "-c", _UNTIL_INPUT_CLOSES, "tunedb-run", *serve],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdout is not None
        first_line = process.stdout.readline()
        if not first_line.startswith(_READY):
            raise Error("the local database could not be served")
        yield first_line[len(_READY) :].strip()


def _mark_of(database: str) -> bytes:
    name = database if "://" in database else Path(database).resolve()
    return hashlib.sha256(os.fsencode(name)).hexdigest().encode()


@contextlib.contextmanager
def _marked(spool: Folder, mark: bytes) -> Iterator[None]:
    """The mark is locked while this run lives. Without a spool, clients send from memory."""
    descriptor = None
    with contextlib.suppress(OSError):
        spool.path.mkdir(parents=True, exist_ok=True)
        descriptor = folder.hold(spool.path / _MARK)
        if descriptor is not None:
            os.ftruncate(descriptor, 0)
            os.write(descriptor, mark)
    try:
        yield
    finally:
        if descriptor is not None:
            _remove_if_empty(spool)
            folder.release(descriptor)


def _send_leftovers(mark: bytes, address: str) -> None:
    for spool in Folder.all_under(spool_root(None)):
        with contextlib.suppress(OSError), folder.claimed(spool.path / _MARK) as found:
            if found == mark:
                leftovers.send(spool, address)
                _remove_if_empty(spool)


def _remove_if_empty(spool: Folder) -> None:
    with contextlib.suppress(OSError):
        if any(path.is_file() and path.name != _MARK for path in spool.path.rglob("*")):
            return
        (spool.path / _MARK).unlink()
        for subfolder in spool.path.iterdir():
            subfolder.rmdir()
        spool.path.rmdir()
