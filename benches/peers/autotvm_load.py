"""Prints the seconds that AutoTVM takes to load a log and answer a file of queries."""

import json
import logging
import sys
import time
from pathlib import Path

import tvm
from tvm import autotvm


def as_tuples(value: object) -> object:
    """AutoTVM's keys are tuples, which JSON turned into lists."""
    if isinstance(value, list):
        return tuple(as_tuples(item) for item in value)
    return value


def main(log: str, queries: str) -> None:
    logging.disable(logging.WARNING)
    started = time.perf_counter()
    history = autotvm.apply_history_best(log)
    for query in map(json.loads, Path(queries).read_text().splitlines()):
        config = history.query(tvm.target.Target(query["target"]), as_tuples(query["workload"]))
        if config.is_fallback:
            sys.exit(f"AutoTVM missed {query}")
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
