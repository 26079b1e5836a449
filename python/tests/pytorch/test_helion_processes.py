"""Helion's own search in real processes. Triton's interpreter runs the kernel."""

import json
import sys
from pathlib import Path

import pytest

from support import finish, start_python

PROGRAM = Path(__file__).with_name("helion_program.py")


@pytest.fixture
def start_pod(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEDB_SERVER", server.address)
    monkeypatch.setenv("TRITON_INTERPRET", "1")

    def start_pod(name, *arguments):
        monkeypatch.setenv("HELION_CACHE_DIR", str(tmp_path / name))
        monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / name))
        return start_python(*arguments)

    return start_pod


def under_tunedb_run(fastest_rows):
    return ["-m", "tunedb", "run", "--", sys.executable, PROGRAM, fastest_rows]


def test_a_second_process_with_an_empty_cache_searches_nothing(start_pod, client):
    first = json.loads(finish(start_pod("first", *under_tunedb_run(16))).output)
    printed = finish(start_pod("second", *under_tunedb_run(64)))

    assert first["trials"] > 1
    assert first["config"]["block_sizes"][0] == 16
    assert json.loads(printed.output) == {**first, "trials": 0}
    assert f"{first['trials']} trials saved" in printed.errors
    (record,) = client.records()
    assert (record.workload_name, record.config) == ("add", first["config"])
    assert record.mean_cost == pytest.approx(0.001)


def test_ranks_that_all_search_end_with_one_config(start_pod, client, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEDB_JOB_FILE", str(tmp_path / "job"))
    monkeypatch.setenv("WAIT_AT_FIRST_TRIAL", "1")
    install_and_run = "import tunedb.helion; tunedb.helion.install(); import helion_program"
    monkeypatch.setenv("PYTHONPATH", str(PROGRAM.parent))
    ranks = [start_pod(f"rank{rows}", "-c", install_and_run, rows) for rows in (16, 64)]
    try:
        # Both have missed before either has a winner.
        assert [rank.stdout.readline() for rank in ranks] == ["searching\n"] * 2
        first, second = (json.loads(finish(rank).output) for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()

    assert first["config"] == second["config"]
    assert first["config"]["block_sizes"][0] == 16
    assert second["trials"] > 1
    assert [record.config for record in client.records()] == [first["config"]]
