"""Naming this machine's hardware."""

import pytest

import tunedb
from support import finish, start_python


def test_the_command_names_the_cpu():
    name = tunedb.local_device()
    assert name
    assert "(R)" not in name
    assert finish(start_python("-m", "tunedb", "device")).output == f"{name}\n"


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("nvidia-smi", "Card  One\\nCard Two(TM)"),
        (
            "rocm-smi",
            "GPU[0]\\t\\t: Card Series: \\t\\tCard One\\nGPU[1]\\t\\t: Card series: \\t\\tCard Two",
        ),
    ],
)
def test_a_gpu_is_named_by_its_vendors_tool(tool, output, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(tunedb.NotFound, match="choose a device label"):
        tunedb.local_device("gpu")

    (tmp_path / tool).write_text(f"#!/bin/sh\nprintf '{output}\\n'\n")
    (tmp_path / tool).chmod(0o755)

    assert [tunedb.local_device("gpu", index) for index in (0, 1)] == ["Card One", "Card Two"]
