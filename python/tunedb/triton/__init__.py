"""Shares what `triton.autotune` measures. Call `install()` once, anywhere in the program."""

from ._hook import install, uninstall

__all__ = ["install", "uninstall"]
