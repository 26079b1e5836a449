"""The database that TVM calls."""

from __future__ import annotations

import collections
import functools
import heapq
from typing import TYPE_CHECKING, Any, Callable

from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

import tvm

from .._client import Client, client_for
from .._errors import InvalidArgument, report, warn
from .._values import Policy, Rank
from . import _codec
from ._failures import error_text
from ._search import SkipMeasured, WarmStart
from ._shelf import Shelf
from ._suggest import SuggestFirst

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .._client.base import Options

_FAILED_SECONDS = 1e9
_OWN_RECORDS = 256


@derived_object
class Database(ms.database.PyDatabase):  # type: ignore[misc]
    """Stands in for `JSONDatabase`, and answers for one target and device.

    Committing a record writes, and a lookup that misses uploads its module if the server lacks it.
    While the server is away, this object's own fastest records still answer.
    """

    def __init__(
        self,
        address: str | Client | None = None,
        *,
        module_equality: str = "structural",
        policy: Policy = "own",
        rank: Rank = "lowest",
        **options: Unpack[Options],
    ) -> None:
        """Takes a server's address or a `tunedb.Client`, and `Client`'s keywords, of which `target` is required.

        `module_equality` must be what tuning uses. `policy` and `rank` choose the record that is compiled.
        """
        target = options.get("target") or (address.target if isinstance(address, Client) else None)
        if not target:
            raise InvalidArgument("target: is required, since TVM does not tell a database what it is tuning for")
        if module_equality not in _codec.EQUALITIES:
            raise InvalidArgument(f"module_equality: {module_equality!r} is not one of {', '.join(_codec.EQUALITIES)}")
        self._target = tvm.target.Target(target)
        options["target"] = _codec.target_options(self._target)
        self.client = client_for(address, _codec.TUNER, options)
        self._shelf = Shelf(self.client, module_equality)
        self._policy = policy
        self._rank = rank
        self._own: dict[str, list[Any]] = collections.defaultdict(list)
        self._workload_keys: set[str] = set()

    def warm_start(self, cost_model: Any = "xgb", *, limit: int = 1000) -> Any:
        """A `cost_model=` for tuning that first learns from at most `limit` stored records of each task."""
        if isinstance(cost_model, str):
            cost_model = ms.CostModel.create(cost_model)
        return WarmStart(cost_model, self._shelf, limit)

    def skip_measured(self, strategy: Any = "evolutionary", *, retry_failed: bool = False) -> Any:
        """A `strategy=` for tuning that drops candidates which any worker has measured on this target and device."""
        if isinstance(strategy, str):
            strategy = ms.SearchStrategy.create(strategy)
        return SkipMeasured(strategy, self._shelf, retry_failed)

    def suggest_first(self, strategy: Any = "evolutionary", *, top: int = 8) -> Any:
        """A `strategy=` for tuning that first measures up to `top` traces from other devices and shapes."""
        if isinstance(strategy, str):
            strategy = ms.SearchStrategy.create(strategy)
        return SuggestFirst(strategy, self._shelf, top)

    def has_workload(self, mod: Any) -> bool:
        key = self._shelf.key(ms.database.Workload(mod))
        return key in self._workload_keys or self._shelf.knows(key)

    def commit_workload(self, mod: Any) -> Any:
        """Stores nothing: a module goes to the server with its records."""
        workload = ms.database.Workload(mod)
        self._workload_keys.add(self._shelf.key(workload))
        return workload

    def commit_tuning_record(self, record: Any) -> None:
        failed = _mean_seconds(record) >= _FAILED_SECONDS
        self._shelf.send(record, self._target, error_text(record) if failed else "")
        if record.target is not None and _options(record.target) != _options(self._target):
            report(f"records for {record.target} are stored, but this database answers only for {self._target}")
        elif not failed and record.trace.insts:
            own = self._own[self._shelf.key(record.workload)]
            own.append(record)
            if len(own) > 2 * _OWN_RECORDS:
                own[:] = heapq.nsmallest(_OWN_RECORDS, own, key=_mean_seconds)

    def get_top_k(self, workload: Any, top_k: int) -> list[Any]:
        if top_k < 0:
            raise InvalidArgument(f"top_k: {top_k} is below 0")
        key = self._shelf.key(workload)
        return self._or_own(key, top_k, lambda: self._shelf.fastest(key, top_k))

    def query_tuning_record(self, mod: Any, target: Any, workload_name: str | None = None) -> Any:
        if target is not None and target.kind.name != self._target.kind.name:
            warn(f"this database answers for {self._target.kind.name}, so it has nothing for {target.kind.name}")
            return None
        workload = ms.database.Workload(mod)
        records = self._or_own(
            self._shelf.key(workload), 1, lambda: self._shelf.best(workload, self._policy, self._rank)
        )
        return records[0] if records else None

    def get_all_tuning_records(self) -> list[Any]:
        return sorted(self._shelf.everything(), key=_mean_seconds)

    def __len__(self) -> int:
        return self._shelf.count()

    def _or_own(self, key: str, count: int, ask: Callable[[], list[Any]]) -> list[Any]:
        """The server's answer; but only while it has all of this object's records is that the whole truth."""
        missed_before = self.client._missed
        records = ask()
        if self.client._missed == missed_before and not self.client._outbox.pending:
            return records
        distinct = {(_mean_seconds(record), str(record.trace)): record for record in records + self._own[key]}
        return heapq.nsmallest(count, distinct.values(), key=_mean_seconds)


def _mean_seconds(record: Any) -> float:
    seconds = [float(each) for each in record.run_secs or ()]
    timed = seconds and all(0 < each < _FAILED_SECONDS for each in seconds)
    return sum(seconds) / len(seconds) if timed else 1e10


@functools.lru_cache(maxsize=16)
def _options(target: Any) -> dict[str, Any]:
    return {name: value for name, value in _codec.target_options(target).items() if name not in ("host", "keys", "tag")}
