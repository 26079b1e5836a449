"""Tunes a matrix product with TVM's MetaSchedule, and compiles the best stored record.

python examples/tune_meta_schedule.py 127.0.0.1:50051
"""

import sys
import tempfile

import tvm
from tvm import te
from tvm.s_tir import meta_schedule as ms

import tunedb

a = te.placeholder((64, 64), name="A")
b = te.placeholder((64, 64), name="B")
k = te.reduce_axis((0, 64), "k")
c = te.compute((64, 64), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
matmul = te.create_prim_func([a, b, c])
target = tvm.target.Target({"kind": "llvm", "num-cores": 1})

# In place of ms.database.JSONDatabase(work_dir=...).
database = tunedb.meta_schedule.Database(sys.argv[1], target=target, device=tunedb.local_device())

with tempfile.TemporaryDirectory() as logs:
    ms.tune_tir(
        matmul,
        target,
        logs,
        max_trials_global=4,
        database=database,
        strategy=database.skip_measured("replay-trace"),
        cost_model="random",
        # A build process takes long to start, and may pass the usual limit of 30 seconds.
        builder=ms.builder.LocalBuilder(max_workers=1, timeout_sec=300),
    )

schedule = ms.tir_integration.compile_tir(database, matmul, target)
tvm.compile(schedule.mod, target=target)
print(f"compiled the best of {len(database)} stored trials")
