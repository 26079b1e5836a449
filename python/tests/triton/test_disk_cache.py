"""The adapter beside Triton's own cache of timings, and with imported files of that cache."""

import json
import shutil

import pytest

import tunedb
from triton_pods import BLOCKS, MILLIS, autotuned, ban, launch, pod
from triton_stand_in import Tensor

ALL = list(BLOCKS)
REVERSED = {block: 10 - millis for block, millis in MILLIS.items()}


@pytest.fixture(autouse=True)
def cache_timings(disk_cache, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_AUTOTUNING", "1")


def files(folder):
    return sorted(folder.glob("*/*.autotune.json"))


def take_files(folder):
    """Removes Triton's timings, and gives each file's text by its path."""
    texts = {path.relative_to(folder): path.read_text() for path in files(folder)}
    for path in files(folder):
        path.unlink()
    return texts


def test_a_whole_run_leaves_the_very_file_that_triton_would(client, disk_cache):
    pod(None)
    tritons = take_files(disk_cache)

    pod(client)

    assert len(tritons) == 1
    assert take_files(disk_cache) == tritons


def test_no_file_is_written_unless_the_user_asked(client, disk_cache, monkeypatch):
    monkeypatch.delenv("TRITON_CACHE_AUTOTUNING")

    pod(client)
    assert files(disk_cache) == []
    pod(client, autotuned(cache_results=True))
    assert len(files(disk_cache)) == 1


def test_a_hit_leaves_a_whole_file_for_when_the_server_is_away(server, client, disk_cache):
    pod(client)
    take_files(disk_cache)
    pod(client)
    server.kill()

    (path,) = files(disk_cache)
    assert len(json.loads(path.read_text())["configs_timings"]) == len(BLOCKS)
    with pytest.warns(tunedb.TunedbWarning, match="Lookups miss"):
        assert pod(client) == ([], 64)
    assert pod(None) == ([], 64)


def test_a_run_of_suggestions_leaves_no_file(client, disk_cache):
    pod(client, length=8192)
    take_files(disk_cache)

    assert pod(client, suggestions=2).timed == [64, 128]
    assert files(disk_cache) == []


def test_a_file_answers_if_the_server_has_nothing_and_is_not_stored(client):
    pod(None)
    kernel = autotuned()

    assert pod(client, kernel, millis=REVERSED) == ([], 64)
    assert kernel.best_config is kernel.configs[2]
    assert list(client.records()) == []


def test_trials_of_the_real_inputs_come_before_a_file(client, disk_cache):
    pod(client)
    take_files(disk_cache)
    pod(None, length=2, millis=REVERSED)

    assert pod(client) == ([], 64)


def test_a_file_does_not_override_a_ban(client):
    pod(None)
    ban(client, 64)

    assert pod(client) == ([], 128)


def test_a_file_does_not_override_the_jobs_choice(client, disk_cache):
    pod(None, millis=REVERSED)
    ((path, text),) = take_files(disk_cache).items()
    assert pod(client) == (ALL, 64)
    (disk_cache / path).write_text(text)

    assert launch(length=100) == ([], 64)
    assert pod(None) == ([], 16)


def test_an_export_is_a_cache_that_triton_reads(client, disk_cache):
    pod(client)
    tritons = take_files(disk_cache)

    client.export_log(f"{disk_cache}/", "triton")

    assert [path.relative_to(disk_cache) for path in files(disk_cache)] == list(tritons)
    assert pod(None) == ([], 64)


@pytest.mark.parametrize("origin", ["adapter", "files"])
def test_one_command_provisions_a_node(origin, client, server, disk_cache, tmp_path, monkeypatch):
    singles, halves = (Tensor(4096, 16, dtype=dtype) for dtype in ("float32", "float16"))
    sender = client if origin == "adapter" else None
    assert pod(sender, x=singles) == (ALL, 64)
    assert pod(sender, x=halves, millis=REVERSED) == (ALL, 16)
    if origin == "files":
        server.cli("import", *files(disk_cache), "--device", "box")
    client.flush()
    names = take_files(disk_cache)

    node = tmp_path / "node"
    flags = ["--format", "triton", "--policy", "closest", "--device", "new-box"]
    (report,) = server.cli("export", *flags, "-o", f"{node}/")

    monkeypatch.delenv("TRITON_CACHE_AUTOTUNING")
    for name, value in report["variables"].items():
        monkeypatch.setenv(name, value)
    assert [path.relative_to(node) for path in files(node)] == list(names)
    assert pod(None, x=singles) == ([], 64)
    assert pod(None, x=halves) == ([], 16)


class TestImportedFiles:
    @pytest.fixture(autouse=True)
    def imported(self, cache_timings, server, disk_cache, tmp_path, monkeypatch):
        """What Triton wrote on its own is imported, and gone from the disk."""
        pod(None)
        (path,) = files(disk_cache)
        shutil.copytree(path.parent, tmp_path / "cache" / path.parent.name)
        path.unlink()
        server.cli("import", tmp_path / "cache", "--device", "box")
        monkeypatch.delenv("TRITON_CACHE_AUTOTUNING")

    def test_a_file_with_tritons_hash_answers_at_any_length(self, client):
        assert pod(client, millis=REVERSED) == ([], 64)
        assert pod(client, length=2, suggestions=2) == ([], 64)
        assert len(list(client.records())) == len(BLOCKS)

    def test_a_file_with_another_hash_only_suggests(self, client):
        assert pod(client, autotuned([*BLOCKS, 256]), suggestions=2).timed == [64, 128]
        assert pod(client, autotuned([16, 32]), length=100).timed == [16, 32]

    def test_another_devices_file_only_suggests(self, client):
        assert pod(client, device="other", suggestions=1).timed == [64]

    def test_trials_of_the_real_inputs_come_first(self, client):
        pod(client, autotuned([*BLOCKS, 256]), millis=REVERSED)

        assert pod(client) == ([], 16)

    def test_a_ban_on_the_files_workload_covers_every_length(self, client):
        winner = min(client.records(), key=lambda record: record.mean_cost)
        client.ban(winner.workload_id, winner.config, "wrong results")

        assert pod(client) == ([], 128)
        assert 64 not in pod(client, autotuned([*BLOCKS, 256]), length=100).timed
