//! Leases jobs to workers.
//!
//! A job has one holder at a time, also across servers. The holder keeps it for as long as its
//! heartbeats name the lease, up to the job's time limit.

use std::{slice, time::Duration};

use tokio::time::sleep;

use super::{
    Fleet, blame,
    jobs::stored_job,
    modules::module_of,
    policy::{self, Offer},
    retries::{Untried, earliest_lease, longest_hold},
    workers::registered_worker,
};
use crate::{
    model::{
        ContextId,
        fleet::{Ending, Job, JobState, Resources, Worker},
    },
    service::{Error, Result},
    store::FleetTransaction,
};

#[derive(Debug)]
pub struct Lease {
    pub job: Job,
    /// The workload's module, if its tuner needs one.
    pub module: Option<ContextId>,
}

struct LeaseRequest {
    worker: String,
    request_id: String,
    /// The id that a new lease gets.
    lease_id: String,
}

/// What the queue has for a worker.
enum Choice {
    Job(Box<Job>),
    /// Nothing before this time, when a retry is due. It is infinite if there is none.
    NothingUntil(f64),
}

impl Choice {
    const NOTHING: Self = Self::NothingUntil(f64::INFINITY);
}

struct FinishRequest {
    job_id: i64,
    lease_id: String,
    ending: Ending,
}

impl Fleet {
    /// Renews the worker and its leases, and gives those that it has lost.
    pub async fn heartbeat(
        &self,
        worker: String,
        lease_ids: Vec<String>,
        now: f64,
    ) -> Result<Vec<String>> {
        let request = (worker, lease_ids.clone());
        let renewing = self.change(now, request, |fleet, (worker, lease_ids)| {
            Box::pin(renew(fleet, worker, lease_ids))
        });
        let renewed = renewing.await?;

        let mut lost = lease_ids;
        lost.retain(|id| !renewed.iter().any(|job| job.lease == *id));
        lost.extend(self.end_overspent(renewed, now).await?);
        Ok(lost)
    }

    /// Leases the next job that fits the worker.
    ///
    /// A `request_id` that already has a running lease gets that one again. If there is no job but
    /// a retry is nearly due, this waits for it.
    pub async fn lease_job(
        &self,
        worker: String,
        request_id: String,
        now: f64,
    ) -> Result<Option<Lease>> {
        // Idle workers ask often. They must not wait behind writes, or hold them up.
        let Some(due_time) = self.next_job_time(&worker, &request_id, now).await? else {
            return Ok(None);
        };
        if due_time > now {
            sleep(Duration::from_secs_f64(due_time - now)).await;
        }
        let request = LeaseRequest {
            worker,
            request_id,
            lease_id: random_lease_id()?,
        };
        self.change(due_time, request, |fleet, request| {
            Box::pin(lease(fleet, request))
        })
        .await
    }

    /// Ends a lease as its holder says. Ending it again, as a retry does, changes nothing.
    pub async fn finish_job(
        &self,
        job_id: i64,
        lease_id: String,
        ending: Ending,
        now: f64,
    ) -> Result<Job> {
        let request = FinishRequest {
            job_id,
            lease_id,
            ending,
        };
        self.change(now, request, |fleet, request| {
            Box::pin(finish(fleet, request))
        })
        .await
    }

    /// When a write could find a job for the worker, unless that is too far off.
    async fn next_job_time(&self, worker: &str, request_id: &str, now: f64) -> Result<Option<f64>> {
        let mut fleet = self.store.fleet(now).await?;
        if fleet.has_expired_leases().await? {
            // Only a write puts their jobs back in the queue, and any write does.
            drop(fleet);
            self.change(now, (), |_, ()| Box::pin(async { Ok(()) }))
                .await?;
            fleet = self.store.fleet(now).await?;
        }
        let worker = registered_worker(&mut fleet, worker).await?;
        let due_time = match choose_job(&mut fleet, &worker, request_id).await? {
            Choice::Job(_) => now,
            Choice::NothingUntil(time) => time,
        };
        Ok((due_time <= now + longest_hold(&worker)).then_some(due_time))
    }
}

/// Gives the jobs whose leases were renewed.
async fn renew(
    fleet: &mut FleetTransaction<'_>,
    worker: &str,
    lease_ids: &[String],
) -> Result<Vec<Job>> {
    let mut worker = registered_worker(fleet, worker).await?;
    note_heartbeat(fleet, &mut worker).await?;
    if lease_ids.is_empty() {
        return Ok(Vec::new());
    }
    let renewed = fleet.renew_leases(&worker, lease_ids).await?;
    let mut jobs = fleet.jobs_held_by(slice::from_ref(&worker.name)).await?;
    jobs.retain(|job| renewed.contains(&job.lease));
    Ok(jobs)
}

