"""Shares what `torch.compile` measures, so that no other process has to time it again.

    tunedb.inductor.install("127.0.0.1:50051")

It covers the choices for matrix products, convolutions and attention, and the configs of the Triton
kernels that Inductor runs. See docs/inductor.md.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._adapter import Address, Options
from . import _hooks, _kernels, _selector
from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["install", "uninstall"]


def install(address: Address = None, **options: Unpack[Options]) -> None:
    """Makes Inductor look up what it is about to time, and store what it does time.

    Call it before the first call of a compiled function. A second call replaces the settings.
    `options` are those of `Client`. Without a `device` and a `toolchain`, each is that of the
    operation being tuned.
    """
    session = Session(address, options)
    session.client.join_job()
    # A version of PyTorch that one part does not know may still suit the other.
    for part in (_selector, _kernels):
        with session.faults.survived():
            part.add_hooks()
    _hooks.activate(session)


def uninstall() -> None:
    """Lets Inductor tune by itself again. What it has compiled stays as it is."""
    _hooks.activate(None)
