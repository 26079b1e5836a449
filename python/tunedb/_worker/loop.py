"""Leases one job at a time, so that nothing disturbs its timings, and keeps its lease alive."""

from __future__ import annotations

import contextlib
import logging
import time
import uuid
from dataclasses import dataclass
from typing import Callable

from .._client import Client
from .._errors import Error, NotFound, Unavailable
from .._fleet_values import Job
from .attempt import Attempt

_POLL_SECONDS = 2.0
_log = logging.getLogger("tunedb.worker")


@dataclass
class Loop:
    """A worker's life: lease a job, tune it, report, and start again."""

    client: Client
    """It is strict, so that an outage raises."""
    functions: dict[str, str]
    """The tuning function of each tuner, as `module:name`."""
    register: Callable[[], object]
    trials_for_misses: int
    """The size of the jobs that an idle worker makes from misses. With 0 it makes none."""
    timeout: float
    """The seconds without a heartbeat after which a lease is lost."""

    def run(self, until_idle: bool) -> None:
        # The id changes only after an answer, so a lease whose reply was lost is given again.
        request_id = uuid.uuid4().hex
        server_is_away = False
        while True:
            try:
                self._announce()
                expiry = time.monotonic() + self.timeout
                job = self.client.lease_job(request_id=request_id)
                request_id = uuid.uuid4().hex
                server_is_away = False
                if job:
                    self._work(job, expiry)
                    continue
                if self._create_job_from_misses():
                    continue
                if until_idle:
                    return
            except Unavailable as error:
                if not server_is_away:
                    _log.warning("%s; waiting for it", error)
                server_is_away = True
            time.sleep(min(_POLL_SECONDS, self.timeout / 3))

    def _announce(self) -> None:
        """Sends a heartbeat, or registers anew if the server has forgotten this worker."""
        try:
            self.client.heartbeat()
        except NotFound:
            self.register()

    def _create_job_from_misses(self) -> bool:
        """Whether it queued a job."""
        if not self.trials_for_misses:
            return False
        # An empty device would choose every device's misses; "unknown" chooses the unnamed ones.
        device = self.client.device or "unknown"
        for tuner in self.functions:
            created = self.client.create_jobs_from_misses(
                tuner=tuner, device=device, top=1, trials=self.trials_for_misses
            )
            if created:
                return True
        return False

    def _work(self, job: Job, expiry: float) -> None:
        _log.info("job %d: tuning %s for %d trials", job.id, job.workload_name, job.trials)
        try:
            with Attempt(self.functions[job.tuner], job, self.client) as attempt:
                lease_kept = self._keep_lease(job, attempt, expiry)
                error = attempt.error() if lease_kept else None
        except KeyboardInterrupt:
            with contextlib.suppress(Error):
                self.client.finish_job(job, release=True)
                _log.info("job %d: given back", job.id)
            raise
        finished = self._finish(job, error) if lease_kept else None
        if finished is None:
            _log.warning("job %d: the lease is lost", job.id)
        elif error is None:
            _log.info("job %d: done", job.id)
        else:
            _log.warning("job %d: failed, and is %s\n%s", job.id, finished.state, error.rstrip())

    def _keep_lease(self, job: Job, attempt: Attempt, expiry: float) -> bool:
        """Waits for the attempt to end. False once the server may have given the job to another."""
        while True:
            # Heartbeats come more often as the lease nears its end.
            interval = min(self.timeout / 4, (expiry - time.monotonic()) / 2)
            if attempt.ends_within(interval):
                return True
            sent_at = time.monotonic()
            time_left = expiry - sent_at
            if time_left < self.timeout / 100:
                return False
            with contextlib.suppress(Unavailable):
                client = self.client.replace(timeout=min(self.client.timeout, time_left))
                lost = client.heartbeat([job])
                if lost:
                    return False
                expiry = sent_at + self.timeout

    def _finish(self, job: Job, error: str | None) -> Job | None:
        """The job as it is afterwards, or None if the lease was lost."""
        while True:
            try:
                return self.client.finish_job(job, error=error)
            except Unavailable:
                time.sleep(min(_POLL_SECONDS, self.timeout / 10))
            except Error as refusal:
                if refusal.code != "FAILED_PRECONDITION":
                    raise
                return None
