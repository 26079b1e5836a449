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

from python_server import BINARY, ROOT

import tunedb

RECORDS = 200_000
HEARTBEATS = 1000
LOOKUPS = 5000


def write_log(path: Path) -> None:
    lines, chance = (ROOT / "examples/x86.log").read_text().splitlines(), random.Random(0)
    with path.open("w") as log:
        for index in range(RECORDS):
            record = json.loads(lines[index % len(lines)])
            costs = [cost * chance.uniform(1, 2) for cost in record["result"][0]]
            record["result"][0], record["result"][3] = costs, 1.7e9 + index + chance.random()
            print(json.dumps(record), file=log)


def output(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def measure(database: str, log: Path) -> None:
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--db", database]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout

        def cpu_seconds() -> float:
            user, system = Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]
            return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

        def report(what: str, calls: int, call: Callable[[], object], items: int = 1) -> None:
            cpu, started = cpu_seconds(), time.perf_counter()
            for _ in range(calls):
                call()
            rate, each = calls * items / (time.perf_counter() - started), (cpu_seconds() - cpu) / (calls * items)
            print(f"  {what}: {rate:.0f} a second, {each * 1e6:.1f} us of the server's CPU each")

        try:
            client = tunedb.Client(server.stdout.readline().split()[-1], device="box", timeout=60, strict=True)
            report("imported record", 1, lambda: client.import_log(log), RECORDS)
            client.register_worker()
            report("heartbeat", HEARTBEATS, client.heartbeat)
            workload = next(iter(client.workloads())).id
            report("cached lookup", LOOKUPS, lambda: client.best(workload))
            reader = client.replace(token=output(BINARY, "token", "create", "--role", "read", "--db", database))
            report("the same with a token", LOOKUPS, lambda: reader.best(workload))
        finally:
            server.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log, file = Path(folder, "big.log"), Path(folder, "tunedb.sqlite")
        write_log(log)
        print(f"{log.stat().st_size / RECORDS:.0f} bytes a line\nSQLite")
        measure(str(file), log)
        print(f"  {file.stat().st_size / RECORDS:.0f} bytes a record\nPostgreSQL")
        url = os.environ["TUNEDB_TEST_POSTGRES"] + "/postgres"
        measure(url, log)
        size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        print(f"  {int(output('psql', url, '-Atc', size)) / RECORDS:.0f} bytes a record")


if __name__ == "__main__":
    main()
