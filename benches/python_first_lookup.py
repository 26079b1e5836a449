"""From opening a database of 10,000 MetaSchedule records to the first compiled lookup, against JSONDatabase.

    PYTHONPATH=python .tools/py-tvm/bin/python benches/python_first_lookup.py

The traces are real candidates for ten matrix products; their times are made up. Each run is a new process that
has imported TVM, and asks for a workload that the server has not been asked for.
"""

from __future__ import annotations

import json
import random
import statistics
import subprocess
import sys
import time
import types
from typing import Any

from python_server import serve
from tvm.s_tir import meta_schedule as ms

import tvm
from tvm import te

RECORDS = 10_000
TRACES = 25
ROWS = [32 * number for number in range(1, 11)]
TARGET = tvm.target.Target({"kind": "llvm", "num-cores": 1})


def matmul(rows: int) -> Any:
    a, b = te.placeholder((rows, 128), name="A"), te.placeholder((128, 128), name="B")
    k = te.reduce_axis((0, 128), "k")
    return te.create_prim_func([a, b, te.compute((rows, 128), lambda i, j: te.sum(a[i, k] * b[k, j], k), name="C")])


def candidates(rows: int) -> tuple[Any, list[Any]]:
    """A matrix product's module, and some schedules that MetaSchedule would try for it."""
    # Registering tensor intrinsics takes 25 seconds, and a plain LLVM target uses none.
    sys.modules["tvm.s_tir.tensor_intrin"] = types.ModuleType("tensor_intrin")
    search = {"space_generator": "post-order-apply", "search_strategy": "replay-trace", "rand_state": 1}
    context = ms.TuneContext(matmul(rows), target=TARGET, num_threads=1, **search)
    context.pre_tuning(TRACES, TRACES, context.generate_design_space())
    return context.mod, list(context.generate_measure_candidates())


def write_files(folder: str) -> None:
    database, generator = ms.database.JSONDatabase(work_dir=folder), random.Random(1)
    for module, schedules in map(candidates, ROWS):
        workload = database.commit_workload(module)
        for each in generator.choices(schedules, k=RECORDS // len(ROWS)):
            seconds = [generator.uniform(1e-4, 1e-2)]
            record = ms.database.TuningRecord(each.sch.trace, workload, seconds, TARGET, each.args_info)
            database.commit_tuning_record(record)


def look_up(kind: str, place: str, rows: str) -> None:
    function = matmul(int(rows))
    start = time.perf_counter()
    if kind == "json":
        opened = start
        database = ms.database.JSONDatabase(work_dir=place)
    else:
        from tunedb.meta_schedule import Database

        opened = time.perf_counter()
        database = Database(place, target=TARGET, device="bench", strict=True)
    schedule = ms.tir_integration.compile_tir(database, function, TARGET)
    end = time.perf_counter()
    print(json.dumps([end - opened, end - start, str(schedule.trace)]))


def in_new_process(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([sys.executable, __file__, *map(str, arguments)]))


def main() -> None:
    import tunedb

    with serve() as (address, folder):
        write_files(str(folder))
        assert tunedb.Client(address, device="bench").import_log(folder).added == RECORDS
        ours = [in_new_process("tunedb", address, rows) for rows in ROWS[:5]]
        peer, _, trace = in_new_process("json", folder, ROWS[0])
    assert trace == ours[0][2], "the two chose different schedules"
    print(f"{'JSONDatabase':36}{peer:8.3f} s")
    for column, name in enumerate(["tunedb, median of 5", "tunedb with its own import"]):
        seconds = statistics.median(run[column] for run in ours)
        print(f"{name:36}{seconds:8.3f} s   {peer / seconds:.0f}x faster")


if __name__ == "__main__":
    if sys.argv[1:]:
        look_up(*sys.argv[1:])
    else:
        main()
