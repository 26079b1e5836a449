"""Ends all that an attempt has started, also what has left its process group.

Linux lists processes in /proc. On other systems only the group is ended.
"""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path


def kill(leader: int, mark: str) -> None:
    """Kills the leader's group, and every process that descends from it or has the `mark`.

    `mark` is a `NAME=VALUE` that only the leader was started with. It finds the processes whose
    parent has ended. The caller may be the leader.
    """
    # They are stopped first, so that none can start another, or lose its parent, meanwhile.
    stopped = {os.getpid()}
    while running := _members(leader, mark) - stopped:
        for pid in running:
            _signal(pid, signal.SIGSTOP)
        stopped |= running
    for pid in stopped - {os.getpid()}:
        _signal(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _members(leader: int, mark: str) -> set[int]:
    members = set()
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        pid = int(folder.name)
        # A process may have ended, or be another user's.
        with contextlib.suppress(OSError):
            # The command's name comes before these fields, and may hold any character.
            _, parent, group, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            parents[pid] = int(parent)
            if int(group) == leader or _has_mark(folder, mark):
                members.add(pid)
    while children := {pid for pid, parent in parents.items() if parent in members} - members:
        members |= children
    return members


def _has_mark(folder: Path, mark: str) -> bool:
    return os.fsencode(mark) in (folder / "environ").read_bytes().split(b"\0")


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
