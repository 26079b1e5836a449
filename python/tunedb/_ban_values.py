"""The plain values that the calls about bans return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Ban:
    """A config that never wins: for one workload's `key`, or for all whose name contains `name`."""

    key: Any
    tuner: str
    variant: str | None
    name: str
    config: Any
    reason: str
    revision: int


@dataclass(frozen=True)
class Banned:
    """What a ban did. `records` counts those that have the config, so 0 may mean a typing error."""

    added: bool
    workloads: int
    records: int
    revision: int


@dataclass(frozen=True)
class Unbanned:
    """What lifting a ban did. `remaining` has other bans that still hold the config."""

    lifted: int
    workloads: int
    records: int
    remaining: list[Ban]
    revision: int
