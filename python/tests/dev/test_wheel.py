"""What scripts/wheel builds works on Python 3.8, outside the checkout and with no Rust on PATH.

The packages are built here, unoptimised, unless $TUNEDB_DIST names a folder that has them.
"""

import contextlib
import email
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, TOOLS, cannot_run, environment

# It has the client's dependencies, and not the client.
OLDEST_PYTHON = TOOLS / "py-oldest" / "bin" / "python"
NEWEST_GLIBC_ALLOWED = 28

ASK = """
import json, sys, tunedb
answer = tunedb.Client(sys.argv[1], device="made-up-gpu", timeout=60).best(json.loads(sys.argv[2]))
print(json.dumps([sys.version_info[:2], tunedb.__file__, answer.config]))
"""

SUBMIT = """
import tunedb
tunedb.Client(device="box", timeout=60).submit(["gemm", 8], {"tile": 4}, 0.1)
raise SystemExit(7)
"""


class User:
    """Runs commands in a folder, with only `path` on PATH and none of the developer's settings."""

    def __init__(self, folder, path="/nonexistent", **variables):
        self.folder = folder
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TUNEDB_", "PYTHON"))
        }
        spool = folder / "spool"
        own = {"PATH": path, "TUNEDB_SPOOL": spool, **variables}
        self.environment = {**inherited, **{name: str(value) for name, value in own.items()}}

    def start(self, *command, **options):
        words = list(map(str, command))
        return subprocess.Popen(words, cwd=self.folder, env=self.environment, text=True, **options)

    def run(self, *command, status=0):
        """What the command printed, on both streams."""
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        printed, _ = process.communicate()
        assert process.returncode == status, printed
        return printed

    def pip(self, python, *arguments):
        return self.run(python, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    if sys.platform != "linux":
        cannot_run("only the wheels for Linux hold the binary")
    environment("oldest")
    if os.environ.get("TUNEDB_DIST"):
        return Path(os.environ["TUNEDB_DIST"]).resolve()
    folder = tmp_path_factory.mktemp("dist")
    options = ["--profile", "dev", "--out", folder]
    subprocess.run([ROOT / "scripts" / "wheel", *options, platform.machine(), "pure"], check=True)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    (found,) = dist.glob(f"*manylinux*{platform.machine()}.whl")
    return found


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a home")
    user = User(folder)
    user.run(OLDEST_PYTHON, "-m", "venv", "env")
    user.pip(folder / "env" / "bin" / "python", "install", "--only-binary=:all:", wheel)
    return folder / "env"


@pytest.fixture
def user(venv, tmp_path):
    return User(tmp_path, venv / "bin")


@contextlib.contextmanager
def example_server(user, *program):
    """Gives the words of the query that the server printed."""
    command = [*program, "serve", "--example", "--listen", "127.0.0.1:0"]
    with user.start(*command, stdout=subprocess.PIPE) as server:
        try:
            lines = [server.stdout.readline() for _ in range(3)]
            assert lines[0].startswith("listening on "), lines
            yield shlex.split(lines[2])
        finally:
            server.terminate()
    assert server.returncode == 0


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_binary_needs_no_newer_glibc_than_its_tag_says(wheel):
    tagged = int(re.search(r"manylinux_2_(\d+)_", wheel.name)[1])
    (binary,) = (data for name, data in files_in(wheel).items() if name.endswith("scripts/tunedb"))
    needed = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", binary)))
    assert needed <= tagged <= NEWEST_GLIBC_ALLOWED


def test_both_wheels_hold_the_same_client_with_its_licence_and_description(dist, wheel, user):
    clients = []
    for package in [wheel, *dist.glob("*-any.whl")]:
        files = files_in(package)
        clients.append({name: data for name, data in files.items() if name.startswith("tunedb/")})
        by_base_name = {Path(name).name: data for name, data in files.items()}
        assert by_base_name["LICENSE"] == (ROOT / "LICENSE").read_bytes()
        metadata = email.message_from_bytes(by_base_name["METADATA"])
        assert "tunedb serve --example" in metadata.get_payload()
        assert user.run("tunedb", "--version") == f"tunedb {metadata['Version']}\n"
    first, second = clients
    assert "tunedb/py.typed" in first
    assert first == second


@pytest.mark.parametrize(
    ("system", "has_binary"),
    [(f"manylinux2014_{platform.machine()}", True), ("macosx_11_0_arm64", False)],
)
def test_pip_takes_the_binary_where_it_fits(dist, user, system, has_binary):
    offer = ["--no-index", "--no-deps", "--find-links", dist]
    user.pip("python", "download", *offer, "--platform", system, "tunedb")
    (taken,) = user.folder.glob("*.whl")
    assert ("manylinux" in taken.name) == has_binary


@pytest.mark.parametrize("program", ["tunedb", "python -m tunedb"])
def test_the_example_server_answers_the_command_line_and_the_client(user, venv, program):
    with example_server(user, *program.split()) as query:
        answer = json.loads(user.run(*query, "--json"))
        address = query[query.index("--server") + 1]
        listing = ["workloads", "--server", address, "--name", answer["record"]["workload_name"]]
        key = json.dumps(json.loads(user.run("tunedb", *listing, "--json"))["key"])
        version, location, config = json.loads(user.run("python", "-c", ASK, address, key))

    assert "num_warps" in config
    assert config == answer["record"]["config"]
    assert version == [3, 8]
    assert venv in Path(location).parents
    assert not (user.folder / "tunedb.sqlite").exists()


def test_run_gives_a_command_a_local_database(user):
    user.run("tunedb", "--db", "mine.sqlite", "run", "--", "python", "-c", SUBMIT, status=7)

    query = ["best", "--db", "mine.sqlite", "--workload", '["gemm", 8]', "--json"]
    assert json.loads(user.run("tunedb", *query))["record"]["config"] == {"tile": 4}


def check_that_spool_works(user, binary):
    """`user` has no Python on PATH, so the binary must have found its own."""
    (user.folder / "tunedb.py").write_text("raise SystemExit('shadowed')")
    assert user.run(binary, "spool") == "the spool is empty\n"


def test_a_link_to_the_binary_finds_its_environment(venv, tmp_path):
    link = tmp_path / "tunedb"
    link.symlink_to(venv / "bin" / "tunedb")
    check_that_spool_works(User(tmp_path), link)


def test_an_install_into_a_target_folder_finds_its_python(wheel, tmp_path):
    user = User(tmp_path)
    user.pip(OLDEST_PYTHON, "install", "--no-deps", "--target", "packages", wheel)
    check_that_spool_works(user, tmp_path / "packages" / "bin" / "tunedb")


def test_an_install_for_one_user_finds_its_python(wheel, tmp_path):
    # Nothing is written outside the user's base folder, which is a temporary one.
    user = User(tmp_path, PYTHONUSERBASE=tmp_path / "local", PIP_BREAK_SYSTEM_PACKAGES=1)
    user.pip(OLDEST_PYTHON.resolve(), "install", "--user", "--only-binary=:all:", wheel)
    check_that_spool_works(user, tmp_path / "local" / "bin" / "tunedb")


@pytest.mark.parametrize("pattern", ["*-any.whl", "*.tar.gz"])
def test_the_client_alone_says_how_to_get_the_binary(dist, tmp_path, pattern):
    (package,) = dist.glob(pattern)
    user = User(tmp_path, PYTHONPATH="packages", PYTHONUSERBASE=tmp_path)
    user.pip(OLDEST_PYTHON, "install", "--no-deps", "--target", "packages", package)
    program = [OLDEST_PYTHON, "-m", "tunedb"]

    assert user.run(*program, "spool") == "the spool is empty\n"
    assert "cargo install" in user.run(*program, "serve", status=2)
    printed = user.run(*program, "run", "--", OLDEST_PYTHON, "-c", "print(6 * 7)")
    assert "cargo install" in printed
    assert "42" in printed.splitlines()
