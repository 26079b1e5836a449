"""Gives Triton the stand-in driver in every interpreter, and so in Inductor's compile workers."""

import dataclasses

import triton.backends

from triton_stand_in import Gpu


class FoundGpu(Gpu):
    @staticmethod
    def is_active():
        return True


backends = triton.backends.backends
backends["nvidia"] = dataclasses.replace(backends["nvidia"], driver=FoundGpu)
