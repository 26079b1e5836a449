"""A home-made tuner, which finds the best block size for hashing a buffer.

python examples/custom_tuner.py 127.0.0.1:50051
"""

from __future__ import annotations

import hashlib
import sys
import timeit

import tunedb

DATA = bytes(1 << 20)


def measure(block: int) -> list[float]:
    def run() -> None:
        digest = hashlib.sha256()
        for start in range(0, len(DATA), block):
            digest.update(DATA[start : start + block])

    return timeit.repeat(run, number=1, repeat=3)


db = tunedb.Client(sys.argv[1], device=tunedb.local_device())
workload = ["sha256", len(DATA)]
for block in (64, 4096, 262144):
    db.submit(workload, {"block": block}, measure(block))
print("best:", db.best(workload).config)
