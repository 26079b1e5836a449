"""Tunes a C kernel with Kernel Tuner. A second run measures nothing, until SOURCE is edited.

python examples/tune_c_kernel.py 127.0.0.1:50051
"""

import sys

import numpy

import tunedb

# In place of `from kernel_tuner import tune_kernel`.
from tunedb.kernel_tuner import tune_kernel

# A C kernel returns its own time in milliseconds.
SOURCE = """
#include <time.h>

extern "C" float scale(float *data, int size) {
    timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int first = 0; first < stride; first++)
        for (int i = first; i < size; i += stride) data[i] *= 0.5f;
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) * 1e3f + (end.tv_nsec - start.tv_nsec) / 1e6f;
}
"""

size = 1 << 16
arguments = [numpy.ones(size, numpy.float32), numpy.int32(size)]
results, environment = tune_kernel(
    "scale",
    SOURCE,
    size,
    arguments,
    {"stride": [1, 4, 64]},
    lang="C",
    address=sys.argv[1],
    device_label=tunedb.local_device(),
)
print("best stride:", environment["best_config"]["stride"])
