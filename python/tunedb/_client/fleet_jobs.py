"""The client's methods for misses, jobs and leases.

If the server has no fleet, the lists are empty and the other calls raise.
"""

from __future__ import annotations

import itertools
import json
import os
from typing import TYPE_CHECKING, Any, Iterable, Mapping, TypedDict

from .. import _enums, _wire
from .._errors import InvalidArgument
from .._fleet_values import Job, JobState, MissedLookup, Need
from ..v1 import fleet_service_pb2 as pb
from .fleet_workers import Quantity, ask_fleet, quantities
from .lookups import LookupOptions, lookup_fields

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client


class JobNeeds(TypedDict, total=False):
    """What a job of any kind needs, and how it competes with others."""

    priority: int
    """Default: 0."""
    resources: Mapping[str, Quantity]
    """What a worker must have. Default: nothing."""
    attempts: int
    """How many failures park the job. Default: 3."""
    time_limit: float | None
    """The seconds after which an attempt has failed. Default: no limit."""


class JobTerms(JobNeeds, total=False):
    """The same for a job that tunes, with its budget."""

    trials: int
    """Default: 64."""


class JobOptions(LookupOptions, JobTerms, total=False):
    """The keywords of `Client.create_job`."""


def misses(
    client: Client, *, tuner: str = "", device: str = "", top: int | None = None
) -> list[MissedLookup]:
    """The lookups that missed or borrowed and are still untuned, the most frequent first."""

    def ask() -> list[MissedLookup]:
        request = pb.ListMissesRequest(tuner=tuner, device=device)
        pages = client._pages(request, pb.ListMissesResponse)
        found = (_miss(message) for page in pages for message in page.misses)
        return list(itertools.islice(found, top))

    return ask_fleet(client, "listing misses", ask) or []


def remove_misses(
    client: Client,
    workload: Any = None,
    *,
    tuner: str = "",
    device: str = "",
    name: str = "",
    all: bool = False,
) -> int:
    """Forgets the misses that fit every argument, and counts them. With none, `all` is required.

    `name` is a workload's whole name. A later lookup is counted anew.
    """
    request = pb.RemoveMissesRequest(tuner=tuner, device=device, name=name, all=all)
    if workload is not None:
        request.workload.CopyFrom(_wire.workload_ref(workload, tuner or client.tuner))
    return client._call(request, pb.RemoveMissesResponse).removed


def create_job(client: Client, workload: Any, **options: Unpack[JobOptions]) -> Job:
    """Queues a job, or gives the one that is queued or running.

    Its tuner, target, device, toolchain and code default to the client's own.
    """
    _wire.check_keywords(options, JobOptions)
    request = pb.CreateJobRequest(
        terms=terms_of(options), **lookup_fields(client, workload, options)
    )
    return job_of(client._call(request, pb.CreateJobResponse).job)


def create_jobs_from_misses(
    client: Client,
    *,
    tuner: str = "",
    device: str = "",
    top: int = 10,
    min_count: int = 1,
    **terms: Unpack[JobTerms],
) -> list[Job]:
    """Queues jobs for up to `top` of the most frequent misses that have none, and gives them."""
    _wire.check_keywords(terms, JobTerms)
    if not top:
        # To the server, 0 would mean its default.
        return []
    request = pb.CreateJobsFromMissesRequest(
        tuner=tuner, device=device, top=top, min_count=min_count, terms=terms_of(terms)
    )
    reply = client._call(request, pb.CreateJobsFromMissesResponse)
    return [job_of(message) for message in reply.jobs]


def jobs(client: Client, states: JobState | Iterable[JobState] = ()) -> list[Job]:
    """The jobs in any of `states` (default: all), the newest first."""
    numbers = [_enums.number(pb.JobState, "states", state) for state in _wire.as_list(states)]

    def ask() -> list[Job]:
        pages = client._pages(pb.ListJobsRequest(states=numbers), pb.ListJobsResponse)
        return [job_of(message) for page in pages for message in page.jobs]

    return ask_fleet(client, "listing jobs", ask) or []


