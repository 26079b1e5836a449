"""How soon suggestions reach a new GPU's optimum, replayed from exhaustive Kernel Tuner runs.

    python benches/suggest/new_device.py FOLDER

Each convolution-GPU.json.gz in FOLDER is left out in turn. The server gets the others, and is asked for suggestions
for the one left out, whose file then stands in for measuring. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import gzip
import json
import math
import random
import sys
from pathlib import Path
from statistics import geometric_mean

from scratch_server import scratch_client

import tunedb

ROUNDS = [5] * 4 + [20] * 9
TARGETS = {1: 1.20, 20: 1.10, 200: 1.02}


class Gpu:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name[len("convolution-") : -len(".json.gz")]
        run = json.loads(gzip.decompress(path.read_bytes()))
        self.knobs = run["tune_params_keys"]
        times = {key: entry["time"] for key, entry in run["cache"].items()}
        self.seconds = {key: time / 1000 if isinstance(time, float) else math.inf for key, time in times.items()}
        self.optimum = min(self.seconds.values())

    def measure(self, config: dict[str, int]) -> float:
        return float(self.seconds[",".join(str(config[knob]) for knob in self.knobs)])

    def slowdowns(self, seconds: list[float]) -> list[float]:
        """The best time among the first few trials, over the optimum."""
        return [min(seconds[:count]) / self.optimum for count in TARGETS]


def replay(new: Gpu, known: list[Gpu]) -> dict[str, list[float]]:
    with scratch_client() as server:
        for gpu in known:
            server.import_log(gpu.path, device=gpu.name)
        (workload,) = server.workloads()
        client = server.replace(device=new.name)
        unaided = [new.measure(one.config) for one in client.suggest(workload, sum(ROUNDS))]
        taught: list[float] = []
        for count in ROUNDS:
            taught += (report(client, workload, new, one.config) for one in client.suggest(workload, count))
        client.flush()
    return {"results fed back": new.slowdowns(taught), "no feedback": new.slowdowns(unaided), "random": at_random(new)}


def report(client: tunedb.Client, workload: tunedb.Workload, gpu: Gpu, config: dict[str, int]) -> float:
    seconds = gpu.measure(config)
    client.submit(workload.key, config, seconds if seconds < math.inf else None, tuner=workload.tuner)
    return seconds


def at_random(gpu: Gpu) -> list[float]:
    """The geometric mean of 1000 searches among the configs that run."""
    draw, times = random.Random(0), [time for time in gpu.seconds.values() if time < math.inf]
    searches = [gpu.slowdowns(draw.sample(times, sum(ROUNDS))) for _ in range(1000)]
    return [geometric_mean(column) for column in zip(*searches)]


def show(name: str, figures: list[float]) -> None:
    print(f"{name:<34}", *(f"{figure:7.3f}" for figure in figures), flush=True)


def main(folder: Path) -> int:
    gpus = [Gpu(path) for path in sorted(folder.glob("convolution-*.json.gz")) if "_T4" not in path.name]
    print(f"{'time over the optimum, within':<34}", *(f"{count:7}" for count in TARGETS))
    results = []
    for new in gpus:
        results.append(replay(new, [gpu for gpu in gpus if gpu is not new]))
        show(new.name, results[-1]["results fed back"])
    means = {way: [geometric_mean(column) for column in zip(*(one[way] for one in results))] for way in results[0]}
    for way, figures in means.items():
        show(f"geometric mean, {way}", figures)
    show("target", list(TARGETS.values()))
    return any(figure > target for figure, target in zip(means["results fed back"], TARGETS.values()))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
