"""Writes `tests/pinned/1`: a release 1 database where newer rules pick other winners.

Only release 1's binary may write it:

    TUNEDB_BIN=RELEASE_1 PYTHONPATH=python:python/tests \
        scripts/with-postgres .tools/py-dev/bin/python -m releases.pinned tests/pinned/1
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from releases import answers, freeze, samples
from support import BINARY

GEMM = ["--workload", '["gemm", 64]']
CONV = ["--workload", '["conv", 3]']
FFT = ["--workload", '["fft", 8]']
MOE_FILE = "E=12,N=768,device_name=NVIDIA_X100.json"
OLD_HASH, NEW_HASH = "A" * 52, "B" * 52


def _trials(*trials):
    lines = []
    for key, label, toolchain, tile, cost, timestamp in trials:
        line = {"tunedb": 1, "tuner": "mine", "key": key, "label": label, "toolchain": toolchain}
        outcome = {"costs": [cost]} if cost else {"verdict": "failed"}
        lines.append({**line, "config": {"tile": tile}, "timestamp": timestamp, **outcome})
    return "".join(f"{json.dumps(line)}\n" for line in lines)


def _moe_file(block):
    sizes = {"BLOCK_SIZE_M": block, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 128, "GROUP_SIZE_M": 1}
    return json.dumps({"16": {**sizes, "num_warps": 4, "num_stages": 3}})


def _triton_file(block, milliseconds):
    config = {"kwargs": {"BT": block}, "num_warps": 4, "num_ctas": 1, "num_stages": 2}
    return json.dumps({"key": [128], "configs_timings": [[config, [milliseconds] * 3]]})


def first_files():
    trials = _trials(
        (["gemm", 64], "box", "gcc 12", 8, 0.001, 100),
        (["gemm", 64], "box", "gcc 12", 16, 0.002, 101),
        (["conv", 3], "box", "", 8, 0.001, 100),
        (["conv", 3], "box", "", 16, 0.002, 101),
        (["fft", 8], "NVIDIA H200", "", 8, 0.002, 100),
    )
    return [
        samples.File("first.jsonl", trials, []),
        samples.File(f"before/{MOE_FILE}", _moe_file(16), []),
        samples.File(f"{OLD_HASH}/scan.autotune.json", _triton_file(32, 0.01), ["--device", "box"]),
    ]


def later_files():
    """A slower compiler, two failures, another spelling, a retuned file and an edited kernel."""
    trials = _trials(
        (["gemm", 64], "box", "gcc 13", 8, 0.003, 200),
        (["conv", 3], "box", "", 8, None, 200),
        (["conv", 3], "box", "", 8, None, 201),
        (["fft", 8], "NVIDIA_H200", "", 16, 0.001, 200),
    )
    return [
        samples.File("later.jsonl", trials, []),
        samples.File(f"after/{MOE_FILE}", _moe_file(64), []),
        samples.File(f"{NEW_HASH}/scan.autotune.json", _triton_file(64, 0.02), ["--device", "box"]),
    ]


def best_questions(database):
    """By the name of the case, the query whose winner the newer rules change."""

    def only_workload(tuner):
        (workload,) = answers.ask(database, ["workloads", "--tuner", tuner])["output"]
        return ["--workload", workload["id"]]

    return {
        "two toolchains": ["best", *GEMM, "--device", "box"],
        "failures": ["best", *CONV, "--device", "box"],
        "two spellings": ["best", *FFT, "--device", "NVIDIA H200"],
        "retuned file": ["best", *only_workload("vllm_moe"), "--device", "NVIDIA_X100"],
        "two hashes": ["best", *only_workload("triton"), "--device", "box"],
    }


def questions(database):
    best = list(best_questions(database).values())
    at_the_end = [
        *best,
        *([*question, "--rank", "median"] for question in best),
        ["best", *GEMM, "--device", "box", "--toolchain", "gcc 13"],
        ["best", *GEMM, "--device", "box", "--toolchain", "gcc 14", "--policy", "closest"],
        ["best", *FFT],
        ["best", *FFT, "--device", "NVIDIA_H200"],
        ["best", *FFT, "--device", "AMD_Instinct_MI300X", "--policy", "closest"],
        ["devices"],
        ["workloads"],
        ["workloads", "--device", "NVIDIA_H200"],
        ["records"],
        ["records", "--device", "NVIDIA H200"],
        ["records", *CONV, "--top", "2"],
        ["profile", *GEMM],
        ["export", "--format", "tunedb", "--best"],
        ["export", "--format", "vllm_moe"],
        ["export", "--format", "triton", "--best"],
    ]
    return [
        *([*question, "--at", "first"] for question in best),
        *([*question, "--at", "last"] for question in at_the_end),
        ["watch", "--after", "0", "--until", "last"],
    ]


def write(folder, database):
    for snapshot, files in [("first", first_files()), ("last", later_files())]:
        samples.import_files(database, files)
        answers.ask(database, ["snapshot", "create", snapshot])
    folder.mkdir(parents=True)
    subprocess.run([BINARY, "backup", folder / "tunedb.sqlite", "--db", database], check=True)
    freeze.freeze_postgres(database, folder)
    asked = [answers.ask(database, question) for question in questions(database)]
    freeze.write_lines(folder / "answers.jsonl", map(answers.frozen, asked))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(sys.argv[1]), Path(temporary) / "tunedb.sqlite")
