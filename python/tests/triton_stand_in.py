"""Lets the real Triton tune with no GPU.

Triton's compiler, its disk cache and its checks of shared memory are real, for an H100. Only the
driver is stood in for: it launches nothing, and invents the times.
"""

from __future__ import annotations

import contextlib
import zlib
from types import SimpleNamespace
from typing import Any, Callable, Iterator, NamedTuple
from unittest import mock

import triton
from triton.backends.compiler import GPUTarget

NAME = "NVIDIA H100 80GB HBM3"
SHARED_BYTES = 232448
MULTIPROCESSORS = 132


class Launch(NamedTuple):
    """A compiled kernel that would have run. `constants` has its constexpr arguments by name."""

    kernel: str
    constants: dict[str, Any]
    num_warps: int
    num_stages: int


def invented_millis(launch: Launch) -> float:
    """A time that depends only on what was launched, and so is the same in every process."""
    return 1 + zlib.crc32(repr(launch).encode()) % 100_000 / 100_000


class Tensor:
    """All that Triton asks of a tensor. It counts how often it is set to zero."""

    def __init__(self, *shape: int, dtype: str = "float32", device: Any = None) -> None:
        self.shape = shape
        self.dtype = dtype
        self.device = device
        self.times_zeroed = 0

    def data_ptr(self) -> int:
        return 1 << 20

    def zero_(self) -> None:
        self.times_zeroed += 1


class Gpu:
    """A driver. `launches` has every launch, and `trials` those that were timed."""

    def __init__(self, millis: Callable[[Launch], float] = invented_millis, arch: int = 90) -> None:
        self.millis = millis
        self.arch = arch
        self.launches: list[Launch] = []
        self.trials: list[Launch] = []
        properties = {"max_shared_mem": SHARED_BYTES, "multiprocessor_count": MULTIPROCESSORS}
        self.utils = SimpleNamespace(
            get_device_properties=lambda device: properties,
            # A module, a function, its registers, its spills, and the most threads in a block.
            load_binary=lambda *_: (1, 1, 32, 0, 1024),
            unload_module=lambda module: None,
        )

    def activate(self) -> Gpu:
        triton.runtime.driver.set_active(self)
        return self

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self.arch, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        names = source.fn.arg_names
        constants = {names[path[0]]: value for path, value in sorted(source.constants.items())}
        launch = Launch(metadata.name, constants, metadata.num_warps, metadata.num_stages)
        # A compiled kernel keeps its launcher, and may outlive this driver.
        return lambda *_: triton.runtime.driver.active.launches.append(launch)

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return self.do_bench

    def do_bench(self, run: Callable[[], None], quantiles: Any = None, **_: Any) -> list[float]:
        """The median, and the 20th and 80th percentiles."""
        run()
        self.trials.append(self.launches[-1])
        millis = self.millis(self.launches[-1])
        return [millis, millis * 0.99, millis * 1.01]


@contextlib.contextmanager
def counting_compiles() -> Iterator[list[str]]:
    """Gives a list that gets a kernel's name whenever Triton compiles it and not just loads it."""
    names: list[str] = []

    def note(*, src: Any, cache_hit: bool, **_: Any) -> None:
        if not cache_hit:
            names.append(src.name)

    with triton.knobs.compilation.scope():
        triton.knobs.compilation.listener = note
        yield names


def answer_torchs_device_queries() -> None:
    """Makes `torch.cuda` describe an H100, for libraries that ask. Tensors stay on the CPU."""
    import torch

    properties = SimpleNamespace(
        name=NAME,
        major=9,
        minor=0,
        multi_processor_count=MULTIPROCESSORS,
        shared_memory_per_block=49152,
        shared_memory_per_block_optin=SHARED_BYTES,
    )
    mock.patch.multiple(
        torch.cuda,
        current_device=lambda: 0,
        device_count=lambda: 1,
        get_device_capability=lambda device=None: (9, 0),
        get_device_name=lambda device=None: NAME,
        get_device_properties=lambda device=None: properties,
    ).start()
