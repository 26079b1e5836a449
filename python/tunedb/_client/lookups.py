"""The client's methods that a tuner or compiler asks while it runs.

Without a server they warn and miss, unless the client is strict.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, TypedDict

from .. import _enums, _json, _wire
from .._errors import InvalidArgument
from .._run import used
from .._values import Best, Measured, Policy, Rank
from ..v1 import best_pb2, record_service_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client

# The most that one request holds.
_BATCH_QUERIES = 1000
_BATCH_CONFIGS = 10_000
_BATCH_BYTES = 4 << 20


class LookupOptions(TypedDict, total=False):
    """What a lookup is about, beside its key. `variant` defaults to any, the rest to the client."""

    tuner: str
    variant: str | None
    target: Any
    device: str
    toolchain: str
    code: str


class BestOptions(LookupOptions, total=False):
    """The keywords of `Client.best`."""

    policy: Policy
    rank: Rank
    include_original: bool
    include_tensors: bool
    count: bool


def best(
    client: Client, workload: Any, *, at: int | str | None = None, **options: Unpack[BestOptions]
) -> Best:
    """The best config for a workload on a target and device, or why there is none.

    `policy` says which records may answer: "own" (this device's, the default), "closest" or "tvm".
    `rank` is "lowest" (the default); "median", which one lucky timing cannot win; or "stable",
    whose winner also stays until another is clearly faster. Without a `code`, the answer is of the
    code that was stored last. With `count=False` a miss is not counted, and leads to no job.
    """
    request = _best_request(client, workload, options)
    request.at = client._read_at(at)

    def ask() -> Best:
        return _wire.best(client._call(request, best_pb2.GetBestResponse))

    answer = client._look_up(ask, _unreachable, at)
    _note_in_suites([request], [answer])
    return answer


def best_many(
    client: Client,
    workloads: Iterable[Any],
    *,
    at: int | str | None = None,
    **options: Unpack[BestOptions],
) -> list[Best]:
    """`best` for each workload, all at one revision. An invalid one misses with "invalid"."""
    queries = [_best_request(client, workload, options) for workload in workloads]

    def ask() -> list[Best]:
        answers: list[Best] = []
        revision = client._read_at(at)
        # The server may answer fewer queries than it was sent, to keep its reply small.
        while len(answers) < len(queries):
            batch = queries[len(answers) : len(answers) + _BATCH_QUERIES]
            request = best_pb2.BatchGetBestRequest(queries=batch, at=revision)
            try:
                reply = client._call(request, best_pb2.BatchGetBestResponse)
            except InvalidArgument as error:
                if error.reason != "PURGED" or revision == client._read_at(at):
                    raise
                # A purge has taken the first batch's revision, which the caller did not ask for.
                return ask()
            revision = str(reply.revision)
            answers.extend(_batch_answer(result, reply.revision) for result in reply.results)
        return answers

    found = client._look_up(ask, lambda reason: [_unreachable(reason)] * len(queries), at)
    _note_in_suites(queries, found)
    return found


def measured(
    client: Client,
    workload: Any,
    configs: Iterable[Any],
    *,
    at: int | str | None = None,
    **options: Unpack[LookupOptions],
) -> list[Measured]:
    """What is known of each config, so that a tuner can skip those that any worker has tried."""
    _wire.check_keywords(options, LookupOptions)
    texts = [_json.dumps(config) for config in configs]
    longest = max(map(len, texts), default=1)
    batch_size = max(1, min(_BATCH_CONFIGS, _BATCH_BYTES // longest))

    def ask() -> list[Measured]:
        answers: list[Measured] = []
        for start in range(0, len(texts), batch_size):
            request = record_service_pb2.FindMeasuredRequest(
                configs_json=texts[start : start + batch_size],
                at=client._read_at(at),
                **lookup_fields(client, workload, options),
            )
            reply = client._call(request, record_service_pb2.FindMeasuredResponse)
            answers.extend(_wire.to_dataclass(Measured, result) for result in reply.results)
        return answers

    return client._look_up(ask, lambda _: [Measured(tried=False)] * len(texts), at)


def lookup_fields(client: Client, workload: Any, options: LookupOptions) -> dict[str, Any]:
    """The fields that every request about one workload on one target and device has."""
    tuner = options.get("tuner", client.tuner)
    return {
        "workload": _wire.workload_ref(workload, tuner, options.get("variant")),
        "target": _wire.target_text(options.get("target", client.target)),
        "device": options.get("device", client.device),
        "toolchain": options.get("toolchain", client.toolchain),
        "code": options.get("code", client.code),
    }


def _best_request(client: Client, workload: Any, options: BestOptions) -> best_pb2.GetBestRequest:
    _wire.check_keywords(options, BestOptions)
    return best_pb2.GetBestRequest(
        policy=_enums.number(best_pb2.Policy, "policy", options.get("policy", "own")),
        rank=_enums.number(best_pb2.Rank, "rank", options.get("rank", "lowest")),
        include_original=options.get("include_original", False),
        include_tensors=options.get("include_tensors", False),
        no_count=not options.get("count", True),
        **lookup_fields(client, workload, options),
    )


def _note_in_suites(requests: list[best_pb2.GetBestRequest], answers: list[Best]) -> None:
    if not used.is_recording():
        return
    for request, answer in zip(requests, answers):
        if _names_one_workload(request, answer):
            used.add(workload=request.workload, target=request.target, code=request.code)


def _names_one_workload(request: best_pb2.GetBestRequest, answer: Best) -> bool:
    """The server would refuse a whole suite for one lookup that does not."""
    is_unknown_id = answer.miss == "never_tried" and request.workload.HasField("id")
    workloads = {(choice.tuner, choice.variant) for choice in answer.choices}
    return answer.miss != "invalid" and not is_unknown_id and len(workloads) <= 1


def _batch_answer(result: Any, revision: int) -> Best:
    if result.HasField("answer"):
        return _wire.best(result.answer)
    return Best(found=False, miss="invalid", reason=result.error, revision=revision)


def _unreachable(reason: str) -> Best:
    return Best(found=False, miss="unreachable", reason=reason)
