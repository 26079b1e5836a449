"""The server's MetaSchedule records for one target and device, as TVM's objects."""

from __future__ import annotations

import functools
from typing import Any, Iterable

from .. import Record
from .._adapter import Policy, Rank, TunerClient, TunerError, explain_miss, tuner_errors, usable
from . import _codec

# The server's limit for `top`.
_LARGEST_TOP = 100_000
# Decoding replays a trace, and a search asks for the same fastest records before every batch.
_CACHED_RECORDS = 4096
_CACHED_WORKLOADS = 256


class RemoteRecords:
    """Every read is a lookup: it is empty if the server is away, unless the client is strict.

    A `key` is a workload's hash under this object's module equality.
    """

    def __init__(self, client: TunerClient, equality: str) -> None:
        self._client = client
        self._equality = equality
        self._variant = _codec.variant(equality)
        self._decoded: dict[str, Any] = {}
        self._cached_workload = functools.lru_cache(_CACHED_WORKLOADS)(self._fetch_workload)

    def key(self, workload: Any) -> str:
        return self._module(workload).key

    def submit(self, record: Any, default_target: Any, error: str) -> None:
        line = _codec.record_line(record, default_target)
        module = self._module(record.workload)
        self._client.submit(line, context=module.line, variant=self._equality, error=error)

    def has_records(self, key: str) -> bool:
        return self._client.has_records(key, self._variant)

    def best(self, workload: Any, policy: Policy, rank: Rank) -> list[Any]:
        """A list of the best usable record, or an empty one."""
        module = self._module(workload)
        best = self._client.best(
            module.key, variant=self._variant, policy=policy, rank=rank, include_original=True
        )
        if best.record is None:
            explain_miss(best)
            if best.miss == "never_tried":
                self._client.offer_module(module.key, self._variant, module.line)
            return []
        decoded = self._decode(module.key, [best.record])
        return decoded or self.fastest(module.key, 1, instead_of=best.record)

    def fastest(self, key: str, count: int, instead_of: Record | None = None) -> list[Any]:
        """The `count` fastest usable records.

        `instead_of` is an unusable winner. They are then the runners-up on its target and device.
        """
        target = instead_of.target if instead_of else None
        device = instead_of.device if instead_of else None
        seen = {instead_of.id} if instead_of else set()
        top = count + len(seen)
        found: list[Any] = []
        while len(found) < count:
            records = self._client.records(
                key, target=target, device=device, variant=self._variant, top=min(top, _LARGEST_TOP)
            )
            found += self._decode(key, [record for record in records if record.id not in seen])
            seen.update(record.id for record in records)
            if len(records) < top:
                break
            top *= 2
        return found[:count]

    def sample(self, key: str, limit: int) -> list[Any]:
        """Records to learn from: half are the fastest, and the rest the earliest, failures too."""
        top = min(limit // 2 + 1, _LARGEST_TOP)
        fastest = self._client.records(key, variant=self._variant, top=top)
        earliest = self._client.records(key, variant=self._variant, limit=limit)
        distinct = {record.id: record for record in fastest + earliest}
        return self._decode(key, list(distinct.values())[:limit])

    def were_measured(self, key: str, traces: Iterable[Any], retry_failed: bool) -> list[bool]:
        known = self._client.measured(key, traces, variant=self._variant)
        if retry_failed:
            return [measured.measurements > 0 for measured in known]
        return [measured.tried for measured in known]

    def suggested_traces(self, workload: Any, count: int) -> list[Any]:
        """Traces from other devices and shapes as JSON, with spares beyond `count`."""
        module = self._module(workload)
        suggestions = self._client.suggest(
            module.key, count, variant=self._variant, module=module.line
        )
        return [suggestion.config for suggestion in suggestions]

    def all(self) -> list[Any]:
        records = []
        for key in self._client.keys(self._variant):
            records += self._decode(key, self._stored(key))
        return records

    def count(self) -> int:
        return sum(len(self._stored(key)) for key in self._client.keys(self._variant))

    def _module(self, workload: Any) -> _codec.Module:
        return _codec.module(workload, self._equality)

    def _stored(self, key: str) -> list[Record]:
        return self._client.records(key, variant=self._variant)

    def _decode(self, key: str, records: list[Record]) -> list[Any]:
        def decode_usable() -> list[Any]:
            return list(usable(records, lambda record: self._decode_one(key, record)))

        # Fetching a record's module needs the server too.
        return self._client.look_up(decode_usable, [])

    def _decode_one(self, key: str, record: Record) -> Any:
        if record.id not in self._decoded:
            workload = self._cached_workload(record.context_id, key)
            if len(self._decoded) >= _CACHED_RECORDS:
                oldest = next(iter(self._decoded))
                del self._decoded[oldest]
            with tuner_errors():
                self._decoded[record.id] = _codec.read_record(record.original, workload)
        return self._decoded[record.id]

    def _fetch_workload(self, context_id: str, key: str) -> Any:
        """The very module that a record was measured on.

        An equal module will not do. It may have other names for its blocks, and then no trace fits.
        """
        if not context_id:
            raise TunerError("it was stored without its module")
        line = self._client.context(context_id)
        with tuner_errors():
            workload = _codec.read_workload(line)
        if self.key(workload) != key:
            # Compiling it would give another kernel than the one asked for.
            raise TunerError("its module is not the workload that it is filed under")
        return workload
