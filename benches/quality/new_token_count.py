"""How good the first suggestion for a new shape is, replayed from aiter's exhaustive MoE runs.

    python benches/quality/new_token_count.py FOLDER

FOLDER holds all-trials-*/profile_fmoe.csv.gz. Some of a file's shapes are left out, the server gets
the others, and the file stands in for measuring what it suggests. Exits with 1 if a goal is missed.
"""

from __future__ import annotations

import json
import math
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any, Callable, Dict, List, NamedTuple, Set

from scratch_server import scratch_client

import tunedb

# With every second token count left out, the first suggestion should be within this factor.
GOALS = {"all-trials-256cu": 1.05, "all-trials-80cu": 1.02}
FEW = 3


class Shape(NamedTuple):
    stage: str
    tokens: int
    # The other key columns, by name.
    layer: tuple[tuple[str, int | str], ...]

    @property
    def key(self) -> list[object]:
        return ["tuned_fmoe", {"stage": self.stage, "token": self.tokens, **dict(self.layer)}]


# The seconds of each config, by its JSON text. A config that failed takes for ever.
Times = Dict[str, float]
# The shapes to leave out in each turn.
Turns = List[Set[Shape]]


class Score(NamedTuple):
    """Times over the optimum, among the suggestions that run."""

    first: float
    best_of_few: float
    # How many suggestions came before the first that runs.
    wasted: int


def read_run(path: Path) -> dict[Shape, Times]:
    run: dict[Shape, Times] = {}
    with scratch_client() as client:
        client.import_log(path)
        shapes = {workload.id: shape_of(workload.key) for workload in client.workloads()}
        for record in client.records():
            times = run.setdefault(shapes[record.workload_id], {})
            config = config_text(record.config)
            times[config] = min(record.mean_cost or math.inf, times.get(config, math.inf))
    return run


def shape_of(key: Any) -> Shape:
    _family, columns = key
    return Shape(columns.pop("stage"), columns.pop("token"), tuple(columns.items()))


def config_text(config: object) -> str:
    return json.dumps(config, sort_keys=True)


def keeping_one_in(step: int, shapes: list[Shape]) -> Turns:
    """Each turn keeps every `step`-th token count, starting from another one."""
    counts = sorted({shape.tokens for shape in shapes})
    kept = [counts[start::step] for start in range(step)]
    return [{shape for shape in shapes if shape.tokens not in known} for known in kept]


def whole_layers(shapes: list[Shape]) -> Turns:
    layers = dict.fromkeys(shape.layer for shape in shapes)
    return [{shape for shape in shapes if shape.layer == layer} for layer in layers]


WITH_GOAL = "every second token count"
SPLITS: dict[str, Callable[[list[Shape]], Turns]] = {
    WITH_GOAL: lambda shapes: keeping_one_in(2, shapes),
    "three token counts in four": lambda shapes: keeping_one_in(4, shapes),
    "a whole layer": whole_layers,
}


def replay(run: dict[Shape, Times], left_out: set[Shape]) -> list[Score]:
    with scratch_client() as unlabelled:
        client = unlabelled.replace(tuner="aiter", device="this GPU")
        for shape, times in run.items():
            if shape not in left_out:
                submit(client, shape, times)
        client.flush()
        return [score(client, shape, run[shape]) for shape in left_out]


def submit(client: tunedb.Client, shape: Shape, times: Times) -> None:
    for config, seconds in times.items():
        client.submit(shape.key, json.loads(config), seconds if seconds < math.inf else None)


def score(client: tunedb.Client, shape: Shape, times: Times) -> Score:
    # A config that the file does not have for this shape cannot run on it.
    suggestions = client.suggest(shape.key, 100)
    measured = [times.get(config_text(one.config), math.inf) for one in suggestions]
    ran = [seconds for seconds in measured if seconds < math.inf]
    optimum = min(times.values())
    return Score(ran[0] / optimum, min(ran[:FEW]) / optimum, measured.index(ran[0]))


def show(name: str, scores: list[Score]) -> None:
    first = geometric_mean(one.first for one in scores)
    best_of_few = geometric_mean(one.best_of_few for one in scores)
    worst = max(one.first for one in scores)
    wasted = sum(one.wasted for one in scores)
    figures = f"{len(scores):7} {first:7.4f} {worst:7.2f} {best_of_few:10.4f} {wasted:7}"
    print(f"  {name:<30}{figures}", flush=True)


def main(folder: Path) -> int:
    missed = False
    for name, goal in GOALS.items():
        run = read_run(folder / name / "profile_fmoe.csv.gz")
        print(f"{name + ', left out:':<32} shapes   first   worst  best of {FEW}  wasted")
        for split, turns_of in SPLITS.items():
            turns = [replay(run, left_out) for left_out in turns_of(list(run))]
            scores = [one for turn in turns for one in turn]
            show(split, scores)
            if split == WITH_GOAL:
                for number, turn in enumerate(turns, start=1):
                    show(f"  turn {number}", turn)
                print(f"    {'target':<36}{goal:7.4f}")
                missed |= geometric_mean(one.first for one in scores) > goal
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
