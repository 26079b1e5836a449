"""Lets a process find the records of its children that were ended before they could send them.

A pool ends its workers with a signal, and a forked child often leaves through `os._exit`. Neither
runs any Python code, and a signal handler would keep a worker that is stuck in a kernel alive. So a
child leaves a note that says where its records are, and holds the note's lock while it lives. The
head of the family, which is the first process that imported this package, reads the free notes.
"""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
from pathlib import Path
from typing import NamedTuple

from . import folder


class Note(NamedTuple):
    """Where a child's records are. It has no credentials, since it is written to disk."""

    address: str
    root: str
    author: str


class _Family(NamedTuple):
    head_pid: int
    notes: str
    """The folder of the notes. The first child that needs it makes it."""


def _family() -> _Family:
    # Every start method of multiprocessing hands this dictionary down, and so does a plain fork.
    inherited = multiprocessing.current_process()._config  # type: ignore[attr-defined]
    if "tunedb" not in inherited:
        temporary = Path(os.environ.get("TMPDIR") or "/tmp").absolute()
        notes = temporary / f"tunedb-children-{os.urandom(16).hex()}"
        # A plain tuple can be unpickled without importing this package.
        inherited.setdefault("tunedb", (os.getpid(), str(notes)))
    return _Family(*inherited["tunedb"])


def is_head() -> bool:
    return _family().head_pid == os.getpid()


def may_be_terminated() -> bool:
    """Whether this process is one that its parent ends without warning, such as a pool's."""
    return multiprocessing.current_process().daemon


def leave_note(note: Note) -> Path | None:
    """Gives the note's file, or None if no other process will look for this one's records."""
    if is_head():
        return None
    path = Path(_family().notes, f"{note.author}.note")
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        descriptor = None
        while descriptor is None and path.parent.stat().st_uid == os.geteuid():
            descriptor = folder.hold(path)
        if descriptor is not None:
            os.write(descriptor, json.dumps(note).encode())
            return path
    return None


def take_notes_of_the_dead() -> list[Note]:
    """Gives each note once, and only to the head."""
    notes = _family().notes
    if not is_head() or not os.access(notes, os.F_OK):
        return []
    taken = []
    with contextlib.suppress(OSError):
        # A note says where to send this process's token, so no other user may have written it.
        if Path(notes).stat().st_uid != os.geteuid():
            return []
        for path in Path(notes).iterdir():
            with folder.claimed(path) as text:
                if text is not None:
                    path.unlink()
                if text:
                    taken.append(Note(*json.loads(text)))
    return taken


def tidy_up() -> None:
    """Removes the folder of the notes, unless a child is still alive."""
    if is_head():
        with contextlib.suppress(OSError):
            Path(_family().notes).rmdir()


# The family must exist before its first child does.
_family()