async fn lease(fleet: &mut FleetTransaction<'_>, request: &LeaseRequest) -> Result<Option<Lease>> {
    let mut worker = registered_worker(fleet, &request.worker).await?;
    let Choice::Job(job) = choose_job(fleet, &worker, &request.request_id).await? else {
        return Ok(None);
    };
    let mut job = *job;
    // The job of a repeated request is running already.
    if job.state == JobState::Queued {
        job.lease_to(&worker, &request.lease_id, &request.request_id, fleet.now);
        fleet.save_job(&job).await?;
        note_heartbeat(fleet, &mut worker).await?;
    }

    let workload = &job.need.workload;
    let module = if policy::needs_module(workload) {
        module_of(fleet, workload.id).await?
    } else {
        None
    };
    Ok(Some(Lease {
        job,
        module: module.map(|module| module.context),
    }))
}

async fn finish(fleet: &mut FleetTransaction<'_>, request: &FinishRequest) -> Result<Job> {
    let mut job = stored_job(fleet, request.job_id).await?;
    let was_running = job.state == JobState::Running;
    let was_held = job.end_lease(&request.lease_id, &request.ending, fleet.now);
    if !was_held {
        return Err(Error::Precondition(format!(
            "lease_id: this lease is lost; job {} is now {}",
            job.id,
            job.state.name()
        )));
    }
    if !was_running {
        return Ok(job);
    }
    match request.ending {
        Ending::Done => blame::save_done(fleet, &job).await?,
        Ending::Failed(_) => job = blame::save_failed(fleet, job).await?,
        Ending::Released => fleet.save_job(&job).await?,
    }
    Ok(job)
}

async fn choose_job(
    fleet: &mut FleetTransaction<'_>,
    worker: &Worker,
    request_id: &str,
) -> Result<Choice> {
    let running = fleet.jobs_held_by(slice::from_ref(&worker.name)).await?;
    let held = policy::held_by(&running);
    match policy::offer(worker, &running, request_id, fleet.now) {
        Offer::Again(job) => Ok(Choice::Job(job.clone().into())),
        Offer::Nothing => Ok(Choice::NOTHING),
        Offer::NextThatFits => next_that_fits(fleet, worker, &held).await,
        Offer::Probe => {
            // A job that it has failed before may be a bad one, and would prove nothing.
            let is_new = |job: &Job| !job.was_failed_by(worker) && policy::fits(worker, &held, job);
            match fleet.next_job(worker, is_new).await? {
                Some(job) => Ok(Choice::Job(job.into())),
                None => next_that_fits(fleet, worker, &held).await,
            }
        }
    }
}

async fn next_that_fits(
    fleet: &mut FleetTransaction<'_>,
    worker: &Worker,
    held: &Resources,
) -> Result<Choice> {
    let fits = |job: &Job| policy::fits(worker, held, job);
    // The other workers matter only to a job that has failed, so most calls do not read them.
    match fleet.next_job(worker, fits).await? {
        None => return Ok(Choice::NOTHING),
        Some(job) if job.failed_by.is_empty() => return Ok(Choice::Job(job.into())),
        Some(_) => {}
    }

    let live = fleet.live_workers().await?;
    let now = fleet.now;
    let mut soonest = f64::INFINITY;
    let is_due = |job: &Job| {
        if !fits(job) {
            return false;
        }
        let due_time = earliest_lease(worker, job, Untried::of(job, &live));
        soonest = soonest.min(due_time);
        due_time <= now
    };
    Ok(match fleet.next_job(worker, is_due).await? {
        Some(job) => Choice::Job(job.into()),
        None => Choice::NothingUntil(soonest),
    })
}

async fn note_heartbeat(fleet: &mut FleetTransaction<'_>, worker: &mut Worker) -> Result<()> {
    // Calls through different servers can arrive out of order.
    worker.heartbeat_time = worker.heartbeat_time.max(fleet.now);
    worker.is_stopped = false;
    Ok(fleet.save_worker(worker).await?)
}

fn random_lease_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Internal(format!("cannot make a lease's id: {error}")))?;
    Ok(hex::encode(bytes))
}
