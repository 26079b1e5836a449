"""A program that tunes one operator with FlashInfer's real autotuner, cache and hashes.

    flashinfer_program.py tune|serve v1|v2 PATH [SETTINGS]

It prints the tactic that FlashInfer chose for each size, and how many it timed, as JSON.

Stood in, since there is no GPU: the timer, the GPU's name, cuBLAS's version, the operator, and the
modules that build CUDA kernels. The package's `__init__`, which imports every kernel, is skipped.
"""

import json
import logging
import sys
import types
from pathlib import Path
from unittest import mock

import torch

SIZES = [1, 8, 64]
TACTICS = [-1, 3, (16, (2, 5))]
# Milliseconds by size and tactic. For 64, layout v1 takes the slower of two near ties.
TIMES = {1: [0.25, 0.5, 0.75], 8: [0.75, 0.5, 0.25], 64: [0.75, 0.5001, 0.5]}
SETTINGS = {"gpu": "NVIDIA H200", "cublas": "13.1.1", "reversed": False, "eager": False}


def import_autotuner():
    (wheel,) = Path(sys.prefix, "wheels").glob("flashinfer_python-*.whl")
    package = types.ModuleType("flashinfer")
    package.__path__ = [f"{wheel}/flashinfer"]
    sys.modules["flashinfer"] = package
    for name in ["jit", "jit.core", "tllm_utils", "utils"]:
        sys.modules[f"flashinfer.{name}"] = mock.MagicMock()
    sys.modules["flashinfer.jit.core"].logger = logging.getLogger("flashinfer")

    from flashinfer import autotune_cache
    from flashinfer.autotuner import autotuner

    return autotuner, autotune_cache


def main(mode, layout, path, settings="{}"):
    settings = SETTINGS | json.loads(settings)
    autotuner, autotune_cache = import_autotuner()
    timed = []

    class DemoRunner(autotuner.TunableRunner):
        def get_valid_tactics(self, inputs, profile):
            return TACTICS

        def get_cache_key_extras(self, inputs):
            return (inputs[0].dtype, True, "é")

        def forward(self, inputs, tactic=-1, do_preparation=False, **kwargs):
            return inputs[0]

    def time_kernel(self, runner, inputs, tactic, *args, **kwargs):
        timed.append(tactic)
        times = TIMES[len(inputs[0])]
        return (times[::-1] if settings["reversed"] else times)[TACTICS.index(tactic)]

    autotuner.AutoTuner._profile_single_kernel = time_kernel
    autotuner._get_cublas_version = lambda: settings["cublas"]
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_name = lambda _=None: settings["gpu"]
    torch.cuda.is_current_stream_capturing = lambda: False

    if layout == "v1":
        tuning = autotuner.autotune(mode == "tune", cache=path, tie_tolerance=0.01)
    else:
        policy = autotune_cache.MeasurementPolicy("eager" if settings["eager"] else "auto")
        tuning = autotune_cache.autotune_v2(
            "tune" if mode == "tune" else "replay", cache_root=path, measurement_policy=policy
        )

    tuner = autotuner.AutoTuner.get()
    config = autotuner.TuningConfig()
    tactics = {}
    with tuning:
        for size in SIZES:
            inputs = [torch.zeros(size, 32, dtype=torch.bfloat16), None]
            _, tactics[size] = tuner.choose_one("demo::gemm", [DemoRunner()], config, inputs)
        if mode == "tune" and timed:
            tuner.publish_namespaced_records("demo", {"scale": 1e-07, "sizes": SIZES})
    private = tuner.get_namespaced_records("demo")
    print(json.dumps({"tactics": list(tactics.values()), "timed": len(timed), "private": private}))


if __name__ == "__main__":
    main(*sys.argv[1:])
