"""The records that a database committed itself, which answer while the server lacks them."""

from __future__ import annotations

import collections
import heapq
from typing import Any

from .._adapter import dumps
from . import _codec

# The time that MetaSchedule records for a failed trial.
FAILED_SECONDS = 1e10
# No real trial takes this many seconds, so a time this long or longer marks a failure.
_LEAST_FAILED_SECONDS = 1e9
_KEPT_RECORDS = 256


class OwnRecords:
    """One workload's fastest records. It is true if it has any."""

    def __init__(self) -> None:
        self._records: list[Any] = []
        self._failures_in_a_row: collections.Counter[int] = collections.Counter()

    def __bool__(self) -> bool:
        return bool(self._records)

    def add(self, record: Any) -> None:
        if has_failed(record):
            self._failures_in_a_row[_trace_hash(record)] += 1
            return
        if self._failures_in_a_row:
            del self._failures_in_a_row[_trace_hash(record)]
        self._records.append(record)
        # Sorting is slow, so the list may grow to twice its size first.
        if len(self._records) > 2 * _KEPT_RECORDS:
            self._records = heapq.nsmallest(_KEPT_RECORDS, self._records, key=mean_seconds)

    def working(self, banned: list[Any]) -> list[Any]:
        """The records whose trace is not `banned`, and has not failed its last two trials."""
        failing = {trace for trace, count in self._failures_in_a_row.items() if count >= 2}
        if not failing and not banned:
            return list(self._records)
        return [
            record
            for record in self._records
            if _trace_hash(record) not in failing
            and _codec.trace_config(record.trace) not in banned
        ]


def mean_seconds(record: Any) -> float:
    costs = [float(cost) for cost in record.run_secs or ()]
    if costs and all(0 < cost < _LEAST_FAILED_SECONDS for cost in costs):
        return sum(costs) / len(costs)
    return FAILED_SECONDS


def has_failed(record: Any) -> bool:
    return mean_seconds(record) >= _LEAST_FAILED_SECONDS


def _trace_hash(record: Any) -> int:
    return hash(dumps(_codec.trace_config(record.trace)))
