"""The client's methods that list sources and toolchains.

A filter is given as keywords. It does not default to the client's target or device.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterator

from .. import _wire
from .._wire import Filter
from ..v1 import inventory_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client


@dataclass(frozen=True)
class Source:
    """A file or a run.

    `records` were first stored from it, and `unnamed` of those name no device. `shared` counts
    the file's other entries, which another source stored first.
    """

    name: str
    records: int
    failures: int
    unnamed: int
    shared: int
    tuners: list[str]
    devices: list[str]
    toolchains: list[str]
    last_time: float


@dataclass(frozen=True)
class Toolchain:
    """A toolchain and its records. The one with an empty name counts those that name none."""

    name: str
    records: int
    failures: int
    workloads: int
    tuners: list[str]
    devices: list[str]


def sources(
    client: Client, *, at: int | str | None = None, **conditions: Unpack[Filter]
) -> Iterator[Source]:
    """The files and runs that have chosen records, by name."""
    record_filter = _wire.record_filter(conditions, client.tuner)
    request = pb.ListSourcesRequest(filter=record_filter, at=client._read_at(at))
    pages = client._pages(request, pb.ListSourcesResponse)
    return (_wire.to_dataclass(Source, message) for page in pages for message in page.sources)


def toolchains(
    client: Client, like: str = "", *, at: int | str | None = None, **conditions: Unpack[Filter]
) -> Iterator[Toolchain]:
    """The toolchains that have chosen records, by name. `like` is a whole name or a part of one."""
    record_filter = _wire.record_filter(conditions, client.tuner)
    request = pb.ListToolchainsRequest(filter=record_filter, name=like, at=client._read_at(at))
    pages = client._pages(request, pb.ListToolchainsResponse)
    messages = (message for page in pages for message in page.toolchains)
    return (_wire.to_dataclass(Toolchain, message) for message in messages if message.records)
