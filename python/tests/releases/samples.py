"""Fills a database and a spool with every kind of row, from the samples in tests/data."""

import itertools
import json
import subprocess
import time
from typing import NamedTuple

import tunedb
from support import BINARY, DATA, run_script
from tunedb._adapter import TunerClient

GEMM = ["gemm", 64]
AWKWARD_FILES = [
    "bad-costs.log",
    "mixed-versions.log",
    "lucky-outlier.log",
    "ansor-key-styles.json",
    "tunableop-old-library.csv",
    "E=24,N=640,device_name=NVIDIA_H200_NVL.json",
]
AITER_TABLE = "gfx,cu_num,M,N,K,kernelId,us,kernelName\ngfx942,304,16,64,64,8,5.5,k8\n"
RETUNED_TABLE = "E=8,N=256,device_name=NVIDIA_H20.json"
FFT = ["fft", 64]


class File(NamedTuple):
    """A file to import, with the command's flags for it."""

    name: str
    text: str
    flags: list


def _text(name, *line_numbers):
    """A sample file, or only some of its lines."""
    lines = (DATA / name).read_text().splitlines(keepends=True)
    if line_numbers:
        lines = [lines[number] for number in line_numbers]
    return "".join(lines)


_MODULES = _text("meta-schedule/database_workload.json").splitlines()
_TRACES = _text("meta-schedule/database_tuning_record.json").splitlines()
TUNED_MODULE = _MODULES[0]
TUNED_MODULES_TRACES = [line for line in _TRACES if line.startswith("[0,")][:2]
MISSED_MODULE = min(_MODULES[1:], key=len)


def module_key(module):
    return json.loads(module)[0]


def _moe_table(block):
    return json.dumps({"1": {"BLOCK_SIZE_M": block, "GROUP_SIZE_M": 1}})


def files():
    (triton,) = DATA.glob("triton/*/*.json")
    (helion,) = DATA.glob("helion/*.best_config")
    meta_schedule = "\n".join([TUNED_MODULE, *TUNED_MODULES_TRACES, ""])
    t4_flags = ["--device", "box-b", "--workload", '["scale", 1024]']
    return [
        File("autotvm.log", _text("autotvm/tuned.json.log", 0, 1, 2), []),
        File("pickled.log", _text("autotvm/tuned.pickle.log", 3, -1), []),
        *(File(name, _text(f"awkward/{name}"), []) for name in AWKWARD_FILES),
        File("database_tuning_record.json", meta_schedule, ["--device", "box-a"]),
        File("cache.json", _text("kernel-tuner/cpu-unclosed.json"), ["--device", "box-a"]),
        File("t4.json", _text("kernel-tuner/cpu-T4.json"), t4_flags),
        File(triton.name, triton.read_text(), ["--device", "h100"]),
        File(helion.name, helion.read_text(), []),
        File("a8w8_tuned_gemm.csv", AITER_TABLE, ["--toolchain", "aiter 0.1.9"]),
        File("flashinfer.json", _text("flashinfer/timed.json"), []),
        *(File(path.name, path.read_text(), []) for path in sorted(DATA.glob("miopen/*.txt"))),
        File("repeats.log", _text("autotvm/tuned.json.log", 0, 4, 4), ["--code", "4f2a9c1"]),
        # The table goes back to its first config, which renews that record.
        *(File(RETUNED_TABLE, _moe_table(block), []) for block in (16, 32, 16)),
    ]


def import_files(database, chosen):
    """Imports from standard input, so that no path is stored. Gives how many records were new."""
    added = 0
    for name, text, flags in chosen:
        command = [BINARY, "import", "-", "--source", name, *flags, "--db", str(database), "--json"]
        done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True)
        added += json.loads(done.stdout)["added"]
    return added


def fill(server):
    """Fills the server's database. Gives a valid token and a revoked one."""
    import_files(server.database, files())
    valid = _new_token(server, "--role", "admin", "--name", "kept")
    revoked = _new_token(server, "--role", "read", "--token", valid)
    server.cli("token", "revoke", revoked, "--token", valid)
    client = tunedb.Client(
        server.address, device="box-a", source="run-1", worker="rig", token=valid, timeout=60
    )
    _history(client.replace(target="llvm -mcpu=znver3", toolchain="gcc 12"))
    _evidence(client)
    _fleet(client)
    return {"valid": valid, "revoked": revoked}


def _new_token(server, *flags):
    (token,) = server.cli("token", "create", *flags)
    return token["secret"]


