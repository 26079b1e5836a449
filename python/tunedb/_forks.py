"""Keeps every thread out of gRPC while the process forks.

gRPC prepares for a fork only if no thread is inside it. Otherwise the child may hang or abort. So
each use of gRPC is a `Visit`. A fork holds new visits back and waits for those in progress. It cuts
off a slow one that can be made again, so that a silent server does not hold up the fork.
"""

from __future__ import annotations

import os
import threading
import time
from typing import Callable

from ._errors import announce

LONGEST_WAIT = 5.0
"""The seconds after which a fork goes ahead beside a call that cannot be cut off."""
_POLL_SECONDS = 0.02


class CutOffByFork(Exception):
    """A fork ended the call, and closed its channel. The server is not at fault."""


class Visit:
    """One thread's stay in gRPC, as a `with` block."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self._cut_off: Callable[[], None] | None = None
        self._cut_off_at = 0.0
        self._was_cut_off = False

    def __enter__(self) -> Visit:
        _gate.enter(self)
        return self

    def __exit__(self, *_: object) -> None:
        _gate.leave(self)

    def allow_cut_off(self, cut_off: Callable[[], None], after_seconds: float) -> None:
        """Lets a fork call `cut_off`, from its own thread, to end this visit."""
        self._cut_off_at = time.monotonic() + after_seconds
        self._cut_off = cut_off

    def forbid_cut_off(self) -> bool:
        """Gives whether that came too late."""
        with _gate.changed:
            self._cut_off = None
            return self._was_cut_off

    def cut_off_if_due(self) -> None:
        if self._cut_off and not self._was_cut_off and time.monotonic() >= self._cut_off_at:
            self._was_cut_off = True
            self._cut_off()


class _Gate:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self._visits: set[Visit] = set()
        self._forking_threads: set[int] = set()

    def enter(self, visit: Visit) -> None:
        with self.changed:
            while self._forking_threads and not self._is_awaited(visit.thread):
                self.changed.wait()
            self._visits.add(visit)

    def leave(self, visit: Visit) -> None:
        with self.changed:
            self._visits.discard(visit)
            if self._forking_threads:
                self.changed.notify_all()

    def close(self) -> None:
        """Returns once no other thread is in gRPC, or has stayed for too long."""
        # The margin lets a visit that is cut off at the last moment leave.
        deadline = time.monotonic() + LONGEST_WAIT + 1
        with self.changed:
            self._forking_threads.add(threading.get_ident())
            while visits := self._visits_of_other_threads():
                if time.monotonic() > deadline:
                    announce(
                        "this process forks while another thread is in a long call, such as an "
                        "import. The child's own calls may hang or fail; start it with `spawn`"
                    )
                    return
                for visit in visits:
                    visit.cut_off_if_due()
                self.changed.wait(_POLL_SECONDS)

    def open(self) -> None:
        with self.changed:
            self._forking_threads.discard(threading.get_ident())
            self.changed.notify_all()

    def _visits_of_other_threads(self) -> list[Visit]:
        visits = self._visits.copy()
        return [visit for visit in visits if visit.thread not in self._forking_threads]

    def _is_awaited(self, thread: int) -> bool:
        """A signal handler or a finalizer may call from a thread that the fork depends on."""
        is_inside = any(visit.thread == thread for visit in self._visits.copy())
        return is_inside or thread in self._forking_threads


_gate = _Gate()


def _replace_gate() -> None:
    global _gate
    _gate = _Gate()


os.register_at_fork(
    before=lambda: _gate.close(),
    after_in_parent=lambda: _gate.open(),
    after_in_child=_replace_gate,
)
