"""Kernel Tuner with tunedb as a cache that all workers share."""

from ._tune import tune_kernel

__all__ = ["tune_kernel"]
