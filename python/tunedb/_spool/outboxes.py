"""All the outboxes of a process, and what becomes of them at a fork and at exit."""

from __future__ import annotations

import atexit
import collections
import multiprocessing.util
import os
import time
from pathlib import Path

from .._connection import Connection, connect, disconnect_all
from .._endpoint import Endpoint
from .._errors import Error, announce
from . import family
from .outbox import EXIT_TIMEOUT, Outbox

_outboxes: dict[tuple[Endpoint, Path], Outbox] = {}
_finished_pid = 0


def outbox_for(connection: Connection, root: Path) -> Outbox:
    key = (connection.endpoint, root)
    if key not in _outboxes:
        outbox = Outbox(connection, root)
        if _finished_pid == os.getpid():
            outbox.stop()
        # If two threads get here at once, both must end up with the same outbox.
        _outboxes.setdefault(key, outbox)
    return _outboxes[key]


def adopt_orphans() -> None:
    """Takes over the records of children that ended without sending them."""
    notes = family.take_notes_of_the_dead()
    if not notes:
        return
    authors: dict[tuple[str, str], set[str]] = collections.defaultdict(set)
    for note in notes:
        authors[note.address, note.root].add(note.author)
    for (address, root), names in authors.items():
        try:
            _outbox_like(address, Path(root)).adopt(names)
        except Error as error:
            announce(f"{error}; a child's records wait in {root}, for `python -m tunedb drain`")


def _outbox_like(address: str, root: Path) -> Outbox:
    """The newest one for that folder. With none, credentials come from the environment."""
    for (endpoint, known_root), outbox in reversed(list(_outboxes.items())):
        if (endpoint.address, known_root) == (address, root):
            return outbox
    return outbox_for(connect(Endpoint.of(address)), root)


def _finish() -> None:
    global _finished_pid
    if _finished_pid == os.getpid():
        return
    _finished_pid = os.getpid()
    for outbox in list(_outboxes.values()):
        outbox.stop()
    adopt_orphans()
    # Those with records of their own go first, since they may have the better credentials.
    for outbox in sorted(_outboxes.values(), key=lambda outbox: not outbox.pending):
        # What a child only inherited is its parent's to send.
        if outbox.is_in_use or family.is_head():
            outbox.finish(time.monotonic() + EXIT_TIMEOUT)
    family.tidy_up()
    disconnect_all()


def _finish_last(_: object = None) -> None:
    """Has multiprocessing call `_finish` at exit, after it has ended and joined the children.

    It does so in its own children too, which leave without running atexit's functions.
    """
    multiprocessing.util.Finalize(None, _finish, exitpriority=-1)


def _after_fork() -> None:
    for outbox in _outboxes.values():
        outbox.reset()
    # After a plain fork, multiprocessing's own exit trips over the parent's children.
    atexit.register(_finish)


_finish_last()
# A child of multiprocessing starts by forgetting every `Finalize`.
multiprocessing.util.register_after_fork(_finish, _finish_last)
os.register_at_fork(after_in_child=_after_fork)
