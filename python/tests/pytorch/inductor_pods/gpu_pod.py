"""One pod with a stand-in H100. It compiles the named functions, and prints what it did.

Inductor writes Triton kernels for tensors on the CPU, and its real workers compile them for the
H100. Nothing is launched, so the outputs mean nothing and the times are invented.
"""

import argparse
import contextlib
import json
import re
import sys
from unittest import mock

import torch
import torch._inductor.compile_fx
import triton
import triton.language as tl
from torch._dynamo import device_interface
from torch._dynamo.utils import counters
from torch._inductor import async_compile, config
from torch._inductor.codegen.cpu_device_op_overrides import CpuDeviceOpOverrides
from torch._inductor.runtime import benchmarking, hints, triton_heuristics
from torch.utils import _triton

import tunedb
from triton_stand_in import invented_millis

LIBRARY_MILLIS = 5.0
# Too little for some of the templates.
SHARED_BYTES = 6000


@triton.autotune([triton.Config({"block": block}) for block in (128, 256, 512)], key=["size"])
@triton.jit
def double_kernel(source, target, size, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    inside = offsets < size
    tl.store(target + offsets, 2 * tl.load(source + offsets, inside), inside)


def users_kernel(x):
    doubled = torch.empty_like(x)
    size = x.numel()
    double_kernel[lambda meta: (triton.cdiv(size, meta["block"]),)](x, doubled, size)
    return doubled


OTHER_INPUT = torch.ones(64, 64)

# Each `other_` function has the same name, arguments and configs as the one above, and other code.
FUNCTIONS = {
    "product": lambda x: torch.addmm(x[0], x, OTHER_INPUT, alpha=2),
    "other_product": lambda x: torch.addmm(x[0], x, OTHER_INPUT, alpha=3),
    "pointwise": lambda x: x * 3,
    "other_pointwise": lambda x: x * 5,
    "reduction": lambda x: x.sum(1),
    "user": users_kernel,
    "fusion": lambda x: (x @ OTHER_INPUT).relu(),
    # One of these two kernels gets another number here.
    "both_pointwise": lambda x: (x * 3, OTHER_INPUT * 5),
}


def use_a_stand_in_gpu(index, millis):
    gpu = triton.runtime.driver.active
    gpu.utils.get_device_properties(0)["max_shared_mem"] = SHARED_BYTES
    properties = hints.DeviceProperties("cuda", index, 132, 90, 9, 65536, 2048, 1024, 32)
    hints.DeviceProperties.create = lambda device: properties
    tunedb.inductor._identity.gpu_name = {index: "H100"}.get

    # As on a GPU, the code with which Inductor times a fusion has the device's number.
    CpuDeviceOpOverrides.set_device = lambda *_: f"int({index})"
    CpuDeviceOpOverrides.import_get_raw_stream_as = lambda _, name: f"{name} = lambda _: 0"
    device_interface.CpuInterface.device = contextlib.nullcontext

    # PyTorch keeps this answer, without which it does not trace a user's kernel.
    with mock.patch.dict(triton.backends.backends, cpu=None):
        assert _triton.has_triton()

    class Interface(device_interface.CpuInterface):
        exchange_device = maybe_exchange_device = staticmethod(lambda index: 0)

    device_interface.init_device_reg()
    device_interface.register_interface_for_device("cuda", Interface)

    def benchmark(_, run, *args, **kwargs):
        launches = len(gpu.launches)
        run()
        if len(gpu.launches) == launches:
            return LIBRARY_MILLIS
        gpu.trials.append(gpu.launches[-1])
        return millis(without_counter(gpu.launches[-1]))

    benchmarking._BENCHMARK_DISPATCH["cuda"] = benchmark
    benchmarking.Benchmarker.benchmark_cpu = benchmark
    return gpu


def check_that_descents_are_final():
    """Inductor descends again at a later launch unless the launcher's config has this mark."""
    descend = triton_heuristics.CachingAutotuner._coordinate_descent_tuning

    def descend_and_check(*args, **kwargs):
        launcher = descend(*args, **kwargs)
        assert launcher.config.found_by_coordesc
        return launcher

    triton_heuristics.CachingAutotuner._coordinate_descent_tuning = descend_and_check


def without_counter(launch):
    return launch._replace(kernel=re.sub(r"_\d+$", "", launch.kernel))


def timer(arguments):
    def millis(launch):
        is_descending = counters["inductor"]["coordesc_tuning_bench"] > 0
        if arguments.pause and is_descending:
            arguments.pause = False
            print("paused", flush=True)
            sys.stdin.readline()
        if arguments.fastest_block:
            return 1 + abs(launch.constants["XBLOCK"] - arguments.fastest_block)
        return invented_millis(launch)

    return millis


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="+", choices=FUNCTIONS)
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--gpu", type=int, default=0)
    parser.add_argument("--fastest-block", type=int, help="the nearer to it, the faster")
    parser.add_argument("--pause", action="store_true", help="wait for a line in mid-descent")
    arguments = parser.parse_args()

    if arguments.install:
        tunedb.inductor.install(strict=True)
    gpu = use_a_stand_in_gpu(arguments.gpu, timer(arguments))
    check_that_descents_are_final()
    config.cpu_backend = "triton"
    config.max_autotune_gemm_backends = "ATEN,TRITON"
    config.test_configs.max_mm_configs = 6
    async_compile.AsyncCompile.wait_pool_ready()
    assert async_compile.AsyncCompile.use_process_pool()

    launched = {}
    for name in arguments.names:
        function = torch.compile(FUNCTIONS[name], mode="max-autotune-no-cudagraphs")
        function(torch.ones(64, 64))
        gpu.launches.clear()
        function(torch.ones(64, 64))
        launched[name] = [without_counter(launch)._asdict() for launch in gpu.launches]
    report = {"launched": launched, "trials": len(gpu.trials), "counters": counters["inductor"]}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
