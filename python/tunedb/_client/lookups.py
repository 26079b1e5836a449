"""The questions that a tuner or compiler asks. Without a server they warn and miss, unless the client is strict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, TypedDict

from .. import _json, _wire
from .._values import Best, Measured, Policy, Rank
from ..v1 import best_pb2, record_service_pb2
from .base import Base

if TYPE_CHECKING:
    from typing_extensions import Unpack

_BATCH_QUERIES = 1000
_BATCH_CONFIGS = 10_000
_BATCH_BYTES = 4 << 20


class Place(TypedDict, total=False):
    """Where a question is asked. Each defaults to the client's own; `variant` to any."""

    tuner: str
    variant: str | None
    target: Any
    device: str
    toolchain: str


class Query(Place, total=False):
    """The keywords of `Client.best`."""

    policy: Policy
    rank: Rank
    include_original: bool
    include_tensors: bool


class Lookups(Base):
    def best(self, workload: Any, *, at: int | str | None = None, **query: Unpack[Query]) -> Best:
        """The best config for a workload on a target and device, or why there is none.

        `policy` says which records may answer: "own" (this device's, the default), "closest" or "tvm".
        `rank` is "lowest" (the default) or "median", which one lucky timing cannot win.
        """
        request = self._best_request(workload, query)
        request.at = self._at(at)
        return self._look_up(lambda: _wire.best(self._call(request, best_pb2.GetBestResponse)), _unreachable)

    def best_many(self, workloads: Iterable[Any], *, at: int | str | None = None, **query: Unpack[Query]) -> list[Best]:
        """`best` for each workload, all at one revision. An invalid one misses with "invalid", and costs no other."""
        queries = [self._best_request(workload, query) for workload in workloads]

        def ask() -> list[Best]:
            answers: list[Best] = []
            revision = self._at(at)
            while len(answers) < len(queries):
                rest = queries[len(answers) : len(answers) + _BATCH_QUERIES]
                request = best_pb2.BatchGetBestRequest(queries=rest, at=revision)
                reply = self._call(request, best_pb2.BatchGetBestResponse)
                revision = str(reply.revision)
                for result in reply.results:
                    invalid = Best(found=False, miss="invalid", reason=result.error, revision=reply.revision)
                    answers.append(_wire.best(result.answer) if result.HasField("answer") else invalid)
            return answers

        return self._look_up(ask, lambda why: [_unreachable(why)] * len(queries))

    def measured(
        self, workload: Any, configs: Iterable[Any], *, at: int | str | None = None, **place: Unpack[Place]
    ) -> list[Measured]:
        """What is known of each config, so that a tuner can skip those that any worker has tried."""
        _wire.check_keywords(place, Place)
        texts = [_json.dumps(config) for config in configs]
        step = max(1, min(_BATCH_CONFIGS, _BATCH_BYTES // max(map(len, texts), default=1)))

        def ask() -> list[Measured]:
            known: list[Measured] = []
            for start in range(0, len(texts), step):
                request = record_service_pb2.FindMeasuredRequest(
                    configs_json=texts[start : start + step], at=self._at(at), **self._place(workload, place)
                )
                reply = self._call(request, record_service_pb2.FindMeasuredResponse)
                known += (_wire.plain(Measured, result) for result in reply.results)
            return known

        return self._look_up(ask, lambda _: [Measured(tried=False)] * len(texts))

    def _place(self, workload: Any, place: Place) -> dict[str, Any]:
        return {
            "workload": _wire.workload_ref(workload, place.get("tuner", self.tuner), place.get("variant")),
            "target": _wire.target_text(place.get("target", self.target)),
            "device": place.get("device", self.device),
            "toolchain": place.get("toolchain", self.toolchain),
        }

    def _best_request(self, workload: Any, query: Query) -> best_pb2.GetBestRequest:
        _wire.check_keywords(query, Query)
        return best_pb2.GetBestRequest(
            policy=_wire.enum_number(best_pb2.Policy, "policy", query.get("policy", "own")),
            rank=_wire.enum_number(best_pb2.Rank, "rank", query.get("rank", "lowest")),
            include_original=query.get("include_original", False),
            include_tensors=query.get("include_tensors", False),
            **self._place(workload, query),
        )


def _unreachable(why: str) -> Best:
    return Best(found=False, miss="unreachable", reason=why)
