"""One pod that compiles the named networks for this CPU, runs them, and prints what it did."""

import json
import sys

import torch
from torch._dynamo.utils import counters
from torch._inductor import select_algorithm

import tunedb

NETWORKS = {
    "relu": lambda: torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.ReLU()),
    "plain": lambda: torch.nn.Linear(64, 48),
}


def note_choices():
    chosen = []
    select = select_algorithm.AlgorithmSelectorCache.__call__

    def select_and_note(*args, **kwargs):
        node, choice = select(*args, **kwargs)
        chosen.append(choice.hash_key())
        return node, choice

    select_algorithm.AlgorithmSelectorCache.__call__ = select_and_note
    return chosen


def main(names):
    tunedb.inductor.install(strict=True)
    chosen = note_choices()
    results = {}
    for name in names:
        torch.manual_seed(0)
        network, inputs = NETWORKS[name]().eval(), torch.randn(16, 64)
        options = {"max_autotune": True}
        with torch.no_grad():
            output = torch.compile(network, options=options)(inputs)
            torch.testing.assert_close(output, network(inputs))
        results[name] = {"choice": chosen.pop(), "output": output.tolist()}
    print(json.dumps({"results": results, "counters": counters["inductor"]}))


if __name__ == "__main__":
    main(sys.argv[1:])
