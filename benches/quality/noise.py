"""How good and how steady each rank's winner is when timings are noisy.

    python benches/quality/noise.py FOLDER

Each convolution-GPU.json.gz in FOLDER gives the true times. A run times every config once, the 16
best twice more, and then the 8 best in each of 20 rounds. Exits with 1 if a goal is missed.
"""

from __future__ import annotations

import json
import math
import random
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Literal, NamedTuple

from gpu_spaces import Gpu, read_gpus
from scratch_server import scratch_client

import tunedb

Rank = Literal["lowest", "median", "stable"]
RANKS: list[Rank] = ["lowest", "median", "stable"]
SEEDS = range(20)
NOISE = 0.03
# The share of timings that come out twice too fast.
LUCKY_SHARE = 1 / 200
ROUNDS = 20
# On average, rank stable should end this near the optimum, with no more changes than this.
GOAL_SLOWDOWN = 1.01
GOAL_CHANGES = 1


class Outcome(NamedTuple):
    slowdown: float
    """The last winner's true time over the optimum."""
    changes: int
    """How many of the rounds changed the winner."""

    def meets_goal(self) -> bool:
        return self.slowdown <= GOAL_SLOWDOWN and self.changes <= GOAL_CHANGES


class Run:
    """One tuner's noisy timings of one GPU, stored as a workload of their own."""

    def __init__(self, client: tunedb.Client, gpu: Gpu, seed: int) -> None:
        self.client = client
        self.gpu = gpu
        self.key = [gpu.name, seed]
        self.generator = random.Random(f"{gpu.name} {seed}")
        runnable = [config for config, seconds in gpu.seconds.items() if seconds < math.inf]
        self.timings: dict[str, list[float]] = {config: [] for config in runnable}

    def measure(self, configs: list[str]) -> None:
        """Times each config, and stores the timings together."""
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            for config in configs:
                print(json.dumps(self.record_of_timing(config)), file=file)
            file.flush()
            self.client.import_log(file.name, device=self.gpu.name)

    def record_of_timing(self, config: str) -> dict[str, object]:
        seconds = self.gpu.seconds[config] * self.generator.gauss(1, NOISE)
        if self.generator.random() < LUCKY_SHARE:
            seconds /= 2
        self.timings[config].append(seconds)
        workload = {"tuner": "noise", "key": self.key}
        return {"tunedb": 1, **workload, "config": {"knobs": config}, "costs": [seconds]}

    def top(self, count: int) -> list[str]:
        return sorted(self.timings, key=lambda config: median(self.timings[config]))[:count]

    def winner(self, rank: Rank) -> str:
        best = self.client.best(self.key, device=self.gpu.name, rank=rank)
        return str(best.config["knobs"])


def outcomes_of(run: Run) -> dict[Rank, Outcome]:
    run.measure(list(run.timings))
    run.measure(2 * run.top(16))
    winners = {rank: [run.winner(rank)] for rank in RANKS}
    for _ in range(ROUNDS):
        run.measure(run.top(8))
        for rank in RANKS:
            winners[rank].append(run.winner(rank))

    outcomes = {}
    for rank, configs in winners.items():
        changes = sum(before != after for before, after in zip(configs, configs[1:]))
        outcomes[rank] = Outcome(run.gpu.seconds[configs[-1]] / run.gpu.optimum, changes)
    return outcomes


def show(name: str, outcomes: list[Outcome]) -> None:
    slowdowns = [outcome.slowdown for outcome in outcomes]
    changes = [outcome.changes for outcome in outcomes]
    met = sum(outcome.meets_goal() for outcome in outcomes)
    print(
        f"{name:<16} over the optimum {geometric_mean(slowdowns):.3f} (worst {max(slowdowns):.3f}),"
        f" changes {mean(changes):.2f} (most {max(changes)}),"
        f" both goals met in {met} of {len(outcomes)} runs",
        flush=True,
    )


def main(folder: Path) -> int:
    runs: list[dict[Rank, Outcome]] = []
    with scratch_client() as client:
        for gpu in read_gpus(folder):
            own_runs = [outcomes_of(Run(client, gpu, seed)) for seed in SEEDS]
            show(f"{gpu.name}, stable", [run["stable"] for run in own_runs])
            runs += own_runs
    for rank in RANKS:
        show(f"all, {rank}", [run[rank] for run in runs])

    slowdown = geometric_mean(run["stable"].slowdown for run in runs)
    changes = mean(run["stable"].changes for run in runs)
    return 0 if slowdown <= GOAL_SLOWDOWN and changes <= GOAL_CHANGES else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
