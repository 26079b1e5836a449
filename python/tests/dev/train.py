"""The `train.py` of the guides: two kernels under the real Triton, on a stand-in for the GPU."""

import argparse
from unittest import mock

import triton
import triton.language as tl

from triton_stand_in import NAME, Gpu, Tensor

MILLIS = {64: 0.4, 128: 0.3, 256: 0.1, 512: 0.2}
CONFIGS = [triton.Config({"BLOCK": block}) for block in MILLIS]


@triton.autotune(CONFIGS, key=["length"])
@triton.jit
def fill(x, length, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, mask=offsets < length)


@triton.autotune(CONFIGS, key=["length"])
@triton.jit
def scale(x, length, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < length
    tl.store(x + offsets, 2 * tl.load(x + offsets, mask=mask), mask=mask)


def millis(launch):
    """The newer Triton makes one kernel slower."""
    is_slowed = launch.kernel == "scale" and not triton.__version__.startswith("3.4")
    return MILLIS[launch.constants["BLOCK"]] * (1.5 if is_slowed else 1)


parser = argparse.ArgumentParser()
parser.add_argument("--length", type=int, default=4096)
length = parser.parse_args().length

Gpu(millis).activate()
with mock.patch("tunedb.triton._machine.gpu_name", return_value=NAME):
    for kernel in (fill, scale):
        kernel[(1,)](Tensor(length), length)