def _history(client):
    client.submit(GEMM, {"tile": 8}, [0.002, 0.004], trial_time=1.5, timestamp=100)
    client.submit(GEMM, {"tile": 16}, [0.002, 0.009], mean_cost=0.0025, timestamp=101)
    client.submit(GEMM, {"tile": 32}, error="out of memory \u2013 2 GiB", timestamp=102)
    client.submit(GEMM, {"tile": 2**60}, untimed=True, device="box-b", timestamp=103)
    client.submit({"n": 1.5}, "plain", 0.1, variant="v2", workload_name="odd key", timestamp=104)
    for source, cost in [("hot", 0.0001), ("doubted", 0.0035), ("mislabelled", 0.001)]:
        client.replace(source=source).submit(GEMM, {"tile": 4}, cost, timestamp=105)
    client.flush()
    client.snapshot("before")
    client.retract("the fan had stopped", source="hot")
    client.retract("looks wrong", source="doubted")
    client.restore(source="doubted")
    client.relabel("box-c", source="mislabelled")
    client.attach_tensors(GEMM, [tunedb.Tensor("a", [64, 64], "float32")])


def _evidence(client):
    """Codes and toolchains, with each way to overrule, undo or delete what they say."""
    trials = [
        ("old", "v1", "gcc 12", 8, 0.001),
        ("new", "v2", "gcc 12", 8, 0.002),
        ("new", "v2", "gcc 12", 16, 0.003),
        ("new", "v2", "gcc 12", 32, 0.0015),
        ("stale", "v2", "gcc 12", 64, 0.009),
        ("upgraded", "v2", "gcc 13", 8, 0.004),
    ]
    clock = itertools.count(1000)
    for source, code, toolchain, tile, cost in trials:
        run = client.replace(source=source, code=code, toolchain=toolchain)
        for _ in range(3):
            run.submit(FFT, {"tile": tile}, cost, timestamp=next(clock))
        run.flush()

    client.ban(FFT, {"tile": 32}, "computes wrong results")
    client.ban(name="fft", config={"tile": 16}, reason="a mistake")
    client.unban(name="fft", config={"tile": 16})
    client.alias_devices("box-a", "Box Alpha")
    client.relabel("box-z", source="old")
    client.revert(client.info().revision)
    assert client.purge(older_than=0, source="stale").purged == 3
    client.create_suite("net", [tunedb.SuiteEntry(FFT, count=4), ["fft", 128]])
    client.snapshot("after")


def _fleet(client):
    key = module_key(MISSED_MODULE)
    variant = client.workload(module_key(TUNED_MODULE)).variant
    missed = {"tuner": "meta_schedule", "variant": variant, "target": "llvm"}
    client.best(key, **missed)
    TunerClient("meta_schedule", client, {}).offer_module(key, variant, MISSED_MODULE)
    client.best(GEMM, target="llvm -mcpu=znver3", device="box-d", policy="closest")
    client.best(["fft", 8])
    client.best(FFT, code="v3")

    worker = {
        "resources": {"cpu": "500m", "nvidia.com/gpu": 2},
        "targets": ["llvm"],
        "tuners": ["custom"],
    }
    client.register_worker(timeout=3600, **worker)
    for size, error in [(1, None), (2, "no compiler")]:
        client.create_job(
            ["gemm", size], tuner="custom", attempts=1, resources={"nvidia.com/gpu": 1}
        )
        client.finish_job(client.lease_job(), error=error)
    client.cancel_job(client.create_job(["gemm", 3], tuner="custom").id)
    client.create_job(key, trials=500, priority=-1, **missed)
    client.create_job(FFT, code="v3", time_limit=7200, priority=-2)
    client.create_confirm_jobs(workload=FFT, priority=-2)
    leaver = client.replace(worker="leaver")
    leaver.register_worker(tuners=["custom"], confirms=["custom"])
    leaver.stop_worker()
    # The last lease is left to lapse, so that its row says "running" and answers the same for ever.
    client.create_job(["gemm", 4], tuner="custom")
    client.register_worker(timeout=2, **worker)
    assert client.lease_job()
    time.sleep(3)


