"""How long a submit holds up a tuning loop, as a ratio to appending the same record to a log.

    PYTHONPATH=python .tools/py-tvm/bin/python benches/python_submit.py

Records come in bursts with a pause between, as a tuner's batches do, while the sender runs in the background.
The ways of storing take turns, so that all see the same machine.
"""

from __future__ import annotations

import json
import statistics
import time
from pathlib import Path
from typing import Any, Callable

from python_first_lookup import TARGET, candidates
from python_server import ROOT, serve
from tvm.s_tir import meta_schedule as ms

import tunedb

ROUNDS = 300
PAUSE_SECONDS = 0.005
SAMPLE = json.loads((ROOT / "tests/data/autotvm/tuned.json.log").read_text().splitlines()[0])


def new_line() -> str:
    return json.dumps({**SAMPLE, "result": [[0.001], 0, 1.0, time.time_ns() / 1e9]})


def new_trial() -> tuple[Any, ...]:
    return ["gemm", 512, 512, 512], {"tile": [8, 16], "unroll": time.time_ns()}, [0.001, 0.002]


def compare(title: str, new: Callable[[], Any], ways: dict[str, Callable[[Any], object]], burst: int) -> None:
    """The first way is ours."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, store in ways.items():
            time.sleep(PAUSE_SECONDS)
            records = [new() for _ in range(burst)]
            start = time.perf_counter()
            for record in records:
                store(record)
            times[name].append((time.perf_counter() - start) / burst * 1e6)
    print(f"{title}, {burst} at a time: microseconds a record, median and mean")
    ours = next(iter(times.values()))
    for name, each in times.items():
        median, mean = statistics.median(each), statistics.mean(each)
        ratios = f"ours takes {statistics.median(ours) / median:.2f}x and {statistics.mean(ours) / mean:.2f}x"
        print(f"  {name:28}{median:8.1f}{mean:8.1f}   {'' if each is ours else ratios}")


def meta_schedule_ways(
    client: tunedb.Client, folder: Path
) -> tuple[Callable[[], Any], dict[str, Callable[[Any], object]]]:
    ours = tunedb.meta_schedule.Database(client, target=TARGET)
    peer = ms.database.JSONDatabase(work_dir=str(folder))
    module, (candidate, *_) = candidates(128)
    workload = peer.commit_workload(module)

    def new() -> Any:
        return ms.database.TuningRecord(candidate.sch.trace, workload, [time.monotonic()], TARGET, candidate.args_info)

    return new, {"tunedb's Database": ours.commit_tuning_record, "JSONDatabase": peer.commit_tuning_record}


def main() -> None:
    with serve() as (address, folder), (folder / "open.log").open("a") as log:
        client = tunedb.Client(address, device="bench", timeout=300)

        def reopen(line: str) -> None:
            with (folder / "reopened.log").open("a") as file:
                file.write(line + "\n")

        def flush(line: str) -> None:
            log.write(line + "\n")
            log.flush()

        def encode(trial: tuple[Any, ...]) -> str:
            return json.dumps({"key": trial[0], "config": trial[1], "costs": trial[2], "timestamp": time.time()})

        line_ways: dict[str, Callable[[Any], object]] = {
            "Client.submit_line": client.submit_line,
            "open, append, close": reopen,
            "write and flush an open log": flush,
        }
        trial_ways: dict[str, Callable[[Any], object]] = {
            "Client.submit": lambda trial: client.submit(*trial),
            "open, append, close": lambda trial: reopen(encode(trial)),
            "write and flush an open log": lambda trial: flush(encode(trial)),
        }
        new_record, record_ways = meta_schedule_ways(client, folder)
        for burst in (1, 64):
            compare("A MetaSchedule record", new_record, record_ways, min(burst, 8))
            compare("An AutoTVM line", new_line, line_ways, burst)
            compare("Plain values, encoded as JSON", new_trial, trial_ways, burst)
        delivery = client.flush()
        assert (delivery.added, delivery.refused) == (ROUNDS * (2 * (1 + 64) + 1 + 8), 0), delivery


if __name__ == "__main__":
    main()
