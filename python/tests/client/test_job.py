"""The ranks of a job make one choice. Each rank here is a real process."""

import json
import textwrap

import pytest

from support import finish, run_script, start_python, start_script
from tunedb import _job

# It proposes its argument when told to, and lives until its input ends.
RANK = """
    import sys
    from tunedb import _job

    job = _job.join()
    print("joined", flush=True)
    sys.stdin.readline()
    print(job.choose(["kernel", 64], sys.argv[1]), flush=True)
    sys.stdin.read()
"""


def start_rank(proposal):
    rank = start_script(RANK, proposal)
    assert rank.stdout.readline() == "joined\n"
    return rank


def choices(ranks):
    for rank in ranks:
        rank.stdin.write("go\n")
        rank.stdin.flush()
    return [rank.stdout.readline().strip() for rank in ranks]


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


@pytest.mark.parametrize(
    "variables",
    [
        {"RANK": "0", "MASTER_ADDR": "localhost", "MASTER_PORT": "29500"},
        {"OMPI_COMM_WORLD_RANK": "0"},
        {"TUNEDB_JOB_FILE": "job"},
    ],
)
def test_four_ranks_agree_and_leave_no_file(variables, monkeypatch, temporary):
    monkeypatch.chdir(temporary)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    ranks = [start_rank(proposal) for proposal in "abcd"]

    assert len(set(choices(ranks))) == 1

    for rank in ranks:
        finish(rank)
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    "variables",
    [
        {"OMPI_COMM_WORLD_RANK": "0", "PMIX_NAMESPACE": "prterun-box-71@1"},
        {"SLURM_PROCID": "0", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"},
    ],
)
def test_ranks_agree_though_each_has_a_wrapper_as_its_parent(variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    wrapper = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]])"
    ranks = [start_script(wrapper, textwrap.dedent(RANK), proposal) for proposal in "ab"]
    assert [rank.stdout.readline() for rank in ranks] == ["joined\n"] * 2

    assert len(set(choices(ranks))) == 1

    for rank in ranks:
        finish(rank)


def test_processes_of_different_jobs_choose_for_themselves(monkeypatch):
    ranks = [start_rank("a"), start_rank("b")]
    monkeypatch.setenv("RANK", "0")
    for port in ("29500", "29501"):
        monkeypatch.setenv("MASTER_PORT", port)
        ranks.append(start_rank(port))

    assert choices(ranks) == ["a", "b", "29500", "29501"]

    for rank in ranks:
        finish(rank)


def test_a_choice_outlives_its_rank_but_not_its_job(monkeypatch):
    monkeypatch.setenv("RANK", "0")
    first, second = start_rank("a"), start_rank("b")
    assert choices([first]) == ["a"]
    finish(first)
    assert choices([second]) == ["a"]
    second.kill()
    finish(second, status=-9)

    next_job = start_rank("c")

    assert choices([next_job]) == ["c"]
    finish(next_job)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pools_workers_agree_with_their_parent(method, tmp_path, monkeypatch):
    # Slurm sets this in every batch script.
    monkeypatch.setenv("SLURM_PROCID", "0")
    script = tmp_path / "pool.py"
    script.write_text(
        f"""
import json, multiprocessing
from tunedb import _job

def choose(proposal):
    return _job.join().choose("kernel", proposal)

if __name__ == "__main__":
    _job.join()
    with multiprocessing.get_context("{method}").Pool(4) as pool:
        chosen = pool.map(choose, range(8))
    print(json.dumps([*chosen, choose(8)]))
"""
    )

    chosen = json.loads(finish(start_python(script)).output)

    assert len(set(chosen)) == 1
    assert chosen[0] != 8


def test_each_question_has_its_own_choice():
    job = _job.join()

    assert job.chosen(["a", 1]) is None
    assert job.choose(["a", 1], {"text": "two\nlines"}) == {"text": "two\nlines"}
    assert job.choose(["a", 2], 0) == 0
    assert job.choose(["a", 1], 5) == job.chosen(["a", 1]) == {"text": "two\nlines"}
    assert job.chosen(["a", 2]) == 0


def test_a_file_that_cannot_be_used_warns_and_a_process_still_keeps_its_choice(monkeypatch):
    monkeypatch.setenv("TUNEDB_JOB_FILE", "/dev/null/job")

    printed = run_script("""
        from tunedb import _job
        print(_job.join().choose("kernel", 1), _job.join().choose("kernel", 2))
    """)

    assert printed.output == "1 1\n"
    assert "ranks may choose different configs" in printed.errors


def test_a_file_with_other_content_is_left_alone(tmp_path, monkeypatch):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes\n")
    monkeypatch.setenv("TUNEDB_JOB_FILE", str(notes))

    printed = run_script("from tunedb import _job; _job.join().choose('kernel', 1)")

    assert "it is not a job's file" in printed.errors
    assert notes.read_text() == "my notes\n"
