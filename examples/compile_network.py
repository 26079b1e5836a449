"""Compiles a small network with MetaSchedule's stored winners. The server is $TUNEDB_SERVER.

python examples/compile_network.py --device pi4 --target '{"kind": "llvm", "num-cores": 1}'
"""

import argparse
import json
from typing import Any

import tvm
from tvm import relax
from tvm.s_tir import meta_schedule as ms

import tunedb


def network() -> Any:
    """Three layers. The first two have one shape, so there are two kernels to tune."""
    shapes = {"x": (16, 64), "first": (64, 64), "second": (64, 64), "third": (64, 8)}
    inputs = [relax.Var(name, relax.TensorType(shape, "float32")) for name, shape in shapes.items()]
    value, *layers = inputs
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            for weights in layers:
                value = builder.emit(relax.op.matmul(value, weights))
            output = builder.emit_output(value)
        builder.emit_func_output(output)
    return relax.get_pipeline("zero")(builder.get())


parser = argparse.ArgumentParser()
parser.add_argument("--target", required=True, type=json.loads, help="a TVM target, as JSON")
parser.add_argument("--device", help="the label of the hardware that will run the network")
parser.add_argument("--at", help="a snapshot to read, in place of the latest revision")
parser.add_argument("--files", help="an exported folder to read, in place of a server")
options = parser.parse_args()
target = tvm.target.Target(options.target)

if options.files:
    database = ms.database.JSONDatabase(work_dir=options.files, allow_missing=False)
else:
    # Without strict=True, a build that cannot reach the server would succeed, untuned.
    database = tunedb.meta_schedule.Database(
        target=target, device=options.device, at=options.at, rank="stable", strict=True
    )

with target, database:
    module = relax.transform.MetaScheduleApplyDatabase()(network())
tvm.compile(module, target=target).export_library("network.tar")

kernels = [function for name, function in module.functions.items() if name.name_hint != "main"]
tuned = [kernel for kernel in kernels if kernel.attrs.get("tirx.is_scheduled")]
print(f"wrote network.tar with {len(tuned)} of {len(kernels)} kernels tuned")
