"""A home-made tuner, which finds the best block size for hashing a buffer.

python examples/custom_tuner.py 127.0.0.1:50051
"""

from __future__ import annotations

import hashlib
import inspect
import platform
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


# With these, times from before an edit or an upgrade do not compete with later ones.
code = hashlib.sha256(inspect.getsource(measure).encode()).hexdigest()[:16]
toolchain = f"python {platform.python_version()}"
db = tunedb.Client(sys.argv[1], device=tunedb.local_device(), code=code, toolchain=toolchain)
workload = ["sha256", len(DATA)]
for block in (64, 4096, 262144):
    db.submit(workload, {"block": block}, measure(block))
best = db.best(workload)
print("best:", best.config)
print("caveats:", ", ".join(best.caveats) or "none")
