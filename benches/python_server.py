"""The server that the Python benchmarks use: $TUNEDB_BIN, by default the release build."""

from __future__ import annotations

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BINARY = os.environ.get("TUNEDB_BIN") or str(ROOT / "target" / "release" / "tunedb")


class Server(NamedTuple):
    address: str
    process_id: int
    folder: Path
    """A scratch folder, which also holds the spool."""


@contextmanager
def serve(database: str | None = None) -> Iterator[Server]:
    """Runs a server on `database`, by default a new and empty one."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TUNEDB_SPOOL"] = f"{folder}/spool"
        database = database or f"{folder}/tunedb.sqlite"
        command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--db", database]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                address = process.stdout.readline().split()[-1]
                yield Server(address, process.pid, Path(folder))
            finally:
                process.terminate()
