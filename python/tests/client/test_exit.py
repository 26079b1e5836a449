"""However a process or its children end, their records arrive or it says where they are."""

import textwrap

import pytest

from support import Server, finish, make_token, run_script, start_python, stored

START_METHODS = ["fork", "spawn", "forkserver"]

# Where the package is imported and the client is made decides what the parent knows.
CLIENTS = {
    "shared": ("import tunedb; db = tunedb.Client(sys.argv[1], device='box')", "global db"),
    "made by the child": ("import tunedb", "db = tunedb.Client(sys.argv[1], device='box')"),
    "imported by the child": ("", "import tunedb; db = tunedb.Client(sys.argv[1], device='box')"),
}
PROGRAM = """
import concurrent.futures, multiprocessing, os, sys, time, warnings
warnings.simplefilter("ignore")
{in_module}
def trial(config):
    {in_trial}
    db.submit("gemm", config, 0.1)
if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[2])
{main}
"""
IN_POOL = """
    with context.Pool(2) as pool:
        pool.map(trial, range(6))
"""


@pytest.fixture
def run(server, tmp_path):
    def run(main, start_method="fork", clients="shared"):
        in_module, in_trial = CLIENTS[clients]
        main = textwrap.indent(textwrap.dedent(main), "    ")
        program = tmp_path / "tune.py"
        program.write_text(PROGRAM.format(in_module=in_module, in_trial=in_trial, main=main))
        return finish(start_python(program, server.address, start_method))

    return run


@pytest.mark.parametrize("clients", CLIENTS)
@pytest.mark.parametrize("start_method", START_METHODS)
def test_a_pools_records_arrive(run, server, spool, start_method, clients, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    _, errors = run(IN_POOL, start_method, clients)

    assert stored(server) == list(range(6))
    assert "tunedb" not in errors
    assert not [path for path in spool.rglob("*.spool") if path.stat().st_size]
    assert not list(tmp_path.glob("tunedb-children-*"))


@pytest.mark.parametrize(
    "main",
    [
        "pool = context.Pool(2); pool.map(trial, range(6))",
        "pool = context.Pool(2); pool.map(trial, range(6)); pool.terminate()",
        "list(concurrent.futures.ProcessPoolExecutor(2, context).map(trial, range(6)))",
        """
        for config in range(6):
            if os.fork() == 0:
                trial(config)
                os._exit(0) if config % 2 else sys.exit()
            os.wait()
        """,
    ],
    ids=["left open", "terminated", "executor", "plain forks"],
)
def test_records_arrive_however_the_children_end(run, server, main):
    run(main, clients="made by the child")
    assert stored(server) == list(range(6))


def test_a_parents_lookup_sees_what_its_ended_children_submitted(run):
    output, _ = run(IN_POOL + "    print(sum(map(bool, db.measured('gemm', range(6)))))")
    assert output == "6\n"


@pytest.mark.parametrize("clients", ["shared", "made by the child"])
def test_without_a_server_the_parent_says_what_its_children_left(run, server, spool, clients):
    server.kill()

    _, errors = run(IN_POOL, clients=clients)

    (line,) = errors.splitlines()
    assert f"6 unsent records wait in {spool / server.address}" in line
    assert f"python -m tunedb drain --spool {spool}" in line


def test_without_a_server_a_child_that_nobody_looks_after_says_so_itself(run, server):
    server.kill()
    _, errors = run(IN_POOL, clients="imported by the child")
    assert "python -m tunedb drain" in errors


def test_a_pools_records_arrive_though_the_spool_is_unusable(run, server, spool):
    spool.touch()
    run(IN_POOL)
    assert stored(server) == list(range(6))


def test_refusals_are_mentioned_at_exit_whatever_the_filters_say(run, server):
    _, errors = run(IN_POOL + "    db.submit('gemm', 6, 0.1, timestamp='noon')")
    assert "1 refused record(s) stay in" in errors
    assert stored(server) == list(range(6))


def test_a_read_token_is_mentioned_at_exit(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEDB_TOKEN", make_token(tmp_path, "read"))
    script = """
        import sys, tunedb, warnings
        warnings.simplefilter("ignore")
        with tunedb.Client(sys.argv[1], device="box") as client:
            for config in range(3):
                client.submit("gemm", config, 0.1)
    """
    with Server(tmp_path) as server:
        _, errors = run_script(script, server.address)
    assert "role write" in errors
    assert "3 unsent records wait in" in errors


def test_a_record_from_the_last_exit_handler_arrives(server):
    script = """
        import atexit, sys
        atexit.register(lambda: tunedb.Client(sys.argv[1], device="box").submit("gemm", 1, 0.1))
        import tunedb
    """
    run_script(script, server.address)
    assert stored(server) == [1]