def questions():
    """The commands whose answers are frozen. The fleet's come first, since lookups add misses."""
    lists = ["workers", "misses", "jobs", "token", "snapshot", "workloads", "devices", "records"]
    lists += ["bans", "sources", "toolchains", "suite"]
    fft = ["best", "--workload", json.dumps(FFT), "--device", "Box_Alpha"]
    tensor = ["--origin-shape", "1,3,8,8", "--origin-format", "NCHW", "--format", "NC1HWC0"]
    gemm = ["--workload", json.dumps(GEMM)]
    best = ["best", *gemm, "--device", "box-a"]
    exports = [
        ["autotvm"],
        ["autotvm_pickle", "--source", "pickled.log"],
        ["auto_scheduler"],
        ["kernel_tuner", "--device", "box-a"],
        ["t4", "--device", "box-b"],
        ["tunableop"],
        ["triton"],
        ["vllm_moe", "--device", "NVIDIA_H200_NVL"],
        ["vllm", "--device", "NVIDIA_H20", "--dialect", "sglang"],
        ["helion"],
        ["aiter"],
        ["flashinfer"],
        ["miopen", "--status", "timed"],
        ["autotvm", "--source", "repeats.log"],
        ["tunedb"],
    ]
    return [
        *([name] for name in lists),
        ["records", "--retracted"],
        ["records", *gemm, "--at", "before", "--top", "3"],
        ["devices", "--at", "before"],
        best,
        [*best, "--at", "before"],
        [*best, "--rank", "median"],
        ["best", *gemm],
        ["best", *gemm, "--device", "box-d", "--target", "llvm -mcpu=znver3"],
        fft,
        [*fft, "--rank", "stable"],
        [*fft, "--code", "v1"],
        [*fft, "--toolchain", "gcc 12"],
        ["compare", "toolchain", "gcc 12", "gcc 13", "--suite", "net", "--at", "after"],
        ["suite", "show", "net", "--device", "box-a", "--at", "after"],
        *(["log", "--action", action] for action in ("import", "ban", "alias", "revert", "purge")),
        ["check"],
        ["purge", "--retracted", "--dry-run"],
        ["watch", *gemm, "--after", "0", "--until", "before"],
        ["describe", *gemm],
        ["profile", *gemm, "--every-record"],
        ["describe", *tensor, "--dtype", "int8"],
        ["suggest", *gemm, "--device", "box-d", "--top", "1"],
        ["import", "-", "--dry-run"],
        ["relabel", *gemm, "--device", "box-z", "--dry-run"],
        ["retract", *gemm, "--dry-run"],
        ["restore", *gemm, "--dry-run"],
        *(["export", "--format", *flags] for flags in exports),
    ]


SPOOL = """
import os, sys, tunedb
address, spool, gemm_id, line, module, trace, variant = sys.argv[1:]
client = tunedb.Client(address, device="box-e", source="spooled", worker="rig", spool=spool)
gemm = ["gemm", 64]
client.submit(gemm, {"tile": 1}, [0.5, 0.25], target="llvm", toolchain="gcc 13", timestamp=200)
client.submit(gemm, {"tile": 2}, error="na\\u00efve\\nfailure", timestamp=201)
client.submit(tunedb.WorkloadId(gemm_id), {"tile": 3}, float("inf"), timestamp=202)
client.submit(
    "fft", [1], untimed=True, tuner="mine", variant="v2", workload_name="FFT", timestamp=203
)
client.submit("fft", [2], [1.0, 3.0], mean_cost=1.0, trial_time=9.0, device="box-f", timestamp=204)
client.submit_line(line)
client.submit_line(line.replace("box-a", "box-\\u00e9"), format="autotvm", error="a warning")
client.submit_line(trace, format="meta_schedule", context=module, variant=variant)
client.submit(gemm, {"tile": 4}, 0.5, code="v4", timestamp=205)
client.submit_line(line.replace("box-a", "box-g"), toolchain="tvm 0.30", replace_toolchain=True)
os._exit(0)
"""

REFUSED = """
import sys, tunedb
address, spool = sys.argv[1:]
client = tunedb.Client(address, device="box-e", source="spooled", worker="rig", spool=spool)
client.submit_line("not a record")
assert client.flush().refused == 1
"""


def fill_spool(server, spool):
    """Kills the server. Leaves what a killed worker leaves, and one refused record."""
    (gemm,) = server.cli("workloads", "gemm", "--tuner", "custom")
    run_script(REFUSED, server.address, spool)
    server.kill()
    line = _text("autotvm/tuned.json.log", 5).strip()
    meta_schedule = [TUNED_MODULE, TUNED_MODULES_TRACES[0], "anchor-block"]
    run_script(SPOOL, server.address, spool, gemm["id"], line, *meta_schedule)
