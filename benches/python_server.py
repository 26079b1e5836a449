"""The server that the Python benchmarks run against: $TUNEDB_BIN, by default the release build."""

from __future__ import annotations

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]
BINARY = os.environ.get("TUNEDB_BIN") or str(ROOT / "target" / "release" / "tunedb")


@contextmanager
def serve() -> Iterator[tuple[str, Path]]:
    """Gives the address of a new, empty server and a scratch folder, which also holds the spool."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TUNEDB_SPOOL"] = f"{folder}/spool"
        command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--db", f"{folder}/tunedb.sqlite"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                yield server.stdout.readline().split()[-1], Path(folder)
            finally:
                server.terminate()
