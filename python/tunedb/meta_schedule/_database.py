"""The database that TVM calls."""

from __future__ import annotations

import collections
import functools
import heapq
from typing import TYPE_CHECKING, Any, Callable

import tvm
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

from .. import Client, InvalidArgument
from .._adapter import Address, Options, Policy, Rank, TunerClient, report, warn
from . import _codec
from ._failures import error_text
from ._remote_records import RemoteRecords
from ._search import SkipMeasured, WarmStart
from ._suggest import SuggestFirst

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The time that MetaSchedule records for a failed trial.
_FAILED_SECONDS = 1e10
# No real trial takes this many seconds, so a time this long or longer marks a failure.
_LEAST_FAILED_SECONDS = 1e9
# How many of its own records a database keeps for each workload, to answer during an outage.
_OWN_RECORDS = 256


@derived_object
class Database(ms.database.PyDatabase):  # type: ignore[misc]
    """Stands in for `JSONDatabase`, and answers for one target and device.

    Committing a record writes, and a lookup that misses uploads its module if the server lacks it.
    While the server is away, this object's own fastest records still answer.
    """

    def __init__(
        self,
        address: Address = None,
        *,
        module_equality: str = "structural",
        policy: Policy = "own",
        rank: Rank = "lowest",
        **options: Unpack[Options],
    ) -> None:
        """Takes a server's address or a `tunedb.Client`, and `Client`'s keywords.

        `target` is required. `module_equality` must be what tuning uses. `policy` and `rank` choose
        the record that is compiled.
        """
        self._target = _required_target(address, options)
        if module_equality not in _codec.EQUALITIES:
            choices = ", ".join(_codec.EQUALITIES)
            raise InvalidArgument(f"module_equality: {module_equality!r} is not one of {choices}")
        options["target"] = _codec.target_options(self._target)
        self._tuner_client = TunerClient(_codec.TUNER, address, options)
        self.client = self._tuner_client.client
        self._remote = RemoteRecords(self._tuner_client, module_equality)
        self._policy = policy
        self._rank = rank
        self._own_records: dict[str, list[Any]] = collections.defaultdict(list)
        self._committed_keys: set[str] = set()

    def warm_start(self, cost_model: Any = "xgb", *, limit: int = 1000) -> Any:
        """A `cost_model=` that first learns from at most `limit` stored records of each task."""
        if isinstance(cost_model, str):
            cost_model = ms.CostModel.create(cost_model)
        return WarmStart(cost_model, self._remote, limit)

    def skip_measured(self, strategy: Any = "evolutionary", *, retry_failed: bool = False) -> Any:
        """A `strategy=` that drops what any worker has measured on this target and device."""
        return SkipMeasured(_as_strategy(strategy), self._remote, retry_failed)

    def suggest_first(self, strategy: Any = "evolutionary", *, top: int = 8) -> Any:
        """A `strategy=` that first measures up to `top` traces from other devices and shapes."""
        return SuggestFirst(_as_strategy(strategy), self._remote, top)

    def has_workload(self, mod: Any) -> bool:
        key = self._remote.key(ms.database.Workload(mod))
        return key in self._committed_keys or self._remote.has_records(key)

    def commit_workload(self, mod: Any) -> Any:
        """Stores nothing: a module goes to the server with its records."""
        workload = ms.database.Workload(mod)
        self._committed_keys.add(self._remote.key(workload))
        return workload

    def commit_tuning_record(self, record: Any) -> None:
        failed = _mean_seconds(record) >= _LEAST_FAILED_SECONDS
        self._remote.submit(record, self._target, error_text(record) if failed else "")
        if record.target is not None and not _same_options(record.target, self._target):
            report(
                f"records for {record.target} are stored, "
                f"but this database answers only for {self._target}"
            )
        elif not failed and record.trace.insts:
            self._keep_own(record)

    def get_top_k(self, workload: Any, top_k: int) -> list[Any]:
        if top_k < 0:
            raise InvalidArgument(f"top_k: {top_k} is below 0")
        key = self._remote.key(workload)
        return self._with_own_records(key, top_k, lambda: self._remote.fastest(key, top_k))

    def query_tuning_record(self, mod: Any, target: Any, workload_name: str | None = None) -> Any:
        own_kind = self._target.kind.name
        if target is not None and target.kind.name != own_kind:
            warn(f"this database answers for {own_kind}, so it has nothing for {target.kind.name}")
            return None
        workload = ms.database.Workload(mod)

        def ask() -> list[Any]:
            return self._remote.best(workload, self._policy, self._rank)

        records = self._with_own_records(self._remote.key(workload), 1, ask)
        return records[0] if records else None

    def get_all_tuning_records(self) -> list[Any]:
        return sorted(self._remote.all(), key=_mean_seconds)

    def __len__(self) -> int:
        return self._remote.count()

    def _keep_own(self, record: Any) -> None:
        records = self._own_records[self._remote.key(record.workload)]
        records.append(record)
        # Sorting is slow, so the list may grow to twice its size first.
        if len(records) > 2 * _OWN_RECORDS:
            records[:] = heapq.nsmallest(_OWN_RECORDS, records, key=_mean_seconds)

    def _with_own_records(self, key: str, count: int, ask: Callable[[], list[Any]]) -> list[Any]:
        """The server's answer. If it is away or lacks records, this object's own compete too."""
        client = self._tuner_client
        unanswered_before = client.unanswered_lookups
        records = ask()
        was_answered = client.unanswered_lookups == unanswered_before
        if was_answered and not client.has_unsent_records:
            return records
        distinct = {
            (_mean_seconds(record), str(record.trace)): record
            for record in records + self._own_records[key]
        }
        return heapq.nsmallest(count, distinct.values(), key=_mean_seconds)


def _required_target(address: Address, options: Options) -> Any:
    target = options.get("target")
    if not target and isinstance(address, Client):
        target = address.target
    if not target:
        raise InvalidArgument(
            "target: is required, since TVM does not tell a database what it is tuning for"
        )
    return tvm.target.Target(target)


def _as_strategy(strategy: Any) -> Any:
    return ms.SearchStrategy.create(strategy) if isinstance(strategy, str) else strategy


def _mean_seconds(record: Any) -> float:
    costs = [float(cost) for cost in record.run_secs or ()]
    if costs and all(0 < cost < _LEAST_FAILED_SECONDS for cost in costs):
        return sum(costs) / len(costs)
    return _FAILED_SECONDS


def _same_options(target: Any, other: Any) -> bool:
    return _hardware_options(target) == _hardware_options(other)


@functools.lru_cache(maxsize=16)
def _hardware_options(target: Any) -> dict[str, Any]:
    """The target's options, without those that the server ignores when it compares targets."""
    options = _codec.target_options(target)
    return {name: value for name, value in options.items() if name not in ("host", "keys", "tag")}
