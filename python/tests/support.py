"""A real server for the tests, and other processes to use it from."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import tunedb

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
BINARY = os.environ.get("TUNEDB_BIN") or str(ROOT / "target" / "debug" / "tunedb")
TOOLS = Path(os.environ.get("TUNEDB_TOOLS", ROOT / ".tools"))


class Server:
    """`tunedb serve` on a free port, until its `with` block ends.

    It can be killed, and started again on the same port and database.
    """

    def __init__(self, folder, *flags, database=None):
        self.database = database or Path(folder) / "tunedb.sqlite"
        self.address = "127.0.0.1:0"
        self._flags = flags
        self._process = None
        self._port_holder = None
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [BINARY, "serve", "--listen", self.address, "--db", self.database, *self._flags]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        lines = self._process.stdout
        first_line = lines.readline()
        assert first_line.startswith("listening on "), f"the server did not start: {first_line!r}"
        self.address = first_line.split()[-1]
        dashboard_line = next(line for line in lines if line.startswith("dashboard on "))
        self.dashboard = dashboard_line.split()[-1]
        self._release_port()

    def kill(self):
        """Ends the server, and holds its port so that connections to it are refused."""
        self.stop()
        port = int(self.address.rpartition(":")[2])
        self._port_holder = socket.socket()
        self._port_holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port_holder.bind(("127.0.0.1", port))

    def freeze(self):
        """Leaves the server's connections open, but unanswered."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        self._release_port()

    def cli(self, *arguments):
        """The JSON lines that a `tunedb` command prints for this server."""
        command = [BINARY, *map(str, arguments), "--server", self.address, "--json"]
        output = subprocess.check_output(command, text=True)
        return [json.loads(line) for line in output.splitlines()]

    def _release_port(self):
        if self._port_holder:
            self._port_holder.close()
            self._port_holder = None


class Printed(NamedTuple):
    """What a process wrote."""

    output: str
    errors: str


def cannot_run(reason):
    """Skips a test that lacks something. In .ci/run that is a failure."""
    if os.environ.get("TUNEDB_TEST_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


def environment(name):
    """The folder of one of the environments in python/envs. It is built if need be."""
    subprocess.run([ROOT / "scripts" / "python-envs", name], check=True)
    folder = TOOLS / f"py-{name}"
    if not folder.exists():
        cannot_run(f"the Python environment '{name}' cannot be built here")
    return folder


def make_token(folder, role):
    """A token for the database that `Server(folder)` will use."""
    command = [BINARY, "token", "create", "--role", role, "--db", folder / "tunedb.sqlite"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def start_python(*arguments):
    """Another Python with text pipes, which can import the package and the tests' modules."""
    folders = [str(ROOT / "python"), str(ROOT / "python" / "tests")]
    if os.environ.get("PYTHONPATH"):
        folders.append(os.environ["PYTHONPATH"])
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0, timeout=300):
    """Waits for a process that must end with `status`."""
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == status, f"{output}\n{errors}"
    return Printed(output, errors)


def has_ended(pid):
    done = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    state = done.stdout.strip()
    is_zombie = state.startswith("Z")
    return not state or is_zombie


def start_script(source, *arguments):
    return start_python("-c", textwrap.dedent(source), *arguments)


def run_script(source, *arguments, status=0):
    return finish(start_script(source, *arguments), status)


def run_example(name, server, *arguments):
    return finish(start_python(ROOT / "examples" / name, server.address, *arguments)).output


def docs_block(page, words):
    """The page's one Python block that contains `words`."""
    markdown = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", markdown, re.S)
    (found,) = [text for text in blocks if words in text]
    return found


def python_command(*arguments, status=0):
    """The one JSON object that a command of `python -m tunedb` prints."""
    process = start_python("-m", "tunedb", *arguments, "--json")
    return json.loads(finish(process, status).output)


def stored(server):
    """The server's configs. The reader has a spool of its own, so that reading sends nothing."""
    reader = tunedb.Client(server.address, spool=server.database.parent / "reader", timeout=60)
    return sorted(record.config for record in reader.records())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
