"""Makes each tuner measure the server's suggestions before its own search. A module imports only its own tuner."""

from __future__ import annotations


def with_spares(count: int) -> int:
    """How many suggestions to ask for so that `count` are left when the tuner has refused or merged some."""
    return 4 * max(count, 1)
