"""A real server for the tests, and other processes to use it from."""

import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
BINARY = os.environ.get("TUNEDB_BIN") or str(ROOT / "target" / "debug" / "tunedb")


class Server:
    """`tunedb serve` on a free port. It can be killed, and started again on the same port and database."""

    def __init__(self, folder, *flags, database=None):
        self.database = database or Path(folder) / "tunedb.sqlite"
        self.address = "127.0.0.1:0"
        self._flags = flags
        self._process = None
        self._placeholder = None
        self.start()

    def start(self):
        command = [BINARY, "serve", "--listen", self.address, "--db", str(self.database), *self._flags]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        line = self._process.stdout.readline()
        assert line.startswith("listening on "), f"the server did not start: {line!r}"
        self.address = line.split()[-1]
        self.dashboard = next(line for line in self._process.stdout if line.startswith("dashboard on ")).split()[-1]
        self._release_port()

    def kill(self):
        self.stop()
        # Bound but not listening: connections are refused, and nothing else is given the port meanwhile.
        self._placeholder = socket.socket()
        self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._placeholder.bind(("127.0.0.1", int(self.address.rsplit(":", 1)[1])))

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        self._release_port()

    def cli(self, *arguments):
        """The JSON lines that a `tunedb` command prints for this server."""
        command = [BINARY, *map(str, arguments), "--server", self.address, "--json"]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def _release_port(self):
        if self._placeholder:
            self._placeholder.close()
            self._placeholder = None


def make_token(folder, role):
    command = [BINARY, "token", "create", "--role", role, "--db", str(folder / "tunedb.sqlite")]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def start_python(*arguments, **keywords):
    """Another Python with text pipes, which can import the package and the tests' helpers."""
    extra = filter(None, [os.environ.get("PYTHONPATH")])
    path = os.pathsep.join([str(ROOT / "python"), str(ROOT / "python" / "tests"), *extra])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, text=True, env={**os.environ, "PYTHONPATH": path}, **pipes)


def finish(process, status=0, timeout=300):
    """The output and error output of a process that must end with `status`."""
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == status, f"{output}\n{errors}"
    return output, errors


def start_script(source, *arguments):
    return start_python("-c", textwrap.dedent(source), *arguments)


def run_script(source, *arguments, status=0):
    return finish(start_script(source, *arguments), status)


def run_example(name, server):
    return finish(start_python(ROOT / "examples" / name, server.address))[0]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
