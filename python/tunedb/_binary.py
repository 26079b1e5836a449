"""Finds the `tunedb` program, which the platform wheels install beside this package."""

from __future__ import annotations

import os
import shutil
import site
import sysconfig
from pathlib import Path

from ._errors import NotFound


def find() -> Path:
    """The program that $TUNEDB_BIN names, else this installation's, else the one on PATH."""
    if os.environ.get("TUNEDB_BIN"):
        return Path(os.environ["TUNEDB_BIN"]).absolute()
    folders = [
        # That of `pip install --target`.
        str(Path(__file__).resolve().parents[1] / "bin"),
        sysconfig.get_path("scripts"),
        str(Path(site.getuserbase(), "bin")),
        *os.get_exec_path(),
    ]
    found = shutil.which("tunedb", path=os.pathsep.join(folders))
    if found is None:
        raise NotFound(
            "the tunedb program is not installed, only the Python client. Install the wheel for "
            "Linux on x86-64 or Arm, or build the program with `cargo install --locked --path .`"
        )
    return Path(found)
