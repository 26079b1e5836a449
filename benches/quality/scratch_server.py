"""A server on an empty database, for one benchmark. $TUNEDB_BIN names the binary."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from typing import Iterator

import tunedb


@contextlib.contextmanager
def scratch_client() -> Iterator[tunedb.Client]:
    binary = os.environ.get("TUNEDB_BIN", "target/release/tunedb")
    with tempfile.TemporaryDirectory() as folder:
        command = [binary, "serve", "--listen", "127.0.0.1:0", "--db", f"{folder}/db.sqlite"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                assert server.stdout
                address = server.stdout.readline().split()[-1]
                yield tunedb.Client(address, strict=True, timeout=600, spool=f"{folder}/spool")
            finally:
                server.terminate()
