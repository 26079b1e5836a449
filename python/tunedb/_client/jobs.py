"""Misses, jobs and leases. Without the fleet the lists are empty, and the other calls raise."""

from __future__ import annotations

import itertools
import json
import uuid
from typing import TYPE_CHECKING, Any, Iterable, Mapping, TypedDict

from .. import _wire
from .._errors import InvalidArgument
from .._fleet_values import Job, JobState, MissedLookup, Need
from ..v1 import fleet_service_pb2 as pb
from .lookups import Lookups, Place
from .workers import Quantity, Workers, quantities, several, state_word

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Terms(TypedDict, total=False):
    """A job's budget (default 64 trials), priority (0), needs (none), and the failures that park it (3)."""

    trials: int
    priority: int
    resources: Mapping[str, Quantity]
    attempts: int


class Order(Place, Terms, total=False):
    """The keywords of `Client.create_job`."""


class Jobs(Workers, Lookups):
    def misses(self, *, tuner: str = "", device: str = "", top: int | None = None) -> list[MissedLookup]:
        """The lookups that missed or borrowed and are still untuned, the most frequent first."""
        pages = self._pages(pb.ListMissesRequest(tuner=tuner, device=device), pb.ListMissesResponse)
        found = (_miss(miss) for page in pages for miss in page.misses)
        return self._if_fleet("listing misses", lambda: list(itertools.islice(found, top))) or []

    def create_job(self, workload: Any, **order: Unpack[Order]) -> Job:
        """Queues a job, or gives the one that is queued or running. Its place defaults to the client's own."""
        _wire.check_keywords(order, Order)
        request = pb.CreateJobRequest(terms=_terms(order), **self._place(workload, order))
        return _job(self._call(request, pb.CreateJobResponse).job)

    def create_jobs_from_misses(
        self, *, tuner: str = "", device: str = "", top: int = 10, min_count: int = 1, **terms: Unpack[Terms]
    ) -> list[Job]:
        """Queues jobs for up to `top` of the most frequent misses that have none, and gives the new ones."""
        _wire.check_keywords(terms, Terms)
        request = pb.CreateJobsFromMissesRequest(
            tuner=tuner, device=device, top=top, min_count=min_count, terms=_terms(terms)
        )
        return [_job(job) for job in self._call(request, pb.CreateJobsFromMissesResponse).jobs] if top else []

    def jobs(self, states: JobState | Iterable[JobState] = ()) -> list[Job]:
        """The jobs in any of `states` (default: all), the newest first."""
        request = pb.ListJobsRequest(states=map(_state_number, several(states)))
        pages = self._pages(request, pb.ListJobsResponse)
        return self._if_fleet("listing jobs", lambda: [_job(job) for page in pages for job in page.jobs]) or []

    def job(self, id: int) -> Job:
        """One job. Raises NotFound if there is none."""
        return _job(self._call(pb.GetJobRequest(id=id), pb.GetJobResponse).job)

    def cancel_job(self, id: int) -> Job:
        """Withdraws a job that is not done."""
        return _job(self._call(pb.CancelJobRequest(id=id), pb.CancelJobResponse).job)

    def retry_job(self, id: int) -> Job:
        """Queues a parked or cancelled job again."""
        return _job(self._call(pb.RetryJobRequest(id=id), pb.RetryJobResponse).job)

    def lease_job(self, *, request_id: str | None = None) -> Job | None:
        """Takes the next job that fits this client's registered worker. A repeated `request_id` gets the same one."""
        request = pb.LeaseJobRequest(worker=self.worker, request_id=request_id or uuid.uuid4().hex)
        reply = self._connection.call(request, pb.LeaseJobResponse, self.timeout)
        return _job(reply.job, reply.lease_id, reply.context_id) if reply.HasField("job") else None

    def heartbeat(self, jobs: Iterable[Job] = ()) -> list[Job]:
        """Keeps this client's worker alive and renews the leases of `jobs`. Gives those whose leases are lost."""
        held = {job.lease_id: job for job in jobs}
        # Not `_call`, which would first wait for the spool.
        request = pb.HeartbeatRequest(worker=self.worker, lease_ids=held)
        return [
            held[lost] for lost in self._connection.call(request, pb.HeartbeatResponse, self.timeout).lost_lease_ids
        ]

    def finish_job(self, job: Job, *, error: str | None = None, release: bool = False) -> Job:
        """Ends a lease: the job is done, or failed with `error`, or with `release` is given back unfinished.

        Raises an Error with the code "FAILED_PRECONDITION" if the lease is lost.
        """
        if release and error is not None:
            raise InvalidArgument("release: cannot go with an error")
        request = pb.FinishJobRequest(id=job.id, lease_id=job.lease_id)
        if release:
            request.release = True
        elif error is not None:
            request.error = error.encode(errors="replace").decode()
        return _job(self._call(request, pb.FinishJobResponse).job)


def _state_number(word: str) -> Any:
    numbers = {state_word(pb.JobState, number): number for number in pb.JobState.values() if number}
    if word not in numbers:
        raise InvalidArgument(f"states: {word!r} is not one of {', '.join(numbers)}")
    return numbers[word]


def _terms(terms: Terms) -> pb.JobTerms:
    return pb.JobTerms(
        trials=terms.get("trials", 0),
        priority=terms.get("priority", 0),
        resources=quantities(terms.get("resources")),
        attempts=terms.get("attempts", 0),
    )


def _need(message: pb.Need) -> dict[str, Any]:
    return vars(_wire.plain(Need, message, key=json.loads(message.key_json)))


def _miss(message: pb.MissedLookup) -> MissedLookup:
    return _wire.plain(
        MissedLookup, message, job_state=state_word(pb.JobState, message.job_state), **_need(message.need)
    )


def _job(message: pb.Job, lease_id: str = "", context_id: str = "") -> Job:
    return _wire.plain(
        Job,
        message,
        state=state_word(pb.JobState, message.state),
        trials=message.terms.trials,
        priority=message.terms.priority,
        resources=dict(message.terms.resources),
        attempts=message.terms.attempts,
        lease_id=lease_id,
        context_id=context_id,
        **_need(message.need),
    )
