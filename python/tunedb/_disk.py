"""Makes a file's content outlive a power cut."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import IO


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
    # On macOS that leaves the data in the drive's cache. Network file systems refuse this step.
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with contextlib.suppress(OSError):
            fcntl.fcntl(file.fileno(), full_sync)