def job(client: Client, id: int) -> Job:
    """One job. Raises NotFound if there is none."""
    return job_of(client._call(pb.GetJobRequest(id=id), pb.GetJobResponse).job)


def cancel_job(client: Client, id: int) -> Job:
    """Withdraws a job that is not done."""
    return job_of(client._call(pb.CancelJobRequest(id=id), pb.CancelJobResponse).job)


def retry_job(client: Client, id: int) -> Job:
    """Queues a parked or cancelled job again."""
    return job_of(client._call(pb.RetryJobRequest(id=id), pb.RetryJobResponse).job)


def lease_job(client: Client, *, request_id: str | None = None) -> Job | None:
    """Takes the next job that fits this client's registered worker.

    A repeated `request_id` gets the same job, so a call that timed out is safe to repeat. If there
    is no job but a retry is due within a few seconds, this waits for it.
    """
    request = pb.LeaseJobRequest(
        worker=client.worker, request_id=request_id or os.urandom(16).hex()
    )
    reply = client._connection.call(request, pb.LeaseJobResponse, client.timeout)
    if not reply.HasField("job"):
        return None
    return job_of(reply.job, reply.lease_id, reply.context_id)


def heartbeat(client: Client, jobs: Iterable[Job] = ()) -> list[Job]:
    """Keeps this client's worker alive and renews the leases of `jobs`. Gives the lost ones."""
    by_lease = {job.lease_id: job for job in jobs}
    request = pb.HeartbeatRequest(worker=client.worker, lease_ids=by_lease)
    # `_call` would first wait for the spool, and the lease could lapse meanwhile.
    reply = client._connection.call(request, pb.HeartbeatResponse, client.timeout)
    return [by_lease[lease_id] for lease_id in reply.lost_lease_ids]


def finish_job(client: Client, job: Job, *, error: str | None = None, release: bool = False) -> Job:
    """Ends a lease. The job is done, has failed with `error`, or with `release` is given back.

    Raises an Error with the code "FAILED_PRECONDITION" if the lease is lost.
    """
    if release and error is not None:
        raise InvalidArgument("release: cannot go with an error")
    request = pb.FinishJobRequest(id=job.id, lease_id=job.lease_id)
    if release:
        request.release = True
    elif error is not None:
        request.error = error.encode(errors="replace").decode()
    return job_of(client._call(request, pb.FinishJobResponse).job)


def terms_of(terms: JobTerms) -> pb.JobTerms:
    return pb.JobTerms(
        trials=terms.get("trials", 0),
        priority=terms.get("priority", 0),
        resources=quantities(terms.get("resources")),
        attempts=terms.get("attempts", 0),
        time_limit=terms.get("time_limit") or 0,
    )


def need_fields(message: pb.Need) -> dict[str, Any]:
    need = _wire.to_dataclass(Need, message, key=json.loads(message.key_json))
    # In `Need` it would shift the positions of its subclasses' fields.
    return {**vars(need), "code": message.code}


def _miss(message: pb.MissedLookup) -> MissedLookup:
    return _wire.to_dataclass(
        MissedLookup,
        message,
        job_state=_enums.word(pb.JobState.DESCRIPTOR, message.job_state),
        **need_fields(message.need),
    )


def job_of(message: pb.Job, lease_id: str = "", context_id: str = "") -> Job:
    return _wire.to_dataclass(
        Job,
        message,
        trials=message.terms.trials,
        priority=message.terms.priority,
        resources=dict(message.terms.resources),
        attempts=message.terms.attempts,
        time_limit=message.terms.time_limit or None,
        kind="confirm" if message.HasField("confirmation") else "tune",
        top=message.confirmation.top,
        rounds=message.confirmation.rounds,
        lease_id=lease_id,
        context_id=context_id,
        **need_fields(message.need),
    )
