"""Sends the records of processes that ended before they could send them."""

from __future__ import annotations

from .._connection import connect
from .._endpoint import Endpoint
from .._errors import Error, announce
from .._spool.folder import Folder
from .._spool.outbox import EXIT_TIMEOUT
from .._spool.sender import Sender


def send(spool: Folder, address: str) -> None:
    """What cannot be sent stays in the spool, and a message says so."""
    files = spool.waiting_files()
    if not files:
        return
    try:
        sender = Sender(connect(Endpoint.of(address)), spool, announce)
        sender.send_files(files, lambda _: EXIT_TIMEOUT)
    except (Error, OSError) as error:
        announce(f"{error}; records wait in {spool.path} for the next run")
