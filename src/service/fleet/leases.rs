//! Leases jobs to workers.
//!
//! A job has one holder at a time, also across servers. The holder keeps it for as long as its
//! heartbeats name the lease.

use std::slice;

use super::{
    Fleet,
    jobs::stored_job,
    modules::module_of,
    policy::{self, Offer},
    workers::registered_worker,
};
use crate::{
    model::{
        ContextId,
        fleet::{Ending, Job, JobState, Worker},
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
        self.change(now, (worker, lease_ids), |fleet, (worker, lease_ids)| {
            Box::pin(renew(fleet, worker, lease_ids))
        })
        .await
    }

    /// Leases the next job that fits the worker.
    ///
    /// A `request_id` that already has a running lease gets that one again.
    pub async fn lease_job(
        &self,
        worker: String,
        request_id: String,
        now: f64,
    ) -> Result<Option<Lease>> {
        // Idle workers ask often. They must not wait behind writes, or hold them up.
        if !self.may_have_job_for(&worker, &request_id, now).await? {
            return Ok(None);
        }
        let request = LeaseRequest {
            worker,
            request_id,
            lease_id: random_lease_id()?,
        };
        self.change(now, request, |fleet, request| {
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

    /// Whether a write could find a job for the worker. This only reads.
    async fn may_have_job_for(&self, worker: &str, request_id: &str, now: f64) -> Result<bool> {
        let mut fleet = self.store.fleet(now).await?;
        let worker = registered_worker(&mut fleet, worker).await?;
        if choose_job(&mut fleet, &worker, request_id).await?.is_some() {
            return Ok(true);
        }
        // Only a write puts the job of an expired lease back in the queue.
        Ok(fleet.has_expired_leases().await?)
    }
}

/// Gives the leases that could not be renewed.
async fn renew(
    fleet: &mut FleetTransaction<'_>,
    worker: &str,
    lease_ids: &[String],
) -> Result<Vec<String>> {
    let mut worker = registered_worker(fleet, worker).await?;
    note_heartbeat(fleet, &mut worker).await?;
    let renewed = fleet.renew_leases(&worker, lease_ids).await?;
    let lost = lease_ids.iter().filter(|id| !renewed.contains(id));
    Ok(lost.cloned().collect())
}

async fn lease(fleet: &mut FleetTransaction<'_>, request: &LeaseRequest) -> Result<Option<Lease>> {
    let mut worker = registered_worker(fleet, &request.worker).await?;
    let Some(mut job) = choose_job(fleet, &worker, &request.request_id).await? else {
        return Ok(None);
    };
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
    let was_held = job.end_lease(&request.lease_id, &request.ending, fleet.now);
    if !was_held {
        return Err(Error::Precondition(format!(
            "lease_id: this lease is lost; job {} is now {}",
            job.id,
            job.state.name()
        )));
    }
    fleet.save_job(&job).await?;
    Ok(job)
}

async fn choose_job(
    fleet: &mut FleetTransaction<'_>,
    worker: &Worker,
    request_id: &str,
) -> Result<Option<Job>> {
    let running = fleet.jobs_held_by(slice::from_ref(&worker.name)).await?;
    match policy::offer(&running, request_id) {
        Offer::Again(job) => Ok(Some(job.clone())),
        Offer::Nothing => Ok(None),
        Offer::NextThatFits => {
            let held = policy::held_by(&running);
            let fits = |job: &Job| policy::fits(worker, &held, job);
            Ok(fleet.next_job(worker, fits).await?)
        }
    }
}

async fn note_heartbeat(fleet: &mut FleetTransaction<'_>, worker: &mut Worker) -> Result<()> {
    // Calls through different servers can arrive out of order.
    worker.heartbeat_time = worker.heartbeat_time.max(fleet.now);
    Ok(fleet.save_worker(worker).await?)
}

fn random_lease_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Internal(format!("cannot make a lease's id: {error}")))?;
    Ok(hex::encode(bytes))
}
