"""The plain values that describe a server and its catalog."""

from __future__ import annotations

from dataclasses import dataclass, field

from ._values import _load_older_pickle


@dataclass(frozen=True)
class Device:
    """A device and what is stored for it. The one with an empty name counts the unnamed records."""

    name: str
    records: int
    failures: int
    workloads: int
    # Left out of the hash, so that a device can be a key.
    aliases: list[str] = field(default_factory=list, hash=False)

    __setstate__ = _load_older_pickle


@dataclass(frozen=True)
class Snapshot:
    """A name for a revision."""

    name: str
    revision: int
    create_time: float


@dataclass(frozen=True)
class ServerInfo:
    """What the server is and can do."""

    version: str
    capabilities: list[str]
    formats: list[str]
    limits: dict[str, int]
    revision: int
