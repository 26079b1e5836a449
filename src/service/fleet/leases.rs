//! Leases: one holder at a time, for as long as its heartbeats name the lease.

use super::Fleet;
use super::{
    jobs::stored_job,
    workers::{held_by, registered},
};
use crate::{
    model::{
        ContextId,
        fleet::{Ending, Job, JobState, Worker},
        limits::WORKER_LEASES,
    },
    service::{Error, Result},
    store::FleetTransaction,
};

#[derive(Debug)]
pub struct Lease {
    pub job: Job,
    pub module: Option<ContextId>,
}

impl Fleet {
    /// Renews the worker and its `leases`, and returns those that it has lost.
    pub async fn heartbeat(
        &self,
        worker: String,
        leases: Vec<String>,
        now: f64,
    ) -> Result<Vec<String>> {
        self.change_fleet(now, (worker, leases), |fleet, (name, leases)| {
            Box::pin(async move {
                let worker = registered(fleet, name).await?;
                let worker = heard_from(fleet, worker).await?;
                let kept = fleet.renew_leases(&worker, leases).await?;
                Ok(leases
                    .iter()
                    .filter(|lease| !kept.contains(lease))
                    .cloned()
                    .collect())
            })
        })
        .await
    }

    /// Leases the next job that fits the worker. A `request` that already has a running lease gets that one.
    pub async fn lease_job(
        &self,
        worker: String,
        request: String,
        now: f64,
    ) -> Result<Option<Lease>> {
        // Idle workers ask often, and must not queue behind writes or hold them up.
        let mut fleet = self.store.fleet(now).await?;
        if choose(&mut fleet, &worker, &request).await?.is_none()
            && !fleet.has_expired_leases().await?
        {
            return Ok(None);
        }
        drop(fleet);
        let mut lease = [0; 16];
        getrandom::fill(&mut lease)
            .map_err(|error| Error::Internal(format!("cannot make a lease's id: {error}")))?;
        self.change_fleet(
            now,
            (worker, request, hex::encode(lease)),
            |fleet, (worker, request, lease)| {
                Box::pin(async move {
                    let Some((worker, mut job)) = choose(fleet, worker, request).await? else {
                        return Ok(None);
                    };
                    if job.state == JobState::Queued {
                        job.lease_to(&worker, lease, request, fleet.now);
                        fleet.save_job(&job).await?;
                        heard_from(fleet, worker).await?;
                    }
                    let workload = job.need.workload.id;
                    let mut modules = fleet
                        .modules(
                            crate::tuners::named(&job.need.workload.tuner)
                                .needs()
                                .module
                                .then_some(workload)
                                .as_slice(),
                        )
                        .await?;
                    Ok(Some(Lease {
                        job,
                        module: modules.remove(&workload).map(|module| module.context),
                    }))
                })
            },
        )
        .await
    }

    pub async fn finish_job(
        &self,
        id: i64,
        lease: String,
        ending: Ending,
        now: f64,
    ) -> Result<Job> {
        self.change_fleet(now, (id, lease, ending), |fleet, (id, lease, ending)| {
            Box::pin(async move {
                let mut job = stored_job(fleet, *id).await?;
                if !job.end_lease(lease, ending, fleet.now) {
                    let state = job.state.name();
                    return Err(Error::Precondition(format!(
                        "lease_id: this lease is lost; job {id} is now {state}"
                    )));
                }
                fleet.save_job(&job).await?;
                Ok(job)
            })
        })
        .await
    }
}

/// The job that a request gets: the running one that it got before, or else the next queued one that fits.
async fn choose(
    fleet: &mut FleetTransaction<'_>,
    name: &str,
    request: &str,
) -> Result<Option<(Worker, Job)>> {
    let worker = registered(fleet, name).await?;
    let running = fleet.jobs_held_by(&[name.into()]).await?;
    let job = match running
        .iter()
        .find(|job| !request.is_empty() && job.lease_request == request)
    {
        Some(job) => Some(job.clone()),
        None if running.len() >= WORKER_LEASES => None,
        None => {
            let held = held_by(&running);
            let fits = |job: &Job| {
                worker.can_tune(&job.need, required_toolchain(&job.need))
                    && worker.resources.has_room(&held, &job.terms.resources)
            };
            fleet.next_job(&worker, fits).await?
        }
    };
    Ok(job.map(|job| (worker, job)))
}

async fn heard_from(fleet: &mut FleetTransaction<'_>, mut worker: Worker) -> Result<Worker> {
    // Calls through different servers can arrive out of order.
    worker.heartbeat_time = worker.heartbeat_time.max(fleet.now);
    fleet.save_worker(&worker).await?;
    Ok(worker)
}

/// The toolchain that a worker must have, if any: the one asked for, or else the workload's own.
fn required_toolchain(need: &crate::model::fleet::Need) -> Option<&str> {
    if !need.toolchain.is_empty() {
        return Some(&need.toolchain);
    }
    crate::tuners::named(&need.workload.tuner).required_toolchain(&need.workload)
}
