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
from .._adapter import Address, Options, Policy, Rank, TunerClient, is_recording, report, warn
from . import _calls, _codec
from ._failures import error_text
from ._own_records import OwnRecords, has_failed, mean_seconds
from ._remote_records import RemoteRecords
from ._search import SkipMeasured, WarmStart
from ._suggest import SuggestFirst

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
        self._remote = RemoteRecords(self._tuner_client, module_equality, policy, rank)
        self._policy = policy
        self._own_records: dict[str, OwnRecords] = collections.defaultdict(OwnRecords)
        self._committed_keys: set[str] = set()
        _calls.wrap_pass(is_recording)

    def warm_start(self, cost_model: Any = "xgb", *, limit: int = 1000) -> Any:
        """A `cost_model=` that first learns from at most `limit` stored records of each task."""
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
        self._remote.submit(record, self._target, error_text(record) if has_failed(record) else "")
        if record.target is not None and not _same_options(record.target, self._target):
            report(
                f"records for {record.target} are stored, "
                f"but this database answers only for {self._target}"
            )
        elif record.trace.insts:
            self._own_records[self._remote.key(record.workload)].add(record)

    def get_top_k(self, workload: Any, top_k: int) -> list[Any]:
        """The lowest times in TVM's own order, which seed a search. The first need not win."""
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
        key = self._remote.key(workload)
        # TVM gives every lone function the name "main", which says less than its module does.
        name = "" if workload_name in (None, "main") else str(workload_name)
        self._remote.note_use(key, _calls.calls_of(key, workload_name), name)
        records = self._with_own_records(key, 1, lambda: self._remote.best(workload))
        return records[0] if records else None

    def get_all_tuning_records(self) -> list[Any]:
        return sorted(self._remote.all(), key=mean_seconds)

    def __len__(self) -> int:
        return self._remote.count()

    def _with_own_records(self, key: str, count: int, ask: Callable[[], list[Any]]) -> list[Any]:
        """The server's answer. If it is away or lacks records, this object's own compete too."""
        client = self._tuner_client
        unanswered_before = client.unanswered_lookups
        records = ask()
        was_answered = client.unanswered_lookups == unanswered_before
        if not self._own_records[key]:
            return records
        # This is asked even when it is not needed, so that it is known during an outage.
        banned = self._remote.banned(key)
        if was_answered and not client.has_unsent_records:
            return records
        own = self._own_records[key].working(banned)
        if was_answered:
            # The server has judged the traces that it has, and may know more about them.
            traces = [_codec.trace_config(record.trace) for record in own]
            are_known = self._remote.are_known(key, traces, retry_failed=False)
            own = [record for record, is_known in zip(own, are_known) if not is_known]
        distinct = {(mean_seconds(record), str(record.trace)): record for record in records + own}
        return heapq.nsmallest(count, distinct.values(), key=mean_seconds)


def _dump_pruned(database: Any, destination: Any) -> None:
    """Commits each workload's winner to `destination`. TVM's own takes the lowest time ever."""
    if database._policy == "tvm":
        ms.database.Database.dump_pruned(database, destination)
        return
    for record in database._remote.winners():
        workload = destination.commit_workload(record.workload.mod)
        destination.commit_tuning_record(
            ms.database.TuningRecord(
                record.trace, workload, record.run_secs, record.target, record.args_info
            )
        )


# `derived_object` lets the class body override only the methods that TVM's C++ calls.
Database.dump_pruned = _dump_pruned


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


def _same_options(target: Any, other: Any) -> bool:
    return _hardware_options(target) == _hardware_options(other)


@functools.lru_cache(maxsize=16)
def _hardware_options(target: Any) -> dict[str, Any]:
    """The target's options, without those that the server ignores when it compares targets."""
    options = _codec.target_options(target)
    return {name: value for name, value in options.items() if name not in ("host", "keys", "tag")}
