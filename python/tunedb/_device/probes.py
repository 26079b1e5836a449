"""Reads what the system and the vendors' tools say. What is missing says nothing."""

from __future__ import annotations

import contextlib
import re
import subprocess
from pathlib import Path


def values(label: str, text: str) -> list[str]:
    """The value of each line such as `label: value` or `prefix: label: value`."""
    pattern = rf"(?:^|:)[ \t]*{label}[ \t]*:[ \t]*(\S.*)$"
    return re.findall(pattern, text, flags=re.IGNORECASE | re.MULTILINE)


def value(label: str, text: str) -> str:
    return next(iter(values(label, text)), "").strip()


def read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def output(*command: str) -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, check=True, timeout=20)
        return done.stdout.decode(errors="replace")
    return ""
