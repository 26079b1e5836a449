"""The client's methods for suites: named sets of workloads with counts."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ContextManager, Iterable, Iterator, Literal, TypedDict

from .. import _enums, _wire
from .._errors import InvalidArgument, warn
from .._fleet_values import Job
from .._run import used
from .._suite_values import Suite, SuiteAnswer, SuiteEntry, SuiteRecording, SuiteReport
from .._values import Policy, Rank
from ..v1 import best_pb2
from ..v1 import suite_service_pb2 as pb
from . import fleet_jobs

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client

_COUNTINGS = {
    "auto": pb.COUNTING_UNSPECIFIED,
    "entries": pb.COUNTING_ENTRIES,
    "one": pb.COUNTING_ONE,
}
# Making a suite may read every record of a large source.
_CREATING_SECONDS = 300.0


class Where(TypedDict, total=False):
    """Where a suite's workloads run. Each defaults to the client's own.

    If that has no target or no code, each entry's own is used.
    """

    target: Any
    device: str
    toolchain: str
    code: str


class SuiteJobOptions(Where, fleet_jobs.JobTerms, total=False):
    """The keywords of `Client.create_jobs_from_suite`."""


def create_suite(
    client: Client,
    name: str,
    workloads: Iterable[Any] | None = None,
    *,
    source: str | os.PathLike[str] | None = None,
    counts: Literal["auto", "entries", "one"] = "auto",
    replace: bool = False,
) -> Suite:
    """Stores a suite of `workloads`, which need no records, or of the workloads of a `source`.

    A workload is a key, an id or a `SuiteEntry`. The counts of a repeated one are added up.
    A source's workloads count once each, unless it is a file that lists layers; `counts` overrides
    that. Raises AlreadyExists if the name has other entries, unless `replace` is set.
    """
    if (workloads is None) == (not source):
        raise InvalidArgument("give either workloads or a source")
    if counts not in _COUNTINGS:
        raise InvalidArgument(f"counts: {counts!r} is not one of {', '.join(_COUNTINGS)}")
    given = [] if workloads is None else _wire.as_list(workloads)
    request = pb.CreateSuiteRequest(
        name=name,
        source=_source_name(source) if source else "",
        counts=_COUNTINGS[counts],
        entries=[_new_entry(client, workload) for workload in given],
        replace=replace,
    )
    return _create(client, request)


def record_suite(client: Client, name: str) -> ContextManager[SuiteRecording]:
    """Makes a suite of what any adapter or client looks up in the block, also in child processes.

    The suite replaces one of the same name when the block ends. If the block raises or looks
    nothing up, no suite is stored. A repeated lookup does not add to a count.
    """
    # mypy cannot type a decorated function that `Client` binds late.
    return _recording(client, name)


@contextlib.contextmanager
def _recording(client: Client, name: str) -> Iterator[SuiteRecording]:
    if not name.strip():
        raise InvalidArgument("name: is required")
    recording = SuiteRecording()
    with used.recording() as lookups:
        yield recording
        recording.suite = store_recorded(client, name, lookups)
    if recording.suite is None:
        warn(f"nothing was looked up, so the suite {name!r} was not stored")


def store_recorded(client: Client, name: str, lookups: Path) -> Suite | None:
    """Stores the lookups of a recording, unless there were none."""
    entries = used.read(lookups)
    if not entries:
        return None
    request = pb.CreateSuiteRequest(name=name, entries=entries, replace=True, largest_count=True)
    return _create(client, request)


def suite(
    client: Client,
    name: str,
    *,
    policy: Policy = "own",
    rank: Rank = "lowest",
    at: int | str | None = None,
    **where: Unpack[Where],
) -> SuiteReport:
    """What `best` answers for each workload of a suite, and their total time. It counts no miss.

    `at` pins the records. The suite itself is always the present one.
    """
    _wire.check_keywords(where, Where)
    request = pb.GetSuiteRequest(
        name=name,
        policy=_enums.number(best_pb2.Policy, "policy", policy),
        rank=_enums.number(best_pb2.Rank, "rank", rank),
        at=client._read_at(at),
        **_where_fields(client, where),
    )
    answers: list[SuiteAnswer] = []
    for page in client._pages(request, pb.GetSuiteResponse):
        answers.extend(map(_answer, page.answers))
    return _wire.to_dataclass(
        SuiteReport,
        page.totals,
        suite=_wire.to_dataclass(Suite, page.suite),
        answers=answers,
        revision=page.revision,
    )


def suites(client: Client) -> list[Suite]:
    """The suites, by name."""
    pages = client._pages(pb.ListSuitesRequest(), pb.ListSuitesResponse)
    return [_wire.to_dataclass(Suite, message) for page in pages for message in page.suites]


def delete_suite(client: Client, name: str) -> Suite:
    """Removes a suite. Its records and jobs stay. Raises NotFound if it is unknown."""
    reply = client._call(pb.DeleteSuiteRequest(name=name), pb.DeleteSuiteResponse)
    return _wire.to_dataclass(Suite, reply.suite)


def create_jobs_from_suite(
    client: Client, name: str, **options: Unpack[SuiteJobOptions]
) -> list[Job]:
    """Queues a job for each untuned workload of a suite that has none, and gives the new jobs.

    It warns if no job can be made for some workloads, such as those that lack their module.
    """
    _wire.check_keywords(options, SuiteJobOptions)
    request = pb.CreateJobsFromSuiteRequest(
        suite=name, terms=fleet_jobs.terms_of(options), **_where_fields(client, options)
    )
    jobs: list[Job] = []
    passed_over: list[pb.PassedOver] = []
    for page in client._pages(request, pb.CreateJobsFromSuiteResponse):
        jobs.extend(map(fleet_jobs.job_of, page.jobs))
        passed_over.extend(page.passed_over)
    if passed_over:
        first = passed_over[0]
        warn(
            f"{len(passed_over)} of the untuned workloads of {name!r} got no job. "
            f"The first is {first.entry.workload_name}: {first.reason}"
        )
    return jobs


def _create(client: Client, request: pb.CreateSuiteRequest) -> Suite:
    client._send_before_read()
    timeout = max(client.timeout, _CREATING_SECONDS) if request.source else client.timeout
    reply = client._connection.call(request, pb.CreateSuiteResponse, timeout)
    return _wire.to_dataclass(Suite, reply.suite)


def _source_name(source: str | os.PathLike[str]) -> str:
    return _wire.file_source(source) if os.path.exists(source) else os.fspath(source)  # noqa: PTH110


def _new_entry(client: Client, given: Any) -> pb.NewSuiteEntry:
    entry = given if isinstance(given, SuiteEntry) else SuiteEntry(given)
    if entry.count < 1:
        raise InvalidArgument(f"count: {entry.count} is below 1")
    tuner = client.tuner if entry.tuner is None else entry.tuner
    return pb.NewSuiteEntry(
        workload=_wire.workload_ref(entry.workload, tuner, entry.variant),
        count=entry.count,
        target=_wire.target_text(entry.target),
        code=entry.code,
    )


def _where_fields(client: Client, where: Where) -> dict[str, Any]:
    return {
        "target": _wire.target_text(where.get("target", client.target)),
        "device": where.get("device", client.device),
        "toolchain": where.get("toolchain", client.toolchain),
        "code": where.get("code", client.code),
    }


def _answer(message: pb.SuiteAnswer) -> SuiteAnswer:
    return _wire.to_dataclass(
        SuiteAnswer,
        message.entry,
        key=json.loads(message.entry.key_json),
        found=message.best.found,
        cost=message.cost if message.HasField("cost") else None,
        best=_wire.best(message.best),
    )
