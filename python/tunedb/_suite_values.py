"""The values of the client's methods for suites."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ._values import Best, WorkloadId


@dataclass(frozen=True)
class Suite:
    """A named set of workloads, without its entries."""

    name: str
    source: str
    """Empty unless it was made from a source."""
    workloads: int
    calls: int
    """The sum of the counts."""
    create_time: float


@dataclass(frozen=True)
class SuiteEntry:
    """A workload to put in a suite."""

    workload: Any
    """A key, a `WorkloadId` or a `Workload`."""
    count: int = 1
    """How often one run calls it."""
    tuner: str | None = None
    """Default: the client's."""
    variant: str | None = None
    target: Any = None
    """Used where a query or a job names no target."""
    code: str = ""
    """Used where a query or a job names no code."""


@dataclass(frozen=True)
class SuiteAnswer:
    """A workload of a suite, and its best config."""

    workload_id: WorkloadId
    workload_name: str
    tuner: str
    key: Any
    variant: str
    count: int
    target: str
    code: str
    found: bool
    cost: float | None
    """The seconds of one call. None if it is untuned or untimed."""
    best: Best = field(repr=False)


@dataclass(frozen=True)
class SuiteReport:
    """What is tuned of a suite on one device."""

    suite: Suite
    answers: list[SuiteAnswer] = field(repr=False)
    tuned: int
    untuned: int
    untimed: int
    """Those of the tuned ones whose winner has no time."""
    borrowed: int
    """Those of the tuned ones whose winner is another device's or toolchain's."""
    total_cost: float | None
    """The sum of count times cost, without the untuned and untimed. None if none has a cost."""
    complete: bool
    """Whether the total leaves out nothing."""
    revision: int


@dataclass
class SuiteRecording:
    """What `Client.record_suite` gives."""

    suite: Suite | None = None
    """Set when the block ends, unless nothing was looked up."""
