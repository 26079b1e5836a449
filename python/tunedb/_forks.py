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
    """A stay in gRPC: a `with` block, or for a stream all the time from `begin` to `end`."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.is_given_up = False
        """Whether a fork has gone ahead beside it. Later forks then do not wait for it."""
        self._cut_off: Callable[[], None] | None = None
        self._cut_off_at = 0.0
        self._was_cut_off = False

    def __enter__(self) -> Visit:
        self.begin()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def begin(self) -> None:
        _gate.enter(self)

    def end(self) -> None:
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
        with _gate.changed:
            # The forking thread's own call cannot get any further meanwhile.
            is_due = time.monotonic() >= self._cut_off_at or self.thread == threading.get_ident()
            cut_off = self._cut_off if is_due and not self._was_cut_off else None
            self._was_cut_off |= bool(cut_off)
        if cut_off:
            cut_off()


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
        """Returns once no visit is left that is worth waiting for."""
        # The margin lets a visit that is cut off at the last moment leave.
        deadline = time.monotonic() + LONGEST_WAIT + 1
        with self.changed:
            self._forking_threads.add(threading.get_ident())
        while True:
            for visit in self._visits.copy():
                visit.cut_off_if_due()
            with self.changed:
                left = [visit for visit in self._visits.copy() if not visit.is_given_up]
                may_end = any(visit.thread not in self._forking_threads for visit in left)
                if not may_end or time.monotonic() > deadline:
                    break
                self.changed.wait(_POLL_SECONDS)
        for visit in left:
            visit.is_given_up = True
        if left:
            announce(
                "this process forks during a long call, such as an import or an export. "
                "The child's own calls may hang or fail; start it with `spawn`"
            )

    def open(self) -> None:
        with self.changed:
            self._forking_threads.discard(threading.get_ident())
            self.changed.notify_all()

    def _is_awaited(self, thread: int) -> bool:
        """A fork must not hold back a thread that it depends on, such as a stream's reader."""
        visits = [visit for visit in self._visits.copy() if not visit.is_given_up]
        return thread in self._forking_threads or any(visit.thread == thread for visit in visits)


_gate = _Gate()


def _replace_gate() -> None:
    global _gate
    _gate = _Gate()


os.register_at_fork(
    before=lambda: _gate.close(),
    after_in_parent=lambda: _gate.open(),
    after_in_child=_replace_gate,
)
