"""A user's program that knows nothing of tunedb, with Helion's real search and made-up times.

Its argument is the number of rows in the block that is fastest here. It prints what it chose.
"""

import hashlib
import json
import math
import os
import sys

import torch

from helion_stand_ins import new_kernel, pretend_card, pretend_timer

fastest_rows = int(sys.argv[1])
timed = []


def seconds_of(block_sizes):
    if not timed and "WAIT_AT_FIRST_TRIAL" in os.environ:
        print("searching", flush=True)
        sys.stdin.readline()
    timed.append(block_sizes)
    return 0.001 * (1 + abs(math.log2(block_sizes[0] / fastest_rows)))


pretend_card(setattr)
pretend_timer(setattr, seconds_of)
kernel = new_kernel(autotune_effort="quick", autotune_max_generations=1, autotune_random_seed=1)

torch.manual_seed(0)
x, y = torch.randn(64, 64), torch.randn(64, 64)
result = kernel(x, y)
assert torch.equal(result, x + y)

config = kernel.bind((x, y))._config.config
output = hashlib.sha256(result.numpy().tobytes()).hexdigest()
print(json.dumps({"config": config, "trials": len(timed), "output": output}))
