"""`export_log` fills a folder as the command line does, and leaves it whole whatever happens."""

import json
import os
from pathlib import Path

import pytest

import tunedb
from tunedb._client import swap

SIZES = (1, 2, 3)


def cache_path(size):
    return f"{size:A>52}/scan.autotune.json"


def config(block):
    return {"kwargs": {"BT": block}}


def tune(client, block, seconds, sizes=SIZES):
    for size in sizes:
        client.submit(["scan", size], config(block), seconds, code=f"{size:A>52}")


def winners(folder):
    """The block size that Triton would take from each file."""
    texts = [path.read_text() for path in sorted(folder.glob("*/*.json"))]
    entries = [json.loads(text)["configs_timings"] for text in texts]
    return [min(each, key=lambda entry: entry[1])[0]["kwargs"]["BT"] for each in entries]


@pytest.fixture
def client(server):
    return tunedb.Client(server.address, tuner="triton", device="NVIDIA_A100", timeout=60)


@pytest.fixture
def cache(client, tmp_path):
    """An exported cache with a file of the user's, whose winners have been beaten since."""
    folder = tmp_path / "area" / "cache"
    tune(client, 16, 0.2)
    client.export_log(f"{folder}/", "triton")
    (folder / "compiled").mkdir()
    (folder / "compiled" / "scan.cubin").write_text("mine")
    tune(client, 32, 0.1)
    return folder


def assert_whole(cache, block):
    assert winners(cache) == [block] * len(SIZES)
    assert (cache / "compiled" / "scan.cubin").read_text() == "mine"
    assert not list(cache.parent.rglob(".tunedb-*"))


def test_the_result_says_what_the_command_says(server, client, tmp_path):
    tune(client, 16, 0.2)
    folder = tmp_path / "node"
    with pytest.warns(tunedb.TunedbWarning):
        exported = client.export_log(f"{folder}/", "triton", policy="closest", device="NVIDIA_A10")
    flags = ["--format", "triton", "--policy", "closest", "--device", "NVIDIA_A10"]

    (report,) = server.cli("export", *flags, "-o", folder)

    assert exported.paths == [str(folder / file["path"]) for file in report["files"]]
    assert exported.borrowed == {path: {"NVIDIA_A100": 1} for path in exported.paths}
    assert exported.variables == report["variables"]
    assert exported.variables["TRITON_CACHE_DIR"] == str(folder)
    assert (exported.records, exported.warnings) == (3, report["warnings"])


@pytest.mark.parametrize("name", ["../cache", "../current", "."])
def test_the_folder_stays_itself_however_it_is_named(client, cache, monkeypatch, name):
    (cache.parent / "current").symlink_to("cache")
    monkeypatch.chdir(cache)
    before = cache.stat()

    exported = client.export_log(name, "triton")

    assert_whole(cache, 32)
    assert os.path.samestat(cache.stat(), before)
    assert exported.variables["TRITON_CACHE_DIR"] == str(cache)


def test_a_file_whose_configs_are_all_banned_is_removed(client, cache):
    for block in (16, 32):
        client.ban(["scan", 1], config(block), "wrong")

    with pytest.warns(tunedb.TunedbWarning, match="banned"):
        exported = client.export_log(cache, "triton")

    assert exported.removed == [str(cache / cache_path(1))]
    assert winners(cache) == [32, 32]


def test_a_broken_stream_changes_nothing(client, cache, monkeypatch):
    download = client._download

    def cut_short(*arguments):
        pieces = download(*arguments)
        yield next(pieces)
        yield next(pieces)
        pieces.close()

    monkeypatch.setattr(client, "_download", cut_short)
    with pytest.raises(tunedb.Error, match="before its last file"):
        client.export_log(cache, "triton")

    assert_whole(cache, 16)


def test_an_interrupt_between_two_files_takes_the_first_back(client, cache, monkeypatch):
    replace = Path.replace
    seen = []

    def interrupt_the_second(path, target):
        seen.append(winners(cache))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupt_the_second)
    before = cache.stat()
    with pytest.raises(KeyboardInterrupt):
        client.export_log(cache, "triton")

    assert seen[:2] == [[32, 32, 32]] * 2, "a reader must never see some old and some new files"
    assert_whole(cache, 16)
    assert os.path.samestat(cache.stat(), before)


def test_what_a_tuner_writes_meanwhile_is_kept(client, cache, monkeypatch):
    exchange = swap._exchange
    written = []

    def write_around(one, other):
        written.append(cache / "compiled" / f"{len(written)}.cubin")
        written[-1].write_text("new")
        exchange(one, other)

    monkeypatch.setattr(swap, "_exchange", write_around)
    client.export_log(cache, "triton")

    assert [path.read_text() for path in written] == ["new", "new"]
    assert_whole(cache, 32)


def test_without_a_swap_the_files_go_one_by_one_with_a_warning(client, cache, monkeypatch):
    def refuse(*_):
        raise OSError("not on this file system")

    monkeypatch.setattr(swap, "_exchange", refuse)
    with pytest.warns(tunedb.TunedbWarning, match=r"one by one.*not on this file system"):
        client.export_log(cache, "triton")

    assert_whole(cache, 32)


def test_a_killed_exports_files_are_removed_and_a_running_ones_are_not(client, cache):
    killed, running = (cache.parent / f".tunedb-export-{name}" for name in ("a", "b"))
    for scratch in (killed, running):
        (scratch / "new").mkdir(parents=True)

    with swap.locked(running):
        client.export_log(cache, "triton")

    assert (killed.exists(), running.exists()) == (False, True)
