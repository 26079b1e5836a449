"""Real compiles in separate processes, each with an empty cache, as on a fleet's new pods."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tunedb
from support import ROOT, Server, finish

PODS = Path(__file__).parent / "inductor_pods"
FUNCTIONS = ["product", "other_product", "pointwise", "other_pointwise", "reduction", "user"]


def start_pod(server, script, *arguments, under_run=False, **variables):
    home = Path(tempfile.mkdtemp(dir=server.database.parent))
    folders = [ROOT / "python", ROOT / "python" / "tests"]
    if script == "gpu_pod.py":
        folders.append(PODS / "stand_in")
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "TUNEDB_SERVER": server.address,
        "TUNEDB_SPOOL": str(home / "spool"),
        "TORCHINDUCTOR_CACHE_DIR": str(home / "inductor"),
        "TRITON_CACHE_DIR": str(home / "triton"),
        **variables,
    }
    command = [sys.executable, PODS / script, *arguments]
    if under_run:
        command = [sys.executable, "-m", "tunedb", "run", "--strict", "--", *command]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def start_gpu_pod(server, *arguments, under_run=False, **variables):
    return start_pod(
        server,
        "gpu_pod.py",
        *arguments,
        *([] if under_run else ["--install"]),
        under_run=under_run,
        TORCHINDUCTOR_COMPILE_THREADS="2",
        # PyTorch's own launcher is not in a build for CPUs.
        TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER="0",
        **variables,
    )


def report_of(pod):
    printed = finish(pod, timeout=900)
    return {**json.loads(printed.output), "errors": printed.errors}


def test_a_new_cpu_pod_times_nothing_and_gives_the_same_outputs(server, client):
    def run(*names):
        return report_of(start_pod(server, "cpu_pod.py", *names, TORCHINDUCTOR_FREEZING="1"))

    first = run("relu", "plain")
    second = run("plain", "relu")

    assert first["counters"]["select_algorithm_autotune"] == 2
    assert first["counters"]["select_algorithm_precompile"] == 2
    assert "select_algorithm_autotune" not in second["counters"]
    assert "select_algorithm_precompile" not in second["counters"]
    assert second["results"] == first["results"]

    records = list(client.records())
    templates = [record.config for record in records if "register_blocking" in record.config]
    assert len(records) == 4
    assert len(templates) == 2
    assert {record.device for record in records} == {tunedb.local_device()}


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A server, and the report of the pod that filled it."""
    with Server(tmp_path_factory.mktemp("fleet")) as server:
        yield server, report_of(start_gpu_pod(server, *FUNCTIONS))


def test_a_gpu_pods_trials_and_failures_are_stored(tuned):
    server, first = tuned
    records = list(tunedb.Client(server.address, timeout=60).records())

    library_calls = [record for record in records if record.config.get("choice") == "addmm"]
    templates = [record for record in records if "BLOCK_K" in record.config]
    timed = [record for record in records if record.status == "timed"]
    failed = [record for record in records if record.status == "failed"]
    assert [record.config["alpha"] for record in library_calls] == [2, 3]
    assert len({record.workload_id for record in templates}) == 1
    assert len({record.config["code"] for record in templates}) == len(templates) == 12
    assert len(timed) >= 15
    assert len(failed) == first["counters"]["select_algorithm_num_precompilation_exceptions"] > 0
    assert all("shared memory" in record.error_text for record in failed)

    pointwise = [record for record in records if record.workload_name == "triton_poi_fused_mul"]
    assert len({record.code for record in pointwise}) == 2
    assert {record.device for record in pointwise} == {"H100"}
    assert all("triton 3." in record.toolchain for record in pointwise)


def test_a_new_gpu_pod_under_run_times_nothing_and_launches_the_same(tuned):
    server, first = tuned

    names = ["both_pointwise", *reversed(FUNCTIONS)]
    second = report_of(start_gpu_pod(server, *names, "--gpu", "3", under_run=True))

    assert first["trials"] > 0
    assert first["counters"]["coordesc_tuning_bench"] > 0
    assert second["trials"] == 0
    assert not any(name.startswith(("select_alg", "coordesc")) for name in second["counters"])
    launched = first["launched"]
    both = launched["pointwise"] + launched["other_pointwise"]
    assert second["launched"] == {**launched, "both_pointwise": both}
    assert " 0 misses" in second["errors"]


def test_a_kernel_that_is_tuned_to_time_a_fusion_is_known_on_another_gpu(server, client):
    first = report_of(start_gpu_pod(server, "fusion"))
    stored = len(list(client.records()))
    second = report_of(start_gpu_pod(server, "fusion", "--gpu", "3"))

    assert "triton_" in {workload.name for workload in client.workloads()}
    assert len(list(client.records())) == stored
    assert second["launched"] == first["launched"]


def test_a_banned_config_of_a_kernel_is_not_launched(tuned):
    server, first = tuned
    client = tunedb.Client(server.address, timeout=60)
    winners = [first["launched"][name][0] for name in ("user", "pointwise")]
    bans = [(winner["kernel"], config_of(winner)) for winner in winners]

    for name, config in bans:
        client.ban(None, config, "wrong results", name=name)
    try:
        second = report_of(start_gpu_pod(server, "user", "pointwise"))
    finally:
        for name, config in bans:
            client.unban(None, config, name=name)

    for name, winner in zip(("user", "pointwise"), winners):
        (launch,) = second["launched"][name]
        assert config_of(launch) != config_of(winner)


def config_of(launch):
    return {
        **launch["constants"],
        "num_warps": launch["num_warps"],
        "num_stages": launch["num_stages"],
    }


def test_with_a_server_of_release_1_kernels_are_tuned_and_not_stored(server, old_server, client):
    report = report_of(start_gpu_pod(server, "pointwise", TUNEDB_SERVER=old_server.address))

    assert report["trials"] > 0
    assert report["errors"].count("the server is too old") == 1
    assert list(client.records()) == []


def test_ranks_that_descend_to_different_configs_launch_the_same(server, tmp_path):
    def start_rank(index, *arguments):
        job = {"TUNEDB_JOB_FILE": str(tmp_path / "job")}
        return start_gpu_pod(server, "pointwise", "--gpu", str(index), *arguments, **job)

    slow_rank = start_rank(0, "--fastest-block", "2048", "--pause")
    try:
        assert slow_rank.stdout.readline() == "paused\n"
        quick = report_of(start_rank(1, "--fastest-block", "32"))
    finally:
        slow = report_of(slow_rank)

    assert quick["launched"]["pointwise"][0]["constants"] == {"XBLOCK": 32}
    assert slow["launched"] == quick["launched"]
    records = tunedb.Client(server.address, timeout=60).records()
    assert any(record.config["XBLOCK"] == 2048 for record in records)
