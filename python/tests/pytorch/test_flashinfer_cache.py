"""FlashInfer's real autotuner writes both layouts, and then loads what tunedb exports.

`flashinfer_program.py` says what is stood in.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("flashinfer_program.py")
UNTUNED = [-1, -1, -1]


def flashinfer(mode, layout, path, **settings):
    command = [sys.executable, PROGRAM, mode, layout, path, json.dumps(settings)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def tune(layout, folder, **settings):
    path = folder / "cache.json" if layout == "v1" else folder
    tuned = flashinfer("tune", layout, path, **settings)
    assert tuned["timed"] > 0 and tuned["tactics"] != UNTUNED
    return tuned


def export(server, layout, folder, *flags):
    """Exports a folder, and gives the path that FlashInfer takes."""
    server.cli("export", "--format", "flashinfer", "-o", f"{folder}/", *flags)
    if layout == "v2":
        return folder
    (file,) = folder.glob("*.json")
    return file


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}


def test_a_file_comes_back_byte_for_byte_with_its_near_tie_and_private_records(server, tmp_path):
    tuned = tune("v1", tmp_path / "in")
    original = (tmp_path / "in" / "cache.json").read_bytes()
    assert b'"margin": -' in original and b'"_generation"' in original
    server.cli("import", tmp_path / "in")

    exported = export(server, "v1", tmp_path / "out")

    assert exported.read_bytes() == original
    assert flashinfer("tune", "v1", exported) == {**tuned, "timed": 0}


def test_stores_come_back_byte_for_byte_with_each_measuring_policy_apart(server, tmp_path):
    tune("v2", tmp_path / "in")
    eager = tune("v2", tmp_path / "in", eager=True, reversed=True)
    server.cli("import", tmp_path / "in")

    exported = export(server, "v2", tmp_path / "out")

    assert len(contents(exported)) == 8
    assert contents(exported) == contents(tmp_path / "in")
    assert flashinfer("serve", "v2", exported, eager=True)["tactics"] == eager["tactics"]


@pytest.mark.parametrize(("source", "wanted"), [("v1", "v2"), ("v2", "v1")])
def test_either_layout_is_exported_as_the_other_and_needs_no_tuning(
    server, tmp_path, source, wanted
):
    tuned = tune(source, tmp_path / "in")
    server.cli("import", tmp_path / "in")

    exported = export(server, wanted, tmp_path / "out", "--dialect", wanted)

    again = flashinfer("tune", wanted, exported)
    assert (again["tactics"], again["timed"]) == (tuned["tactics"], 0)


@pytest.mark.parametrize("layout", ["v1", "v2"])
def test_a_borrowed_cache_loads_on_the_new_gpu_under_the_same_versions(server, tmp_path, layout):
    tuned = tune(layout, tmp_path / "in")
    server.cli("import", tmp_path / "in")

    closest = ["--best", "--policy", "closest", "--device", "NVIDIA_H20"]
    exported = export(server, layout, tmp_path / "out", *closest)

    def served(**settings):
        return flashinfer("serve", layout, exported, **settings)["tactics"]

    assert served(gpu="NVIDIA H20") == tuned["tactics"]
    assert served(gpu="NVIDIA H20", cublas="13.2.0") == UNTUNED


def test_the_generation_of_a_changed_file_is_worked_out_again(server, tmp_path):
    tune("v1", tmp_path / "in")
    server.cli("import", tmp_path / "in")
    banned = json.dumps({"runner": "DemoRunner", "tactic": 3})
    server.cli("ban", "--name", "demo::gemm", "--config", banned, "--reason", "hangs")

    cache = json.loads(export(server, "v1", tmp_path / "out").read_text())

    generation = cache.pop("_generation")
    assert len(cache) == 4
    text = json.dumps(cache, sort_keys=True, separators=(",", ":"))
    assert generation == hashlib.sha256(text.encode()).hexdigest()
