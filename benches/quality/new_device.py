"""How soon suggestions reach a new GPU's optimum, replayed from exhaustive Kernel Tuner runs.

    python benches/quality/new_device.py FOLDER

Each convolution-GPU.json.gz in FOLDER is left out in turn. The server gets the others, and is asked
for suggestions for the one left out, whose file then stands in for measuring. Exits with 1 if a
goal is missed.
"""

from __future__ import annotations

import math
import random
import sys
from pathlib import Path
from statistics import geometric_mean

from gpu_spaces import Gpu, read_gpus
from scratch_server import scratch_client

import tunedb

# How many suggestions are measured before the server is asked again.
ROUNDS = [5] * 4 + [20] * 9
# After this many trials, the best time should be within this factor of the optimum.
GOALS = {1: 1.20, 20: 1.10, 200: 1.02}
WITH_FEEDBACK = "results fed back"


def slowdowns(gpu: Gpu, seconds: list[float]) -> list[float]:
    """For each goal, the best time among that many first trials, over the optimum."""
    return [min(seconds[:count]) / gpu.optimum for count in GOALS]


def replay(new: Gpu, known: list[Gpu]) -> dict[str, list[float]]:
    """The slowdowns of each way to search the new GPU."""
    with scratch_client() as importer:
        for gpu in known:
            importer.import_log(gpu.path, device=gpu.name)
        (workload,) = importer.workloads()
        client = importer.replace(device=new.name)
        all_at_once = client.suggest(workload, sum(ROUNDS))
        without_feedback = [new.measure(suggestion.config) for suggestion in all_at_once]
        with_feedback = search_with_feedback(client, workload, new)
    return {
        WITH_FEEDBACK: slowdowns(new, with_feedback),
        "no feedback": slowdowns(new, without_feedback),
        "random": search_at_random(new),
    }


def search_with_feedback(client: tunedb.Client, workload: tunedb.Workload, gpu: Gpu) -> list[float]:
    """The time of each trial, in order."""
    times = []
    for count in ROUNDS:
        for suggestion in client.suggest(workload, count):
            seconds = gpu.measure(suggestion.config)
            cost = seconds if seconds < math.inf else None
            client.submit(workload.key, suggestion.config, cost, tuner=workload.tuner)
            times.append(seconds)
    client.flush()
    return times


def search_at_random(gpu: Gpu) -> list[float]:
    """The mean slowdowns of 1000 searches among the configs that run."""
    generator = random.Random(0)
    times = [seconds for seconds in gpu.seconds.values() if seconds < math.inf]
    searches = [generator.sample(times, sum(ROUNDS)) for _ in range(1000)]
    return column_means([slowdowns(gpu, search) for search in searches])


def column_means(rows: list[list[float]]) -> list[float]:
    return [geometric_mean(column) for column in zip(*rows)]


def show(name: str, figures: list[float]) -> None:
    print(f"{name:<34}", *(f"{figure:7.3f}" for figure in figures), flush=True)


def main(folder: Path) -> int:
    gpus = read_gpus(folder)
    print(f"{'time over the optimum, within':<34}", *(f"{count:7}" for count in GOALS))
    results = []
    for new in gpus:
        result = replay(new, [gpu for gpu in gpus if gpu is not new])
        show(new.name, result[WITH_FEEDBACK])
        results.append(result)

    means = {way: column_means([result[way] for result in results]) for way in results[0]}
    for way, figures in means.items():
        show(f"geometric mean, {way}", figures)
    show("target", list(GOALS.values()))
    missed = any(figure > goal for figure, goal in zip(means[WITH_FEEDBACK], GOALS.values()))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
