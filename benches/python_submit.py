"""How long a submit holds up a tuning loop, as a ratio to appending the same record to a log.

    PYTHONPATH=python .tools/py-tvm/bin/python benches/python_submit.py

Records come in bursts with a pause between, as a tuner's batches do, while the sender runs in the
background. The ways of storing take turns, so that all see the same machine.
"""

from __future__ import annotations

import json
import statistics
import time
from pathlib import Path
from typing import Any, Callable, Dict, NamedTuple, TextIO

from python_first_lookup import TARGET, candidates
from python_server import ROOT, serve
from tvm.s_tir import meta_schedule as ms

import tunedb

ROUNDS = 300
PAUSE_SECONDS = 0.005
SAMPLE = json.loads((ROOT / "tests/data/autotvm/tuned.json.log").read_text().splitlines()[0])


Ways = Dict[str, Callable[[Any], object]]
"""Ways to store one record, by name. The first is ours."""


class Contest(NamedTuple):
    title: str
    new_record: Callable[[], Any]
    ways: Ways
    longest_burst: int = 64


class Trial(NamedTuple):
    key: Any
    config: Any
    costs: list[float]


def new_line() -> str:
    return json.dumps({**SAMPLE, "result": [[0.001], 0, 1.0, time.time_ns() / 1e9]})


def new_trial() -> Trial:
    config = {"tile": [8, 16], "unroll": time.time_ns()}
    return Trial(["gemm", 512, 512, 512], config, [0.001, 0.002])


def encode(trial: Trial) -> str:
    return json.dumps(
        {"key": trial.key, "config": trial.config, "costs": trial.costs, "timestamp": time.time()}
    )


def measure(contest: Contest, burst: int) -> dict[str, list[float]]:
    """For each way, the microseconds that a record took in each round."""
    times: dict[str, list[float]] = {name: [] for name in contest.ways}
    for _ in range(ROUNDS):
        for name, store in contest.ways.items():
            time.sleep(PAUSE_SECONDS)
            records = [contest.new_record() for _ in range(burst)]
            start = time.perf_counter()
            for record in records:
                store(record)
            times[name].append((time.perf_counter() - start) / burst * 1e6)
    return times


def show(times: dict[str, list[float]]) -> None:
    ours = next(iter(times.values()))
    for name, rounds in times.items():
        median = statistics.median(rounds)
        mean = statistics.mean(rounds)
        line = f"  {name:28}{median:8.1f}{mean:8.1f}"
        if rounds is not ours:
            median_ratio = statistics.median(ours) / median
            mean_ratio = statistics.mean(ours) / mean
            line += f"   ours takes {median_ratio:.2f}x and {mean_ratio:.2f}x"
        print(line)


def meta_schedule_contest(client: tunedb.Client, folder: Path) -> Contest:
    ours = tunedb.meta_schedule.Database(client, target=TARGET)
    peer = ms.database.JSONDatabase(work_dir=str(folder))
    module, schedules = candidates(128)
    candidate = schedules[0]
    workload = peer.commit_workload(module)

    def new_record() -> Any:
        return ms.database.TuningRecord(
            candidate.sch.trace, workload, [time.monotonic()], TARGET, candidate.args_info
        )

    ways: Ways = {
        "tunedb's Database": ours.commit_tuning_record,
        "JSONDatabase": peer.commit_tuning_record,
    }
    return Contest("A MetaSchedule record", new_record, ways, longest_burst=8)


def log_contests(client: tunedb.Client, folder: Path, open_log: TextIO) -> list[Contest]:
    def reopen(line: str) -> None:
        with (folder / "reopened.log").open("a") as file:
            file.write(line + "\n")

    def flush(line: str) -> None:
        open_log.write(line + "\n")
        open_log.flush()

    line_ways: Ways = {
        "Client.submit_line": client.submit_line,
        "open, append, close": reopen,
        "write and flush an open log": flush,
    }
    trial_ways: Ways = {
        "Client.submit": lambda trial: client.submit(*trial),
        "open, append, close": lambda trial: reopen(encode(trial)),
        "write and flush an open log": lambda trial: flush(encode(trial)),
    }
    return [
        Contest("An AutoTVM line", new_line, line_ways),
        Contest("Plain values, encoded as JSON", new_trial, trial_ways),
    ]


def main() -> None:
    with serve() as server, (server.folder / "open.log").open("a") as open_log:
        client = tunedb.Client(server.address, device="bench", timeout=300)
        contests = [
            meta_schedule_contest(client, server.folder),
            *log_contests(client, server.folder, open_log),
        ]
        submitted = 0
        for wanted_burst in (1, 64):
            for contest in contests:
                burst = min(wanted_burst, contest.longest_burst)
                print(f"{contest.title}, {burst} at a time: microseconds a record, median and mean")
                show(measure(contest, burst))
                submitted += ROUNDS * burst
        delivery = client.flush()
        assert delivery == tunedb.Delivery(added=submitted), delivery


if __name__ == "__main__":
    main()
