"""The server's MetaSchedule records for one target and device, as TVM's objects."""

from __future__ import annotations

import functools
from typing import Any, Iterable

from .. import _adapters
from .._client import Client
from .._errors import NotFound
from .._values import Policy, Rank, Record
from .._wire import Filter
from . import _codec
from ._misses import Offers

_MOST_RECORDS = 100_000
# Decoding replays a trace, and search asks for the same fastest records before every batch.
_DECODED_RECORDS = 4096


class Shelf:
    """Every read is a lookup: it comes back empty if the server is away, unless the client is strict."""

    def __init__(self, client: Client, equality: str) -> None:
        self.client = client
        self._equality = equality
        self._variant = _codec.variant(equality)
        self._offers = Offers(client, self._variant)
        self._decoded: dict[str, Any] = {}
        self._workload = functools.lru_cache(maxsize=256)(self._fetch_workload)

    def key(self, workload: Any) -> str:
        return _codec.module(workload, self._equality).key

    def send(self, record: Any, default_target: Any, error: str) -> None:
        context = _codec.module(record.workload, self._equality).line
        line = _codec.record_line(record, default_target)
        self.client.submit_line(line, format=_codec.TUNER, context=context, variant=self._equality, error=error)

    def knows(self, key: str) -> bool:
        def ask() -> bool:
            try:
                return self.client.workload(key, variant=self._variant).records > 0
            except NotFound:
                return False

        return self.client._look_up(ask, lambda _: False)

    def best(self, workload: Any, policy: Policy, rank: Rank) -> list[Any]:
        """The best usable record, if there is one."""
        key = self.key(workload)
        best = self.client.best(key, variant=self._variant, policy=policy, rank=rank, include_original=True)
        if best.record is None:
            _adapters.explain_miss(best)
            if best.miss == "never_tried":
                self._offers.offer(_codec.module(workload, self._equality))
            return []
        runners_up: Filter = {"target": best.record.target, "device": best.record.device}
        return self._decode(key, [best.record]) or self.fastest(key, 1, runners_up, skip=best.record.id)

    def fastest(self, key: str, count: int, setup: Filter | None = None, skip: str = "") -> list[Any]:
        """Unusable records do not use up `count`."""
        found: list[Any] = []
        seen, top = {skip}, count + bool(skip)
        while len(found) < count:
            records = _adapters.stored(self.client, top=min(top, _MOST_RECORDS), **self._chosen(key, setup))
            found += self._decode(key, (record for record in records if record.id not in seen))
            seen.update(record.id for record in records)
            if len(records) < top:
                break
            top *= 2
        return found[:count]

    def sample(self, key: str, limit: int) -> list[Any]:
        """Records to learn from: the fastest, then the earliest, failures included."""
        fastest = _adapters.stored(self.client, top=min(limit // 2 + 1, _MOST_RECORDS), **self._chosen(key))
        earliest = _adapters.stored(self.client, limit=limit, **self._chosen(key))
        return self._decode(key, list({record.id: record for record in fastest + earliest}.values())[:limit])

    def measured(self, key: str, traces: Iterable[Any], retry_failed: bool) -> list[bool]:
        known = self.client.measured(key, traces, variant=self._variant)
        return [measured.measurements > 0 if retry_failed else measured.tried for measured in known]

    def everything(self) -> list[Any]:
        return [record for key in self._keys() for record in self._decode(key, self._history(key))]

    def count(self) -> int:
        return sum(len(self._history(key)) for key in self._keys())

    def _history(self, key: str) -> list[Record]:
        return _adapters.stored(self.client, **self._chosen(key))

    def _keys(self) -> list[str]:
        workloads = self.client.workloads(tuner=_codec.TUNER, device=self.client.device)
        return self.client._look_up(
            lambda: [each.key for each in workloads if each.variant == self._variant], lambda _: []
        )

    def _chosen(self, key: str, setup: Filter | None = None) -> Filter:
        chosen = _adapters.own_setup(self.client, self.client.target, key)
        chosen["variant"] = self._variant
        chosen.update(setup or {})
        return chosen

    def _decode(self, key: str, records: Iterable[Record]) -> list[Any]:
        def decode(record: Record) -> Any:
            if record.id not in self._decoded:
                workload = self._workload(record.context_id, key)
                if len(self._decoded) >= _DECODED_RECORDS:
                    del self._decoded[next(iter(self._decoded))]
                with _adapters.decoding():
                    self._decoded[record.id] = _codec.read_record(record.original, workload)
            return self._decoded[record.id]

        # Fetching a module needs the server too.
        return self.client._look_up(lambda: list(_adapters.usable(records, decode)), lambda _: [])

    def _fetch_workload(self, context_id: str, key: str) -> Any:
        """The module that a record was measured on. An equal one may name its blocks otherwise, and fit no trace."""
        if not context_id:
            raise _adapters.TunerError("it was stored without its module")
        line = self.client.context(context_id)
        with _adapters.decoding():
            workload = _codec.read_workload(line)
        if self.key(workload) != key:
            # Compiling it would give another kernel than the one asked for.
            raise _adapters.TunerError("its module is not the workload that it is filed under")
        return workload
