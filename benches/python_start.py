"""A new process that imports tunedb and gets one answer, against one that only imports gRPC.

    .tools/py-autotvm/bin/python benches/python_start.py

Each figure is the median time of a whole process, from its start to its end, with byte code cached.
The last two lines are milliseconds, first tunedb's and then the peer's, for benches/peers to read.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time

from python_server import ROOT, serve

ROUNDS = 41

STORE = """
import tunedb
with tunedb.Client(device="bench", strict=True) as client:
    client.submit("gemm", {"tile": 8}, 0.001)
"""

LOOK_UP = """
import tunedb
assert tunedb.Client(device="bench", strict=True).best("gemm").config == {"tile": 8}
"""

# Of protobuf, these are the modules that every generated file starts by importing.
IMPORT_ONLY = """
import grpc
from google.protobuf import descriptor, descriptor_pool, symbol_database
from google.protobuf.internal import builder
"""


def millis_of(program: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True)
    return (time.perf_counter() - started) * 1000


def main() -> None:
    with serve() as server:
        os.environ["TUNEDB_SERVER"] = server.address
        os.environ["PYTHONPATH"] = str(ROOT / "python")
        # The checkout has no byte code, so a first round writes it for both sides.
        os.environ["PYTHONPYCACHEPREFIX"] = str(server.folder / "byte-code")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for program in (STORE, LOOK_UP, IMPORT_ONLY):
            millis_of(program)
        rounds = [(millis_of(LOOK_UP), millis_of(IMPORT_ONLY)) for _ in range(ROUNDS)]

    ours, peer = map(statistics.median, zip(*rounds))
    print(f"tunedb with a lookup takes {ours / peer:.2f} times as long as the imports alone")
    print(f"{ours:.1f}")
    print(f"{peer:.1f}")


if __name__ == "__main__":
    main()
