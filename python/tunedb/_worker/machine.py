"""The cores and memory that this process may use, which in a container are not the host's."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path, PurePosixPath
from typing import Iterator


def resources(root: Path = Path("/")) -> dict[str, str]:
    """The quantities of "cpu" and "memory". `root` holds the folders `proc` and `sys`."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    millicores = min([1000 * cores, *_cpu_quotas(root)])
    installed_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    memory_bytes = min([installed_bytes, *_memory_limits(root)])
    return {"cpu": f"{millicores}m", "memory": f"{memory_bytes // 2**20}Mi"}


def _cpu_quotas(root: Path) -> Iterator[int]:
    """In thousandths of a core."""
    for group in _control_groups(root, "cpu"):
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        quota_and_period = _numbers(group / "cpu.max") or version_1
        if len(quota_and_period) == 2:
            quota, period = quota_and_period
            yield 1000 * quota // period


def _memory_limits(root: Path) -> Iterator[int]:
    for group in _control_groups(root, "memory"):
        yield from _numbers(group / "memory.max")
        yield from _numbers(group / "memory.limit_in_bytes")


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, since each one's limit holds.

    In a container most of them do not exist, and the topmost is the container's own.
    """
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        is_version_2 = not controllers
        if is_version_2 or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / ("" if is_version_2 else controller)
            group = PurePosixPath(path.lstrip("/"))
            yield from (mount / folder for folder in [group, *group.parents])


def _numbers(file: Path) -> list[int]:
    """It leaves out "max" and -1, which mean that there is no limit."""
    return [int(word) for word in _read(file).split() if word.isdigit()]


def _read(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text()
    return ""
