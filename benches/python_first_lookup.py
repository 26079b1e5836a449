"""The time from opening 10,000 MetaSchedule records to the first compile, against JSONDatabase.

    PYTHONPATH=python .tools/py-tvm/bin/python benches/python_first_lookup.py

The traces are real candidates for ten matrix products; their times are made up. Each run is a new
process that has imported TVM, and asks for a workload that the server has not been asked for.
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

import tvm
from python_server import serve
from tvm import te
from tvm.s_tir import meta_schedule as ms

RECORDS = 10_000
TRACES = 25
ROWS = [32 * number for number in range(1, 11)]
TARGET = tvm.target.Target({"kind": "llvm", "num-cores": 1})


def matmul(rows: int) -> Any:
    a = te.placeholder((rows, 128), name="A")
    b = te.placeholder((128, 128), name="B")
    k = te.reduce_axis((0, 128), "k")
    product = te.compute((rows, 128), lambda i, j: te.sum(a[i, k] * b[k, j], k), name="C")
    return te.create_prim_func([a, b, product])


def candidates(rows: int) -> tuple[Any, list[Any]]:
    """A matrix product's module, and some schedules that MetaSchedule would try for it."""
    # Registering tensor intrinsics takes 25 seconds, and a plain LLVM target uses none.
    sys.modules["tvm.s_tir.tensor_intrin"] = types.ModuleType("tensor_intrin")
    context = ms.TuneContext(
        matmul(rows),
        target=TARGET,
        space_generator="post-order-apply",
        search_strategy="replay-trace",
        rand_state=1,
        num_threads=1,
    )
    context.pre_tuning(TRACES, TRACES, context.generate_design_space())
    return context.mod, list(context.generate_measure_candidates())


def write_files(folder: str) -> None:
    database = ms.database.JSONDatabase(work_dir=folder)
    generator = random.Random(1)
    for module, schedules in map(candidates, ROWS):
        workload = database.commit_workload(module)
        for candidate in generator.choices(schedules, k=RECORDS // len(ROWS)):
            seconds = [generator.uniform(1e-4, 1e-2)]
            record = ms.database.TuningRecord(
                candidate.sch.trace, workload, seconds, TARGET, candidate.args_info
            )
            database.commit_tuning_record(record)


def look_up(kind: str, location: str, rows: str) -> None:
    """One run, which prints its times and the trace that it chose."""
    function = matmul(int(rows))
    start = time.perf_counter()
    if kind == "json":
        imported = start
        database = ms.database.JSONDatabase(work_dir=location)
    else:
        # The import is timed too, so it cannot be at the top of the file.
        from tunedb.meta_schedule import Database

        imported = time.perf_counter()
        database = Database(location, target=TARGET, device="bench", strict=True)
    schedule = ms.tir_integration.compile_tir(database, function, TARGET)
    end = time.perf_counter()
    run = {"lookup": end - imported, "with_import": end - start, "trace": str(schedule.trace)}
    print(json.dumps(run))


def look_up_in_new_process(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([sys.executable, __file__, *map(str, arguments)]))


def main() -> None:
    import tunedb

    with serve() as server:
        write_files(str(server.folder))
        imported = tunedb.Client(server.address, device="bench").import_log(server.folder)
        assert imported.added == RECORDS
        ours = [look_up_in_new_process("tunedb", server.address, rows) for rows in ROWS[:5]]
        peer = look_up_in_new_process("json", server.folder, ROWS[0])
    assert peer["trace"] == ours[0]["trace"], "the two chose different schedules"

    print(f"{'JSONDatabase':36}{peer['lookup']:8.3f} s")
    titles = {"lookup": "tunedb, median of 5", "with_import": "tunedb with its own import"}
    for figure, title in titles.items():
        seconds = statistics.median(run[figure] for run in ours)
        print(f"{title:36}{seconds:8.3f} s   {peer['lookup'] / seconds:.0f}x faster")


if __name__ == "__main__":
    if sys.argv[1:]:
        look_up(*sys.argv[1:])
    else:
        main()
