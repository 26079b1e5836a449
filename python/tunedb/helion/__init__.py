"""Shares Helion's tuned configs through tunedb.

    tunedb.helion.install()

From then on, a kernel that would use Helion's default cache asks the server first, and sends it the
winner of each search. docs/helion.md has the rules.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .._adapter import Address, Options, TunerClient, check_suggestions, report
from ._installation import Installation

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["install", "uninstall"]


def install(address: Address = None, *, suggestions: int = 0, **options: Unpack[Options]) -> None:
    """Puts tunedb in front of Helion's default cache, also for kernels that are already defined.

    Args:
        address: The server or a `Client`. Default: $TUNEDB_SERVER.
        suggestions: How many winners of other shapes, devices and code seed each search.
        options: As for `Client`. A `device`, `code` or `toolchain` replaces the one that is found.
    """
    check_suggestions(suggestions)
    # Helion's records have no target, so a lookup must name none.
    client = TunerClient("helion", address, {**options, "target": ""})
    client.join_job()

    chosen_cache = os.environ.get("HELION_AUTOTUNE_CACHE")
    if chosen_cache:
        uninstall()
        report(f"Helion's configs are not shared, since HELION_AUTOTUNE_CACHE is {chosen_cache}")
        return
    installation = Installation(client, suggestions)
    with installation.faults.survived():
        # This imports Helion, which may be of a version that lacks what the cache builds on.
        from ._cache import register

        register(installation)


def uninstall() -> None:
    """Gives Helion its default cache back. Kernels keep the configs that they already have."""
    if Installation.current is not None:
        from ._cache import unregister

        unregister()
