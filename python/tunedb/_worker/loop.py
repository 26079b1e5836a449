"""Leases one job at a time, so that nothing disturbs its timings, and keeps its lease alive."""

from __future__ import annotations

import contextlib
import logging
import math
import time
import uuid
from dataclasses import dataclass
from typing import Callable

from .._client import Client
from .._client.fleet_workers import own_worker
from .._errors import Error, NotFound, Unavailable
from .._fleet_values import Job
from .attempt import Attempt

_POLL_SECONDS = 2.0
_HEARTBEATS_PER_TIMEOUT = 4
# A worker that exits waits this long for each of its last calls.
_LEAVING_SECONDS = 3.0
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
    time_limit: float = math.inf
    """The seconds that an attempt may take, unless its job allows fewer."""

    @property
    def _heartbeat_seconds(self) -> float:
        return self.timeout / _HEARTBEATS_PER_TIMEOUT

    def run(self, until_idle: bool) -> None:
        # The id changes only after an answer, so a lease whose reply was lost is given again.
        request_id = uuid.uuid4().hex
        server_is_away = False
        # Both of these cost the server more than a poll does, so they are spaced by the timeout.
        heartbeat_due = misses_due = -math.inf
        while True:
            try:
                if time.monotonic() >= heartbeat_due:
                    self._announce()
                    heartbeat_due = time.monotonic() + self._heartbeat_seconds
                expiry = time.monotonic() + self.timeout
                job = self.client.lease_job(request_id=request_id)
                request_id = uuid.uuid4().hex
                server_is_away = False
                if job:
                    self._work(job, expiry)
                    misses_due = -math.inf
                    continue
                if time.monotonic() >= misses_due:
                    if self._create_job_from_misses():
                        continue
                    misses_due = time.monotonic() + self._heartbeat_seconds
                if until_idle:
                    return
            except NotFound:
                # This worker has been removed. Its next heartbeat registers it again.
                heartbeat_due = -math.inf
            except Unavailable as error:
                if not server_is_away:
                    _log.warning("%s; waiting for it", error)
                server_is_away = True
            time.sleep(min(_POLL_SECONDS, self.timeout / 3))

    def leave(self) -> None:
        """Tells the server that this worker exits. It does no harm if that fails."""
        client = self.client.replace(timeout=_LEAVING_SECONDS)
        with contextlib.suppress(Error):
            client.stop_worker()
        # A tuning process that was killed may have left records in the spool.
        self._send_leftovers(client)

    def _announce(self) -> None:
        """Sends a heartbeat, or registers anew if the server has forgotten this worker."""
        try:
            self.client.heartbeat()
        except NotFound:
            self.register()

    def _create_job_from_misses(self) -> bool:
        """Whether it queued a job."""
        # A worker that is set aside stays idle, and would make a job of every miss.
        if not self.trials_for_misses or own_worker(self.client).state == "set_aside":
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
        if job.kind == "confirm":
            _log.info("job %d: confirming %s in %d rounds", job.id, job.workload_name, job.rounds)
        else:
            _log.info("job %d: tuning %s for %d trials", job.id, job.workload_name, job.trials)
        time_limit = min(self.time_limit, job.time_limit or math.inf)
        deadline = time.monotonic() + time_limit
        try:
            with Attempt(self.functions[job.tuner], job, self.client) as attempt:
                lease_kept = self._keep_lease(job, attempt, expiry, deadline)
                if attempt.ends_within(0):
                    error = attempt.error()
                else:
                    error = f"it passed its time limit of {time_limit:g} s"
        except KeyboardInterrupt:
            with contextlib.suppress(Error):
                self.client.finish_job(job, release=True)
                _log.info("job %d: given back", job.id)
            raise
        finished = self._finish(job, error) if lease_kept else None
        self._send_leftovers(self.client)
        if finished is None:
            self._log_lost_lease(job)
        elif error is None:
            _log.info("job %d: done", job.id)
        else:
            _log.warning("job %d: failed, and is %s\n%s", job.id, finished.state, error.rstrip())
        if error is not None:
            self._log_if_set_aside()

    def _send_leftovers(self, client: Client) -> None:
        try:
            client.flush()
        except Error as error:
            _log.warning("%s", error)

    def _log_lost_lease(self, job: Job) -> None:
        outcome = ""
        with contextlib.suppress(Error):
            stored = self.client.job(job.id)
            has_failed = stored.failures > job.failures
            outcome = f", and the job is {stored.state}"
            outcome += f": {stored.error}" if has_failed else ""
        _log.warning("job %d: the lease is lost%s", job.id, outcome)

    def _log_if_set_aside(self) -> None:
        with contextlib.suppress(Error):
            if reason := own_worker(self.client).reason:
                _log.warning("this worker is set aside, because %s", reason)

    def _keep_lease(self, job: Job, attempt: Attempt, expiry: float, deadline: float) -> bool:
        """Waits for the attempt to end, or for the deadline.

        It gives False once the server may have given the job to another worker.
        """
        while True:
            # Heartbeats come more often as the lease nears its end.
            now = time.monotonic()
            interval = min(self._heartbeat_seconds, (expiry - now) / 2, deadline - now)
            if attempt.ends_within(interval):
                return True
            sent_at = time.monotonic()
            if sent_at >= deadline:
                return True
            time_left = expiry - sent_at
            if time_left < self.timeout / 100:
                return False
            timeout = min(self.client.timeout, time_left, deadline - sent_at)
            try:
                if self.client.replace(timeout=timeout).heartbeat([job]):
                    return False
            except Unavailable:
                continue
            except NotFound:
                # This worker has been removed.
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
