"""`tunedb run`, apart from the tuners: its server, its command's environment and its summary."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tunedb
from support import BINARY, ROOT, finish, has_ended, run_script, start_python, stored, wait_until

SUBMITS = """
    import sys, tunedb
    client = tunedb.Client(device="box")
    print(client.best(["gemm", 8]).config)
    client.submit(["gemm", 8], {"tile": 4}, 0.5)
"""
# It is killed before its record can be sent.
DIES = """
    import os, tunedb
    tunedb.Client(device="box").submit(["gemm", 8], {"tile": 4}, 0.5)
    os.kill(os.getpid(), 9)
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TUNEDB_BIN", BINARY)


def start_run(script, *options):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return start_python("-m", "tunedb", "run", *options, "--", *command)


def local_configs(database="tunedb.sqlite"):
    lines = subprocess.check_output([BINARY, "records", "--json", "--db", database]).splitlines()
    return [json.loads(line)["config"] for line in lines]


def test_with_no_server_a_second_run_gains_from_the_first(spool):
    first = finish(start_run(SUBMITS))
    second = finish(start_run(SUBMITS))

    assert (first.output, second.output) == ("None\n", "{'tile': 4}\n")
    assert second.errors == "tunedb: no GPU kernel asked for a config (tunedb.sqlite)\n"
    assert local_configs() == [{"tile": 4}] * 2
    assert list(spool.iterdir()) == []


def test_two_runs_share_a_local_database_at_once():
    runs = [start_run(SUBMITS, "--db", "both.sqlite") for _ in range(2)]

    for run in runs:
        finish(run)

    assert local_configs("both.sqlite") == [{"tile": 4}] * 2


def test_a_named_server_is_used_unless_a_database_is_typed(server, monkeypatch):
    monkeypatch.setenv("TUNEDB_SERVER", server.address)

    assert server.address in finish(start_run(SUBMITS)).errors
    assert os.listdir() == []  # noqa: PTH208
    finish(start_run(SUBMITS, "--db", "mine.sqlite"))

    assert stored(server) == local_configs("mine.sqlite") == [{"tile": 4}]


def test_the_records_of_a_killed_command_arrive(server):
    finish(start_run(DIES), status=137)
    finish(start_run(DIES, "--server", server.address), status=137)

    assert stored(server) == local_configs() == [{"tile": 4}]


def test_a_killed_run_stops_its_server_and_the_next_run_stores_its_records(spool):
    run = start_run("""
        import os, sys, tunedb
        print(os.getpid(), os.environ["TUNEDB_SERVER"], flush=True)
        sys.stdin.readline()
        tunedb.Client(device="box").submit(["gemm", 8], {"tile": 4}, 0.5)
    """)
    pid, address = run.stdout.readline().split()
    run.kill()
    wait_until(lambda: not answers(address))
    finish(run, status=-9)
    assert has_ended(pid)

    finish(start_run("", "--db", "other.sqlite"))
    finish(start_run(""))

    assert local_configs("other.sqlite") == []
    assert local_configs() == [{"tile": 4}]
    assert list(spool.iterdir()) == []


def answers(address):
    health = subprocess.run([BINARY, "health", "--server", address], capture_output=True)
    return health.returncode == 0


def test_the_summary_counts_every_process():
    script = """
        import os, subprocess, sys
        from tunedb._adapter import TunerClient

        client = TunerClient("mine", None, {})
        client.count(trials_run=24, trials_saved=0)
        if os.fork() == 0:
            client.count(trials_run=0, trials_saved=24)
            os._exit(0)
        os.wait()
        client.count(trials_run=2, trials_saved=23)
    """

    summary = finish(start_run(script)).errors

    assert summary == "tunedb: 1 hit, 2 misses, 47 trials saved, 26 run (tunedb.sqlite)\n"


def test_the_commands_flags_input_and_status_pass_through():
    command = ["sh", "-c", 'cat; echo "$@"; exit 7', "sh", "--help", "--", "--db"]
    for separator in (["--"], []):
        run = start_python("-m", "tunedb", "run", *separator, *command)
        run.stdin.write("input\n")

        assert finish(run, status=7).output == "input\n--help -- --db\n"


def test_a_missing_command_is_explained():
    missing = finish(start_python("-m", "tunedb", "run", "--", "no-such-program"), status=127)
    none = finish(start_python("-m", "tunedb", "run", "--"), status=2)

    assert "cannot run no-such-program: No such file" in missing.errors
    assert "give a command" in none.errors


def test_a_signal_reaches_the_command_whose_last_record_is_stored():
    run = start_run("""
        import signal, tunedb
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        print("ready", flush=True)
        signal.sigwait([signal.SIGTERM])
        tunedb.Client(device="box").submit(["gemm", 8], {"tile": 4}, 0.5)
    """)
    assert run.stdout.readline() == "ready\n"

    run.send_signal(signal.SIGTERM)

    finish(run)
    assert local_configs() == [{"tile": 4}]


