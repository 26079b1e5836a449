"""Counts the hits and misses of all processes under `tunedb run`.

Each event is appended to one file at once, so it counts however its process ends.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

FILE_VARIABLE = "TUNEDB_RUN_TALLY"


@dataclass
class Tally:
    hits: int = 0
    misses: int = 0
    trials_saved: int = 0
    trials_run: int = 0

    def summary(self) -> str:
        if self.hits + self.misses == 0:
            return "no GPU kernel asked for a config"
        return (
            f"{counted(self.hits, 'hit', 'hits')}, {counted(self.misses, 'miss', 'misses')}, "
            f"{counted(self.trials_saved, 'trial', 'trials')} saved, {self.trials_run} run"
        )


def counted(number: int, one: str, several: str) -> str:
    return f"{number} {one if number == 1 else several}"


@contextlib.contextmanager
def new_file() -> Iterator[str]:
    """Gives the path of an empty tally, or "" if no file can be made."""
    path = ""
    with contextlib.suppress(OSError):
        descriptor, path = tempfile.mkstemp(prefix="tunedb-")
        os.close(descriptor)
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            Path(path).unlink()


def summary(path: str) -> str:
    """The command may have emptied the temporary folder, or filled its disk."""
    try:
        return read(Path(path)).summary()
    except (OSError, ValueError):
        return "hits and misses were not counted, since no temporary file could be kept"


def add(trials_run: int, trials_saved: int) -> None:
    """Notes one choice of a config. Outside `tunedb run` it does nothing."""
    path = os.environ.get(FILE_VARIABLE)
    if not path:
        return
    # A daemon may outlive the run and its file.
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        with os.fdopen(descriptor, "w", encoding="ascii") as file:
            file.write(f"{trials_run} {trials_saved}\n")


def read(path: Path) -> Tally:
    tally = Tally()
    for line in path.read_text(encoding="ascii").splitlines():
        trials_run, trials_saved = map(int, line.split())
        tally.trials_run += trials_run
        tally.trials_saved += trials_saved
        if trials_run == 0:
            tally.hits += 1
        else:
            tally.misses += 1
    return tally
