"""The server's MetaSchedule records for one target and device, as TVM's objects."""

from __future__ import annotations

import functools
from typing import Any

from .. import Best, Record
from .._adapter import (
    Policy,
    Rank,
    TunerClient,
    TunerError,
    current_trials,
    explain_miss,
    is_failing,
    tuner_errors,
    usable,
)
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

    def __init__(self, client: TunerClient, equality: str, policy: Policy, rank: Rank) -> None:
        self._client = client
        self._equality = equality
        self._policy = policy
        self._rank = rank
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

    def note_use(self, key: str, calls: int, name: str) -> None:
        self._client.note_use(key, variant=self._variant, count=calls, name=name)

    def best(self, workload: Any) -> list[Any]:
        """A list of the best usable record, or an empty one."""
        module = self._module(workload)
        best = self._best(module.key)
        if best.miss == "never_tried":
            self._client.offer_module(module.key, self._variant, module.line)
        return self._usable_winner(module.key, best)

    def winners(self) -> list[Any]:
        """The best usable record of each workload that has records on this target and device."""
        winners = []
        for key in self._client.keys(self._variant):
            if self._client.records(key, variant=self._variant, top=1):
                winners += self._usable_winner(key, self._best(key))
        return winners

    def banned(self, key: str) -> list[Any]:
        """The banned traces, as JSON. TVM's own policy knows no bans."""
        return [] if self._policy == "tvm" else self._client.banned(key, self._variant)

    def fastest(self, key: str, count: int) -> list[Any]:
        """The `count` usable records with the lowest times, without banned ones."""
        banned = self.banned(key)
        seen: set[str] = set()
        top = count
        found: list[Any] = []
        while len(found) < count:
            records = self._client.records(key, variant=self._variant, top=min(top, _LARGEST_TOP))
            new = [record for record in records if record.id not in seen]
            found += self._decode(key, [record for record in new if record.config not in banned])
            seen.update(record.id for record in new)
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

    def are_known(self, key: str, traces: list[Any], retry_failed: bool) -> list[bool]:
        """Whether each trace was measured or is banned."""
        known = self._client.measured(key, traces, variant=self._variant)
        banned = self.banned(key)
        return [
            (measured.measurements > 0 if retry_failed else measured.tried) or trace in banned
            for trace, measured in zip(traces, known)
        ]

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

    def _best(self, key: str) -> Best:
        return self._client.best(
            key, variant=self._variant, policy=self._policy, rank=self._rank, include_original=True
        )

    def _usable_winner(self, key: str, best: Best) -> list[Any]:
        if best.record is None:
            explain_miss(best)
            return []
        return self._decode(key, [best.record]) or self._runner_up(key, best.record)

    def _runner_up(self, key: str, winner: Record) -> list[Any]:
        """A list of the fastest usable record that competed with an unusable winner."""
        rivals = self._client.records(
            key, target=winner.target, device=winner.device, variant=self._variant, code=winner.code
        )
        if self._policy != "tvm":
            by_config = current_trials(rival for rival in rivals if rival.code == winner.code)
            rivals = [trial for trials in by_config if not is_failing(trials) for trial in trials]
        banned = self.banned(key)
        timed = [rival for rival in rivals if rival.status == "timed" and rival.id != winner.id]
        for rival in sorted(timed, key=lambda record: record.mean_cost or 0):
            if rival.config not in banned and (decoded := self._decode(key, [rival])):
                return decoded
        return []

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