# It prints a line for each SIGINT, until a SIGTERM comes.
COUNTS_INTERRUPTS = """
    import os, signal
    awaited = [signal.SIGINT, signal.SIGTERM]
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    print("ready", flush=True)
    while signal.sigwait(awaited) == signal.SIGINT:
        print("interrupted", flush=True)
"""
ON_A_TERMINAL = """
import os, sys
os.setsid()
terminal = os.open(sys.argv[1], os.O_RDWR)
os.set_inheritable(terminal, True)
os.execv(sys.executable, [sys.executable, *sys.argv[2:]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says who sent a signal")
@pytest.mark.parametrize("sender", ["the keyboard", "a program"])
def test_an_interrupt_in_a_terminal_reaches_the_command_once(sender):
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-c", textwrap.dedent(COUNTS_INTERRUPTS)]
    run = start_python("-c", ON_A_TERMINAL, os.ttyname(terminal), "-m", "tunedb", "run", *command)
    assert run.stdout.readline() == "ready\n"
    # Once it sleeps, it has finished starting the command.
    wait_until(lambda: "State:\tS" in Path(f"/proc/{run.pid}/status").read_text())

    if sender == "the keyboard":
        os.write(keyboard, b"\x03")
    else:
        run.send_signal(signal.SIGINT)
    assert run.stdout.readline() == "interrupted\n"
    wait_until(lambda: not has_pending_signals(run.pid))
    run.terminate()

    assert finish(run).output == ""
    os.close(keyboard)
    os.close(terminal)


def has_pending_signals(pid):
    return not re.search(r"ShdPnd:\s0+\n", Path(f"/proc/{pid}/status").read_text())


def test_a_command_that_dies_of_an_interrupt_ends_the_run_in_the_same_way(spool):
    script = "import os, signal; signal.signal(2, signal.SIG_DFL); os.kill(os.getpid(), 2)"

    printed = finish(start_run(script), status=-signal.SIGINT)

    assert printed.errors == "tunedb: no GPU kernel asked for a config (tunedb.sqlite)\n"
    assert list(spool.iterdir()) == []


def test_a_command_may_empty_the_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    printed = finish(start_run("import os, shutil; shutil.rmtree(os.environ['TMPDIR'])"))

    assert "were not counted" in printed.errors


def test_the_command_runs_where_no_folder_can_be_written_to(server):
    # Permissions would not stop a test that runs as root.
    script = """
        import runpy, tempfile
        tempfile.tempdir = None
        tempfile._candidate_tempdir_list = lambda: ["/dev/null"]
        runpy.run_module("tunedb", run_name="__main__")
    """
    command = [sys.executable, "-c", textwrap.dedent(SUBMITS)]

    printed = run_script(script, "run", "--server", server.address, "--", *command)

    assert "were not counted" in printed.errors
    assert stored(server) == [{"tile": 4}]


@pytest.mark.parametrize("call", ["install(device='mine')", "uninstall()"])
def test_a_later_import_of_the_tuner_does_not_undo_the_programs_own_call(
    tmp_path, monkeypatch, call
):
    (tmp_path / "helion.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    # With this the adapter needs nothing of its tuner, and warns at each `install`.
    monkeypatch.setenv("HELION_AUTOTUNE_CACHE", "LocalAutotuneCache")
    script = f"""
        import sys, warnings, tunedb.helion
        warnings.simplefilter("always")
        tunedb.helion.{call}
        print("called", file=sys.stderr)
        import helion
    """

    errors = finish(start_run(script)).errors

    assert "HELION_AUTOTUNE_CACHE" not in errors.partition("called\n")[2]


def test_the_docs_give_run_only_options_that_it_has():
    flag = r"--[a-z][a-z-]*"
    usage = finish(start_python("-m", "tunedb", "run", "--help")).output
    options = set(re.findall(rf"^  ({flag})", usage, re.M))
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    examples = re.findall(r"tunedb run ([^`\n]*?)(?:-- |`|$)", text, re.M)

    assert {"--server"} <= set(re.findall(flag, " ".join(examples))) <= options


def test_a_database_that_cannot_be_opened_stops_only_a_strict_run():
    options = ["--db", "/dev/null/tunedb.sqlite"]

    lenient = finish(start_run("print('ran')", *options))
    strict = finish(start_run("print('ran')", *options, "--strict"), status=1)

    assert (lenient.output, strict.output) == ("ran\n", "")
    assert "/dev/null/tunedb.sqlite" in lenient.errors
    assert "Running the command without tunedb" in lenient.errors


def test_a_process_that_uses_no_tuner_loads_nothing_and_keeps_its_own_startup_file(
    tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text("MINE = True\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    printed = finish(
        start_run("""
            import sitecustomize, sys
            print(sitecustomize.MINE, "tunedb" in sys.modules, "grpc" in sys.modules)
        """)
    )

    assert printed.output == "True False False\n"


def test_a_tuner_that_the_adapter_does_not_know_still_works(tmp_path, monkeypatch):
    (tmp_path / "triton.py").write_text("__version__ = '0.1'\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    printed = finish(start_run("import triton; print(type(triton.__loader__).__name__)"))

    assert printed.output == "SourceFileLoader\n"
    assert "without tunedb" in printed.errors


def test_a_python_that_lacks_the_package_says_so_and_goes_on(tmp_path):
    (tmp_path / "triton.py").write_text("")
    script = f"""
        import sys
        sys.path.remove({str(ROOT / "python")!r})
        sys.path.append({str(tmp_path)!r})
        import triton
        print("ran")
    """

    printed = finish(start_run(script))

    assert printed.output == "ran\n"
    assert f"since {sys.executable} cannot import it" in printed.errors


def test_the_programs_commands_are_handed_over(server):
    tunedb.Client(server.address, device="box").submit(["gemm", 8], {"tile": 4}, 0.5)
    tunedb.Client(server.address).flush()

    printed = finish(start_python("-m", "tunedb", "--server", server.address, "records", "--json"))

    assert json.loads(printed.output)["config"] == {"tile": 4}
