"""The workload, device and toolchain under which a launch's trials are stored."""

import math
import re
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tunedb
from triton_pods import autotuned, configs, launch, pod
from triton_stand_in import Gpu, Tensor
from tunedb import _job
from tunedb.triton import _machine


@triton.jit
def many(
    x,
    bias,
    length,
    scale,
    causal,
    dropout_seed,
    philox_offset,
    rank,
    lora_rank,
    sizes,
    KIND: tl.constexpr,
    LIMIT: tl.constexpr,
    BLOCK: tl.constexpr,
):
    tl.store(x + tl.arange(0, BLOCK), 1.0)


ARGUMENTS = {
    "x": Tensor(100, 16),
    "bias": None,
    "length": 100,
    "scale": 0.5,
    "causal": True,
    "dropout_seed": 1234,
    "philox_offset": 5678,
    "rank": 3,
    "lora_rank": 8,
    "sizes": (4, 0.25),
    "KIND": tl.float16,
    "LIMIT": 30.0,
}


def trials_of(client, *args, key=("KIND",), grid=(7,), **kwargs):
    """Launches `many` in a new job, and says how many trials that took."""
    _job.leave()
    gpu = Gpu().activate()
    tunedb.triton.install(client)
    triton.autotune(configs([16, 32]), key=list(key))(many)[grid](*args, **kwargs)
    return len(gpu.trials)


def test_a_workload_is_tritons_key_and_then_the_real_inputs(client):
    trials_of(client, **ARGUMENTS)

    (workload,) = client.workloads()
    assert workload.name == "many"
    assert workload.key == [
        "many",
        "fp16",
        "float32",
        {
            "x": [100, 16],
            "bias": None,
            "length": 100,
            "causal": True,
            "lora_rank": 8,
            "sizes": [4, "float"],
            "LIMIT": 30.0,
            "grid": [7],
        },
    ]


def test_only_what_changes_the_work_is_another_workload(client):
    same_work = {"scale": 0.7, "dropout_seed": 99, "philox_offset": 77, "rank": 2}
    trials_of(client, **ARGUMENTS)

    assert trials_of(client, *ARGUMENTS.values()) == 0
    assert trials_of(client, **dict(reversed(ARGUMENTS.items()))) == 0
    assert trials_of(client, **{**ARGUMENTS, **same_work}) == 0
    assert trials_of(client, **{**ARGUMENTS, "x": Tensor(50, 32)}) == 2
    assert trials_of(client, **{**ARGUMENTS, "causal": False}) == 2
    assert trials_of(client, **ARGUMENTS, grid=(8,)) == 2
    assert trials_of(client, **ARGUMENTS, enable_fp_fusion=False) == 2


@triton.jit
def low_rank(x, RANK: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), RANK)


def test_a_constexpr_counts_whatever_its_name(client):
    tunedb.triton.install(client)

    triton.autotune(configs([16, 32]), key=[])(low_rank)[(1,)](Tensor(32), 8)

    (workload,) = client.workloads()
    assert workload.key[-1]["RANK"] == 8


@pytest.mark.parametrize("key", [["LIMIT"], ["sizes"], []])
def test_values_that_json_lacks_are_found_again(client, key):
    arguments = {**ARGUMENTS, "LIMIT": math.inf}

    assert trials_of(client, **arguments, key=key) == 2
    assert trials_of(client, **arguments, key=key) == 0


def test_an_imported_file_whose_key_has_an_infinity_is_found(client, disk_cache):
    arguments = {**ARGUMENTS, "LIMIT": math.inf}
    triton.autotune(configs([16, 32]), key=["LIMIT"], cache_results=True)(many)[(7,)](**arguments)
    (path,) = disk_cache.glob("*/*.autotune.json")
    client.import_log(path)

    assert trials_of(client, **arguments, key=["LIMIT"]) == 0


@triton.jit
def clear(tiles, BLOCK: tl.constexpr):
    tiles.store([0, 0], tl.zeros([BLOCK, 16], tl.float32))


class Float32(str):
    itemsize = 4


def test_a_tensor_descriptor_counts_by_its_shape_and_not_by_its_block(client, gpu):
    def set_block_shape(arguments):
        arguments["tiles"].block_shape = [arguments["BLOCK"], 16]

    tunedb.triton.install(client)
    tiles = TensorDescriptor(Tensor(512, 16, dtype=Float32("float32")), [512, 16], [16, 1], [1, 4])
    for _ in range(2):
        _job.leave()
        triton.autotune(configs([16, 32], pre_hook=set_block_shape), key=[])(clear)[(1,)](tiles)

    (workload,) = client.workloads()
    assert workload.key[-1]["tiles"] == {"shape": [512, 16], "strides": [16, 1], "dtype": "float32"}
    assert len(gpu.trials) == 2


def test_the_device_is_that_of_the_arguments(server, client, monkeypatch):
    monkeypatch.setattr(_machine, "gpu_name", ["NVIDIA H200", "NVIDIA H20"].__getitem__)

    pod(server.address, x=Tensor(4096, 16, device=SimpleNamespace(index=1)))
    assert {record.device for record in client.records()} == {"NVIDIA H20"}
    assert launch().timed, "the current device is another card"
    assert {record.device for record in client.records()} == {"NVIDIA H20", "NVIDIA H200"}


def test_a_gpu_with_no_name_goes_by_its_architecture_after_one_warning(server, client, monkeypatch):
    monkeypatch.setattr(_machine, "gpu_name", lambda index: "")

    with pytest.warns(tunedb.TunedbWarning, match="the GPU has no name") as caught:
        pod(server.address)
        launch(autotuned([16, 256]))

    assert [it.category for it in caught].count(tunedb.TunedbWarning) == 1
    assert {record.device for record in client.records()} == {"cuda 90"}


@pytest.mark.parametrize(
    ("variable", "value", "setting"),
    [
        ("TRITON_F32_DEFAULT", "ieee", "TRITON_F32_DEFAULT=ieee"),
        ("TRITON_DEBUG", "1", "debug=True"),
    ],
)
def test_the_toolchain_has_what_changes_the_binary(client, monkeypatch, variable, value, setting):
    pod(client)
    with triton.knobs.runtime.scope():
        monkeypatch.setenv(variable, value)
        # Newer versions read this variable only once.
        triton.knobs.runtime.debug = variable == "TRITON_DEBUG"
        assert pod(client).timed

    usual, other = dict.fromkeys(record.toolchain for record in client.records())
    assert re.fullmatch(rf"triton {triton.__version__} cuda 90 ptxas \d+\.\d+\.\d+", usual)
    assert other == f"{usual} {setting}"
