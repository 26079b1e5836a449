"""Exhaustive Kernel Tuner runs of one kernel, which stand in for measuring on their GPUs."""

from __future__ import annotations

import gzip
import json
import math
from pathlib import Path


class Gpu:
    """The time of every config on one GPU. A config that failed takes for ever."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name[len("convolution-") : -len(".json.gz")]
        run = json.loads(gzip.decompress(path.read_bytes()))
        self.knobs = run["tune_params_keys"]
        self.seconds: dict[str, float] = {}
        for key, entry in run["cache"].items():
            ran = isinstance(entry["time"], float)
            self.seconds[key] = entry["time"] / 1000 if ran else math.inf
        self.optimum = min(self.seconds.values())

    def measure(self, config: dict[str, int]) -> float:
        key = ",".join(str(config[knob]) for knob in self.knobs)
        return self.seconds[key]


def read_gpus(folder: Path) -> list[Gpu]:
    paths = sorted(folder.glob("convolution-*.json.gz"))
    # A file in the T4 format repeats one of the others.
    return [Gpu(path) for path in paths if "_T4" not in path.name]
