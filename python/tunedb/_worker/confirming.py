"""Runs a confirm job through a tuner's function, and checks that it did what was asked."""

from __future__ import annotations

import collections
import inspect
import sys
from typing import Any, Callable

from .._client import Client
from .._evidence import same_value_text
from .._fleet_values import Job
from .._values import Record


def can_confirm(function: Callable[..., Any]) -> bool:
    """Whether it has the parameter `again`. One with only `**keywords` would ignore that."""
    try:
        parameter = inspect.signature(function).parameters.get("again")
    except ValueError:
        # Some compiled functions have no signature.
        return False
    if parameter is None:
        return False
    return parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)


class Turns:
    """What one attempt is to time. Every attempt takes all the rounds, since they go together."""

    def __init__(self, job: Job, client: Client) -> None:
        self._job = job
        self._client = client
        self._earlier_ids = {record.id for record in self._stored()}
        self.records = client.to_time_again(job)
        if not self.records:
            print(f"job {job.id}: its place has no winner any more", file=sys.stderr, flush=True)

    def check_taken(self) -> None:
        """Raises unless each config has a trial from every round, or has failed."""
        statuses: dict[str, list[str]] = collections.defaultdict(list)
        for record in self._stored():
            if record.id not in self._earlier_ids:
                statuses[same_value_text(record.config)].append(record.status)

        for config in {same_value_text(record.config) for record in self.records}:
            timed = statuses[config].count("timed")
            if timed < self._job.rounds and "failed" not in statuses[config]:
                raise RuntimeError(
                    f"the function stored {timed} of {self._job.rounds} timings of {config[:200]}; "
                    "it must submit a new trial for each record of `again`, in the job's own place"
                )

    def _stored(self) -> list[Record]:
        """The job's records, but for any that the function has put in another place."""
        job = self._job
        records = self._client.records(
            workload=job.workload_id,
            source=self._client.source,
            target=job.target,
            device=job.device,
            exact=True,
            toolchain=job.toolchain,
        )
        return [record for record in records if record.code == job.code]
