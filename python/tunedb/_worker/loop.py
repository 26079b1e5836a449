"""Leases one job at a time, so that nothing disturbs its timings, and keeps the lease while it is tuned."""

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
    client: Client
    """Strict, so that an outage raises."""
    functions: dict[str, str]
    """The tuning function of each tuner, as `module:name`."""
    register: Callable[[], object]
    find_work: Callable[[], bool]
    """Makes a job if it can, when none is queued."""
    timeout: float

    def run(self, until_idle: bool) -> None:
        request, away = uuid.uuid4().hex, False
        while True:
            try:
                asked = self._announce()
                job = self.client.lease_job(request_id=request)
                request, away = uuid.uuid4().hex, False
                if job:
                    self._work(job, asked + self.timeout)
                if job or self.find_work():
                    continue
                if until_idle:
                    return
            except Unavailable as error:
                if not away:
                    _log.warning("%s; waiting for it", error)
                away = True
            time.sleep(min(_POLL_SECONDS, self.timeout / 3))

    def _announce(self) -> float:
        """Sends a heartbeat, registering anew if the server has forgotten this worker, and gives the time."""
        try:
            self.client.heartbeat()
        except NotFound:
            self.register()
        return time.monotonic()

    def _work(self, job: Job, expiry: float) -> None:
        _log.info("job %d: tuning %s for %d trials", job.id, job.workload_name, job.trials)
        try:
            with Attempt(self.functions[job.tuner], job, self.client) as attempt:
                kept = self._keep_lease(job, attempt, expiry)
                error = attempt.error() if kept else None
        except KeyboardInterrupt:
            with contextlib.suppress(Error):
                self.client.finish_job(job, release=True)
                _log.info("job %d: given back", job.id)
            raise
        state = self._finish(job, error) if kept else None
        if state is None:
            _log.warning("job %d: the lease is lost", job.id)
        elif error is None:
            _log.info("job %d: done", job.id)
        else:
            _log.warning("job %d: failed, and is %s\n%s", job.id, state, error.rstrip())

    def _keep_lease(self, job: Job, attempt: Attempt, expiry: float) -> bool:
        """Waits for the attempt to end. False as soon as the server may have given the job to another."""
        while not attempt.ends_within(min(self.timeout / 4, (expiry - time.monotonic()) / 2)):
            sent = time.monotonic()
            if expiry - sent < self.timeout / 100:
                return False
            with contextlib.suppress(Unavailable):
                if self.client.replace(timeout=min(self.client.timeout, expiry - sent)).heartbeat([job]):
                    return False
                expiry = sent + self.timeout
        return True

    def _finish(self, job: Job, error: str | None) -> str | None:
        """The job's state afterwards, or None if the lease was lost."""
        while True:
            try:
                return self.client.finish_job(job, error=error).state
            except Unavailable:
                time.sleep(min(_POLL_SECONDS, self.timeout / 10))
            except Error as refusal:
                if refusal.code != "FAILED_PRECONDITION":
                    raise
                return None
