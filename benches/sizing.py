"""What a record, a heartbeat and a lookup cost a server, on each engine. Linux only.

    PYTHONPATH=python scripts/with-postgres .tools/py-dev/bin/python benches/sizing.py

The records are the real lines of examples/x86.log, over and over with new costs and timestamps.
"""

from __future__ import annotations

import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

from python_server import BINARY, ROOT, Server, serve

import tunedb

RECORDS = 200_000
HEARTBEATS = 1000
LOOKUPS = 5000


def write_log(path: Path) -> None:
    lines = (ROOT / "examples/x86.log").read_text().splitlines()
    generator = random.Random(0)
    with path.open("w") as log:
        for index in range(RECORDS):
            record = json.loads(lines[index % len(lines)])
            costs, error_no, trial_time, _ = record["result"]
            new_costs = [cost * generator.uniform(1, 2) for cost in costs]
            timestamp = 1.7e9 + index + generator.random()
            record["result"] = [new_costs, error_no, trial_time, timestamp]
            print(json.dumps(record), file=log)


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def cpu_seconds(server: Server) -> float:
    user_ticks, system_ticks = Path(f"/proc/{server.process_id}/stat").read_text().split()[13:15]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def report(
    server: Server, title: str, call: Callable[[], object], calls: int, items_per_call: int = 1
) -> None:
    cpu_before = cpu_seconds(server)
    started = time.perf_counter()
    for _ in range(calls):
        call()
    items = calls * items_per_call
    rate = items / (time.perf_counter() - started)
    microseconds = (cpu_seconds(server) - cpu_before) / items * 1e6
    print(f"  {title}: {rate:.0f} a second, {microseconds:.1f} us of the server's CPU each")


def measure(database: str, log: Path) -> None:
    with serve(database) as server:
        client = tunedb.Client(server.address, device="box", timeout=60, strict=True)
        report(server, "imported record", lambda: client.import_log(log), 1, RECORDS)
        client.register_worker()
        report(server, "heartbeat", client.heartbeat, HEARTBEATS)
        workload = next(client.workloads()).id
        report(server, "cached lookup", lambda: client.best(workload), LOOKUPS)
        token = output(BINARY, "token", "create", "--role", "read", "--db", database)
        reader = client.replace(token=token)
        report(server, "the same with a token", lambda: reader.best(workload), LOOKUPS)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "big.log")
        write_log(log)
        print(f"{log.stat().st_size / RECORDS:.0f} bytes a line")

        print("SQLite")
        file = Path(folder, "tunedb.sqlite")
        measure(str(file), log)
        print(f"  {file.stat().st_size / RECORDS:.0f} bytes a record")

        print("PostgreSQL")
        url = os.environ["TUNEDB_TEST_POSTGRES"] + "/postgres"
        measure(url, log)
        size_query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        size = int(output("psql", url, "-Atc", size_query))
        print(f"  {size / RECORDS:.0f} bytes a record")


if __name__ == "__main__":
    main()
