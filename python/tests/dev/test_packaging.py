"""The package installs outside the checkout, and works there with nothing but what it declares."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
import tomllib

from support import ROOT

USE = """
import json, sys, tunedb
client = tunedb.Client(sys.argv[1], device="box", timeout=60)
client.submit("gemm", {"tile": 8}, 0.1)
print(json.dumps([tunedb.__file__, client.best("gemm").config]))
"""


def read(path):
    return tomllib.loads((ROOT / path).read_text())


def run(*command, cwd):
    return subprocess.check_output(list(map(str, command)), cwd=cwd, text=True)


@pytest.fixture
def copy(tmp_path):
    """A copy of the checkout's python/, committed or not, since building writes beside it."""
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(ROOT / "python", tmp_path / "repo" / "python", ignore=ignored)
    shutil.copy(ROOT / "Cargo.toml", tmp_path / "repo")
    return tmp_path / "repo"


def install_and_use(requirement, server, tmp_path):
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--quiet", "--no-compile", requirement, cwd=tmp_path)
    location, config = json.loads(run(python, "-I", "-c", USE, server.address, cwd=tmp_path))
    assert location.startswith(str(tmp_path / "env"))
    assert config == {"tile": 8}


def test_a_built_wheel_installs(copy, server, tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation"]
    run(*build, "--outdir", "dist", copy / "python", cwd=tmp_path)
    version = read("Cargo.toml")["package"]["version"]
    wheel = tmp_path / "dist" / f"tunedb-{version}-py3-none-any.whl"

    sources = {str(path.relative_to(copy / "python")) for path in copy.glob("python/tunedb/**/*.*")}
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info" not in name}
    assert packed == sources
    install_and_use(wheel, server, tmp_path)


def test_a_git_url_installs(copy, server, tmp_path):
    run("git", "init", "--quiet", cwd=copy)
    run("git", "add", ".", cwd=copy)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    run("git", *author, "commit", "--quiet", "-m", "Copy", cwd=copy)
    install_and_use(f"git+{copy.as_uri()}#subdirectory=python", server, tmp_path)


def test_every_kind_of_package_describes_itself_alike():
    with_binary = read("pyproject.toml")["project"]
    pure = read("python/pyproject.toml")["project"]
    crate = read("Cargo.toml")["package"]

    assert ROOT / with_binary.pop("readme") == ROOT / "python" / pure.pop("readme")
    assert with_binary == pure
    assert pure["name"] == crate["name"]


def test_the_committed_stubs_match_the_protos():
    run(ROOT / "scripts" / "python-stubs", "--check", cwd=ROOT)
