"""Real processes, each with an empty cache of its own, as on a new pod."""

import json
import sys

import pytest

from support import finish, start_python

PROGRAM = """
import json, os, sys

import triton
import triton.language as tl

from triton_stand_in import Gpu, Tensor, counting_compiles


@triton.autotune([triton.Config({"BLOCK": block}) for block in (16, 32, 64, 128)], key=[])
@triton.jit
def fill(x, length, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, mask=offsets < length)


def millis(launch):
    if len(gpu.trials) == 1 and "RANK" in os.environ:
        # The test lets no rank finish before all have missed.
        print("tuning", flush=True)
        input()
    return 1.0 if launch.constants["BLOCK"] == favourite else 2.0


os.environ["TRITON_CACHE_DIR"] = sys.argv[1]
favourite, length = map(int, sys.argv[2:])
gpu = Gpu(millis).activate()
with counting_compiles() as compiled:
    fill[(1,)](Tensor(length), length)
launched = gpu.launches[-1].constants["BLOCK"]
print(json.dumps({"compiled": len(compiled), "timed": len(gpu.trials), "launched": launched}))
"""
INSTALL = "import tunedb.triton; tunedb.triton.install(device='box')\n"


@pytest.fixture(autouse=True)
def named_server(server, monkeypatch):
    monkeypatch.setenv("TUNEDB_SERVER", server.address)


def write(folder, text):
    folder.mkdir()
    (folder / "program.py").write_text(text)
    return folder / "program.py"


def result(process):
    return json.loads(finish(process).output)


def test_a_new_pod_compiles_only_the_winner_until_the_kernel_is_edited(tmp_path):
    def new_pod(name, text, favourite):
        program = write(tmp_path / name, INSTALL + text)
        return result(start_python(program, tmp_path / name / "cache", favourite, 100))

    commented = f"# A comment.\n{PROGRAM}"
    edited = PROGRAM.replace("offsets, 1.0", "offsets, 2.0")

    assert new_pod("cold", PROGRAM, 64) == {"compiled": 4, "timed": 4, "launched": 64}
    assert new_pod("commented", commented, 16) == {"compiled": 1, "timed": 0, "launched": 64}
    assert new_pod("edited", edited, 16) == {"compiled": 4, "timed": 4, "launched": 16}


def test_a_pod_loads_only_the_calls_that_it_makes(tmp_path):
    program = write(tmp_path / "pod", f"{INSTALL}{PROGRAM}print(*sys.modules)")
    groups = {"banning", "catalog", "late", "lookups", "settings", "submitting"}

    for pod in ("first", "later"):
        loaded = finish(start_python(program, tmp_path / pod, 64, 100)).output.split()

        assert {it.split(".")[2] for it in loaded if it.startswith("tunedb._client.")} == groups
        assert "tunedb.v1.fleet_service_pb2" not in loaded


def test_a_moved_cache_folder_keeps_its_timings(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_AUTOTUNING", "1")
    # The kernel must stay on the same line, which is in Triton's hash.
    alone = write(tmp_path / "alone", f"\n{PROGRAM}")
    result(start_python(alone, tmp_path / "cache", 64, 100))
    moved = (tmp_path / "cache").rename(tmp_path / "moved")

    program = write(tmp_path / "installed", INSTALL + PROGRAM)
    after_move = result(start_python(program, moved, 16, 100))

    assert after_move == {"compiled": 1, "timed": 0, "launched": 64}


def test_tunedb_run_needs_no_change_to_the_program(tmp_path):
    program = write(tmp_path / "program", PROGRAM)

    def run(cache, favourite):
        command = [sys.executable, program, tmp_path / cache, favourite, 100]
        return finish(start_python("-m", "tunedb", "run", "--device", "box", "--", *command))

    run("first", 64)
    second = run("second", 16)

    assert json.loads(second.output) == {"compiled": 1, "timed": 0, "launched": 64}
    assert "4 trials saved" in second.errors


@pytest.mark.parametrize(
    ("arguments", "device"),
    [
        ("", "box"),
        ("device=None, timeout=30", "box"),
        ("device='mine'", "mine"),
        ("tunedb.Client(device='mine', source='nightly')", "mine"),
    ],
)
def test_the_options_of_run_are_the_defaults_of_a_programs_own_install(
    tmp_path, client, arguments, device
):
    install = f"from tunedb.triton import install; import tunedb; install({arguments})\n"
    program = write(tmp_path / "program", install + PROGRAM)
    options = ["--device", "box", "--source", "nightly", "--suggestions", 1]

    def timed(length):
        command = [sys.executable, program, tmp_path / "cache", 64, length]
        return result(start_python("-m", "tunedb", "run", *options, "--", *command))["timed"]

    assert (timed(100), timed(200)) == (4, 1)
    assert {(record.device, record.source) for record in client.records()} == {(device, "nightly")}


def test_four_cold_ranks_agree_with_tritons_disk_cache_on(tmp_path, monkeypatch, client):
    program = write(tmp_path / "program", INSTALL + PROGRAM)
    monkeypatch.setenv("TRITON_CACHE_AUTOTUNING", "1")
    ranks = []
    try:
        for rank, favourite in enumerate((16, 32, 64, 128)):
            monkeypatch.setenv("RANK", str(rank))
            ranks.append(start_python(program, tmp_path / f"cache{rank}", favourite, 100 + rank))
        assert [rank.stdout.readline() for rank in ranks] == ["tuning\n"] * 4
        for rank in ranks:
            print(file=rank.stdin, flush=True)
        results = [result(rank) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()

    assert [it["timed"] for it in results] == [4] * 4
    assert len({it["launched"] for it in results}) == 1
    assert len(list(client.records())) == 16
