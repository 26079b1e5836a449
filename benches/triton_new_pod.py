"""What a new pod spends on its first step of flash-linear-attention's delta rule.

    TUNEDB_BIN=target/release/tunedb .tools/py-pytorch/bin/python benches/triton_new_pod.py

Each pod is a process with an empty Triton cache. The real Triton compiles for an H100, on the
tests' stand-in driver, which launches nothing and invents the times. So the figures are CPU
seconds, with those of ptxas, and leave out the time that a GPU would spend on trials.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

from python_server import ROOT, serve

sys.path[:0] = [str(ROOT / "python"), str(ROOT / "python" / "tests")]

LAUNCHES = 2000
ROUNDS = 21


def cpu_seconds() -> float:
    """Of this process since it started, and of its children that have ended."""
    return sum(os.times()[:4])


def delta_rule() -> Callable[[], None]:
    import torch
    from fla.ops.delta_rule import chunk_delta_rule

    def tensor(*shape: int) -> Any:
        return torch.zeros(*shape, dtype=torch.bfloat16, requires_grad=True)

    q, k, v = (tensor(1, 1024, 16, 128) for _ in range(3))
    beta = tensor(1, 1024, 16)

    def step() -> None:
        output, _ = chunk_delta_rule(q, k, v, beta, use_qk_l2norm_in_kernel=True)
        output.backward(torch.zeros_like(output))

    return step


def pod(address: str | None) -> dict[str, Any]:
    """Runs the first step in this process. With no `address`, Triton is on its own."""
    import triton_stand_in  # type: ignore[import-not-found]

    gpu = triton_stand_in.Gpu().activate()
    triton_stand_in.answer_torchs_device_queries()
    step = delta_rule()

    # The step's figure includes importing and setting up the adapter.
    started = cpu_seconds()
    if address:
        import tunedb.triton

        tunedb.triton.install(address, device=triton_stand_in.NAME, strict=True)
    with triton_stand_in.counting_compiles() as compiled:
        step()
    ended = cpu_seconds()

    trials = len(gpu.trials)
    gpu.launches.clear()
    step()
    return {
        "step": ended - started,
        "process": ended,
        "compiled": len(compiled),
        "timed": trials,
        "launches": list(map(repr, gpu.launches)),
    }


def run_pod(cache: Path, address: str | None) -> dict[str, Any]:
    command = [sys.executable, __file__, "--pod", *(["--server", address] if address else [])]
    environment = {**os.environ, "TRITON_CACHE_DIR": str(cache)}
    result: dict[str, Any] = json.loads(subprocess.check_output(command, env=environment))
    return result


def launch_micros(address: str) -> dict[str, float]:
    """The median CPU time of a tuned kernel's launch, with rounds of the two cases in turn."""
    import triton_pods  # type: ignore[import-not-found]
    import triton_stand_in
    import tunedb.triton

    gpu = triton_stand_in.Gpu().activate()
    x = triton_stand_in.Tensor(4096, 16)
    rounds: dict[str, list[float]] = {"Triton": [], "tunedb": []}
    kernels = {name: triton_pods.autotuned()[triton_pods.grid] for name in rounds}
    for _ in range(ROUNDS):
        for name, launch in kernels.items():
            if name == "tunedb":
                tunedb.triton.install(address, device=triton_stand_in.NAME, strict=True)
            launch(x, 4096, 16)
            started = time.thread_time()
            for _ in range(LAUNCHES):
                launch(x, 4096, 16)
            rounds[name].append((time.thread_time() - started) / LAUNCHES * 1e6)
            gpu.launches.clear()
            tunedb.triton.uninstall()
    return {name: statistics.median(micros) for name, micros in rounds.items()}


def compare() -> None:
    with serve() as server:
        pods = {
            "Triton alone": run_pod(server.folder / "alone", None),
            "tunedb, first pod": run_pod(server.folder / "first", server.address),
            "tunedb, new pod": run_pod(server.folder / "new", server.address),
        }
        os.environ["TRITON_CACHE_DIR"] = str(server.folder / "launches")
        micros = launch_micros(server.address)

    print("| Pod | Compiled | Timed | CPU s, first step | CPU s, with imports |")
    print("|---|---|---|---|---|")
    for name, it in pods.items():
        counts = f"{it['compiled']} | {it['timed']}"
        print(f"| {name} | {counts} | {it['step']:.1f} | {it['process']:.1f} |")
    alone, first, new = pods.values()
    print(f"\nFirst step: {alone['step'] / new['step']:.1f} times less CPU")
    print(f"With imports: {alone['process'] / new['process']:.1f} times less CPU")
    print(f"A later launch: {micros['Triton']:.1f} us alone, {micros['tunedb']:.1f} us with tunedb")
    if not alone["launches"] == first["launches"] == new["launches"]:
        sys.exit("the pods launched different configs")
    print(f"All pods launch the same {len(new['launches'])} configs in a step")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pod", action="store_true", help="be one pod, and print its figures")
    parser.add_argument("--server", help="for --pod (default: Triton alone)")
    arguments = parser.parse_args()
    if arguments.pod:
        print(json.dumps(pod(arguments.server)))
    else:
        compare()


if __name__ == "__main__":
    main()
