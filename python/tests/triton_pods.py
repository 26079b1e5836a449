"""A small kernel, and pods that launch it. Here a pod is a new job within the test's process."""

from typing import Any, NamedTuple

import triton
import triton.language as tl

import tunedb.triton
from triton_stand_in import Gpu, Tensor
from tunedb import _job

# 64 wins, then 128.
MILLIS = {16: 4.0, 32: 3.0, 64: 1.0, 128: 2.0, 256: 5.0, 512: 6.0}
BLOCKS = (16, 32, 64, 128)
TOO_LARGE = 1024


@triton.jit
def fill(x, length, width, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK < 1024, "the block is too large")
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, mask=offsets < length * width)


def configs(blocks=BLOCKS, **fields):
    return [triton.Config({"BLOCK": block}, **fields) for block in blocks]


def autotuned(blocks=BLOCKS, **options):
    """A new tuner for `fill`. As with many real kernels, its key leaves out the length."""
    return triton.autotune(configs(blocks), key=["width"], **options)(fill)


def grid(meta):
    return (triton.cdiv(meta["length"] * meta["width"], meta["BLOCK"]),)


class Pod(NamedTuple):
    """The blocks that a pod timed, and the one that it then launched."""

    timed: list
    launched: Any


def launch(kernel=None, *, length=4096, millis=MILLIS, x=None):
    """Launches in the current job, with whatever is installed."""
    gpu = Gpu(lambda launch: millis[launch.constants["BLOCK"]]).activate()
    (kernel or autotuned())[grid](x or Tensor(length, 16), length, 16)
    timed = [trial.constants["BLOCK"] for trial in gpu.trials]
    return Pod(timed, gpu.launches[-1].constants["BLOCK"])


def pod(client, kernel=None, *, length=4096, millis=MILLIS, x=None, **options):
    """Launches in a new job. With no `client`, Triton is on its own."""
    _job.leave()
    tunedb.triton.uninstall()
    if client is not None:
        tunedb.triton.install(client, **options)
    return launch(kernel, length=length, millis=millis, x=x)


def ban(client, block):
    """Bans a block of `fill` at every size."""
    config = vars(triton.Config({"BLOCK": block}))
    client.ban(name="fill", config=config, reason="wrong results")
