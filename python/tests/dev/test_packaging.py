"""The package installs outside the checkout, and works there with nothing but what it declares."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

USE = """
import json, sys, tunedb
client = tunedb.Client(sys.argv[1], device="box", timeout=60)
client.submit("gemm", {"tile": 8}, 0.1)
print(json.dumps([tunedb.__file__, client.best("gemm").config]))
"""


def run(*command, cwd):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def copy(tmp_path):
    """The checkout's python/ as it is now, committed or not. Building writes beside the sources."""
    shutil.copytree(ROOT / "python", tmp_path / "repo" / "python", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    return tmp_path / "repo"


def install_and_use(requirement, server, tmp_path):
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", requirement, cwd=tmp_path
    )
    location, config = json.loads(run(python, "-I", "-c", USE, server.address, cwd=tmp_path))
    assert location.startswith(str(tmp_path / "env"))
    assert config == {"tile": 8}


def test_a_built_wheel_installs(copy, server, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", copy / "python", cwd=tmp_path)
    (wheel,) = tmp_path.glob("dist/tunedb-*-py3-none-any.whl")

    sources = {str(path.relative_to(copy / "python")) for path in copy.glob("python/tunedb/**/*.*")}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == sources
    install_and_use(wheel, server, tmp_path)


def test_a_git_url_installs(copy, server, tmp_path):
    run("git", "init", "--quiet", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--quiet", "-m", "Copy", cwd=copy)
    install_and_use(f"git+{copy.as_uri()}#subdirectory=python", server, tmp_path)


def test_the_committed_stubs_match_the_protos():
    run(ROOT / "scripts" / "python-stubs", "--check", cwd=ROOT)
