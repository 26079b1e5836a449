"""Naming this machine's hardware. The vendors' tools and the CUDA driver are stand-ins."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import tunedb
from support import cannot_run, finish, start_python
from tunedb._device import probes

NVIDIA_SMI = "Card  One, GPU-aa11\nCard Two(TM), GPU-bb22"
ROCM_SMI = """
GPU[0]\t\t: Unique ID: 0xaa11
GPU[1]\t\t: Unique ID: 0xbb22000000000000
GPU[0]\t\t: Card Series: \t\tCard One
GPU[1]\t\t: Card series: \t\tCard Two
"""
AMD_SMI = """
GPU: 0
    ASIC:
        MARKET_NAME: Card One
GPU: 1
    ASIC:
        MARKET_NAME: Card Two
        ASIC_SERIAL: 0xBB22000000000000
"""
LISTINGS = {"nvidia-smi": NVIDIA_SMI, "rocm-smi": ROCM_SMI, "amd-smi": AMD_SMI}

# It shows the cards that $SHOWN names, one letter each.
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int cuInit(unsigned flags) { return atoi(getenv("INIT_STATUS")); }
int cuDeviceGetCount(int *count) { *count = strlen(getenv("SHOWN")); return 0; }
int cuDeviceGet(int *device, int index) { *device = getenv("SHOWN")[index]; return 0; }
int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, "Card %c", device);
    return 0;
}
"""


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A CUDA driver that hides the machine's own. It cannot be started until a test says so."""
    if not shutil.which("cc"):
        cannot_run("there is no C compiler")
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("INIT_STATUS", "999")


@pytest.fixture
def install(driver, tmp_path, monkeypatch):
    """Puts a tool that prints `listing` on a PATH that has no other."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    for runtime in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{runtime}_VISIBLE_DEVICES", raising=False)

    def install(tool, listing):
        (tmp_path / tool).write_text(f"#!/bin/sh\nprintf '%s\\n' {shlex.quote(listing)}\n")
        (tmp_path / tool).chmod(0o755)

    return install


def gpus():
    names = []
    while True:
        try:
            names.append(tunedb.local_device("gpu", len(names)))
        except tunedb.NotFound:
            return names


def test_the_command_names_the_cpu():
    name = tunedb.local_device()
    assert name
    assert "(R)" not in name
    assert finish(start_python("-m", "tunedb", "device")).output == f"{name}\n"


@pytest.mark.parametrize(
    ("model_name", "label"),
    [
        ("AMD EPYC", "AMD EPYC (family 25 model 17)"),
        ("Intel(R) Xeon(R) CPU @ 2.20GHz", "Intel Xeon CPU @ 2.20GHz (family 25 model 17)"),
        ("QEMU Virtual CPU version 2.5+", "QEMU Virtual CPU version 2.5+ (family 25 model 17)"),
        ("AMD EPYC 7763 64-Core Processor", "AMD EPYC 7763 64-Core Processor"),
        ("Intel(R) Core(TM) i7-8700 CPU @ 3.20GHz", "Intel Core i7-8700 CPU @ 3.20GHz"),
    ],
)
def test_a_cpu_with_no_model_number_gets_its_generation(model_name, label, monkeypatch):
    core = f"cpu family\t: 25\nmodel\t\t: 17\nmodel name\t: {model_name}\n\n"
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr(probes, "read", lambda path: core * 2 if "cpuinfo" in path else "")
    assert tunedb.local_device() == label


@pytest.mark.parametrize("tool", LISTINGS)
def test_a_gpu_is_named_by_its_vendors_tool(tool, install):
    with pytest.raises(tunedb.NotFound, match="choose a device label"):
        tunedb.local_device("gpu")
    install(tool, LISTINGS[tool])
    assert gpus() == ["Card One", "Card Two"]


@pytest.mark.parametrize(
    ("tool", "variable"),
    [
        ("nvidia-smi", "CUDA_VISIBLE_DEVICES"),
        ("rocm-smi", "HIP_VISIBLE_DEVICES"),
        ("rocm-smi", "CUDA_VISIBLE_DEVICES"),
        ("amd-smi", "ROCR_VISIBLE_DEVICES"),
    ],
)
def test_only_visible_gpus_are_counted(tool, variable, install, monkeypatch):
    install(tool, LISTINGS[tool])
    expected = {
        "1,0": ["Card Two", "Card One"],
        "GPU-bb22": ["Card Two"],
        "1,-1,0": ["Card Two"],
        "2": [],
        "": [],
    }
    for value, names in expected.items():
        monkeypatch.setenv(variable, value)
        assert gpus() == names, value


def test_hip_chooses_among_what_rocr_shows_in_the_order_of_nodes(install, monkeypatch):
    install("rocm-smi", ROCM_SMI + "GPU[0]\t\t: Node ID: \t\t10\nGPU[1]\t\t: Node ID: \t\t2")
    assert gpus() == ["Card Two", "Card One"]
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    assert gpus() == ["Card One"]


def test_a_card_that_a_tool_cannot_name_gets_no_shared_label(install):
    install("rocm-smi", "GPU[0]\t\t: Card Series: \t\tN/A")
    assert gpus() == []
    install("amd-smi", AMD_SMI)
    assert gpus() == ["Card One", "Card Two"]


def test_the_cuda_driver_has_the_last_word(install, monkeypatch):
    install("nvidia-smi", NVIDIA_SMI)
    monkeypatch.setenv("INIT_STATUS", "0")
    monkeypatch.setenv("SHOWN", "BA")
    assert gpus() == ["Card B", "Card A"]
    assert "libcuda" not in Path("/proc/self/maps").read_text()

    no_device = "100"
    monkeypatch.setenv("INIT_STATUS", no_device)
    assert gpus() == []


def test_an_order_that_is_only_assumed_is_warned_of(install, monkeypatch):
    install("nvidia-smi", NVIDIA_SMI)
    monkeypatch.delenv("CUDA_DEVICE_ORDER")
    with pytest.warns(tunedb.TunedbWarning, match="CUDA_DEVICE_ORDER"):
        assert tunedb.local_device("gpu") == "Card One"
