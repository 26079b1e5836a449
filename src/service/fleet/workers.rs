//! Registers and removes workers, and says what each holds and what each has sent.

use std::{collections::HashMap, slice};

use super::{Fleet, locked, policy};
use crate::{
    model::{
        excerpt,
        fleet::{Job, Resources, Standing, Worker, WorkerState},
        limits::WORKERS,
    },
    service::{Error, Result},
    store::{Activity, FleetTransaction},
};

/// A worker that has been silent for this long is forgotten when another registers.
const SILENT_KEPT_SECONDS: f64 = 7.0 * 86_400.0;
/// Finding those workers reads them all, so a process does it no more often than this.
const FORGET_EVERY_SECONDS: f64 = 60.0;

#[derive(Debug)]
pub struct WorkerStatus {
    pub name: String,
    /// `None` for one that only sends records.
    pub registered: Option<Worker>,
    /// `None` likewise.
    pub state: Option<WorkerState>,
    pub job_ids: Vec<i64>,
    pub held: Resources,
    /// Its new records of the last quarter of an hour.
    pub sent: Activity,
    pub records_per_minute: f64,
}

struct ResourceUpdate {
    worker: String,
    resource: String,
    amount: String,
}

impl Fleet {
    /// Registers a worker, in place of any earlier one of its name. It counts as a heartbeat.
    ///
    /// The name keeps its standing.
    pub async fn register_worker(&self, mut worker: Worker, now: f64) -> Result<WorkerStatus> {
        worker.heartbeat_time = now;
        let request = (worker, self.takes_turn_to_forget(now));
        self.change(now, request, |fleet, (worker, forgets)| {
            Box::pin(register(fleet, worker, *forgets))
        })
        .await
    }

    fn takes_turn_to_forget(&self, now: f64) -> bool {
        let mut forgot_at = locked(&self.forgot_workers_at);
        let is_due = (now - *forgot_at).abs() >= FORGET_EVERY_SECONDS;
        if is_due {
            *forgot_at = now;
        }
        is_due
    }

    /// Sets how much a registered worker has of one resource.
    pub async fn set_resource(
        &self,
        worker: String,
        resource: String,
        amount: String,
        now: f64,
    ) -> Result<WorkerStatus> {
        let update = ResourceUpdate {
            worker,
            resource,
            amount,
        };
        self.change(now, update, |fleet, update| {
            Box::pin(update_resource(fleet, update))
        })
        .await
    }

    /// Notes that a worker exits, and queues its jobs again.
    pub async fn stop_worker(&self, name: String, now: f64) -> Result<WorkerStatus> {
        self.change(now, name, |fleet, name| Box::pin(stop(fleet, name)))
            .await
    }

    /// Forgets a worker's failures, so that it is not set aside.
    pub async fn resume_worker(&self, name: String, now: f64) -> Result<WorkerStatus> {
        self.change(now, name, |fleet, name| Box::pin(resume(fleet, name)))
            .await
    }

    /// Forgets a worker and queues its jobs again. It gives the worker as it was.
    pub async fn remove_worker(&self, name: String, now: f64) -> Result<WorkerStatus> {
        // Counts that were stored afterwards would list it again.
        self.counter.flush_before_read(now).await;
        self.change(now, name, |fleet, name| Box::pin(remove(fleet, name)))
            .await
    }

    /// A worker that is registered, or that has sent records lately.
    pub async fn worker(&self, name: &str, now: f64) -> Result<WorkerStatus> {
        self.counter.flush_before_read(now).await;
        let mut fleet = self.store.fleet(now).await?;
        status(&mut fleet, name).await
    }

    /// Up to `limit` workers whose names come after `after`.
    ///
    /// Each has all of `words` in its name or its device.
    pub async fn workers(
        &self,
        words: &[String],
        after: &str,
        limit: usize,
        now: f64,
    ) -> Result<Vec<WorkerStatus>> {
        self.counter.flush_before_read(now).await;
        let mut fleet = self.store.fleet(now).await?;
        let names = fleet.worker_names(words, after, limit).await?;
        statuses(&mut fleet, names).await
    }
}

pub(super) async fn registered_worker(
    fleet: &mut FleetTransaction<'_>,
    name: &str,
) -> Result<Worker> {
    let found = fleet.workers(&[name.into()]).await?.pop();
    found.ok_or_else(|| unknown_worker(name))
}

/// Those of `names` that are registered, by name.
pub(super) async fn registered_workers(
    fleet: &mut FleetTransaction<'_>,
    names: Vec<String>,
) -> Result<HashMap<String, Worker>> {
    let workers = fleet.workers(&names).await?.into_iter();
    Ok(workers
        .map(|worker| (worker.name.clone(), worker))
        .collect())
}

async fn register(
    fleet: &mut FleetTransaction<'_>,
    worker: &Worker,
    forgets_silent: bool,
) -> Result<WorkerStatus> {
    let oldest_kept = fleet.now - SILENT_KEPT_SECONDS;
    if forgets_silent {
        fleet.forget_workers(oldest_kept).await?;
    }
    let mut worker = worker.clone();
    if let Some(earlier) = fleet.workers(slice::from_ref(&worker.name)).await?.pop() {
        worker.standing = earlier.standing;
        worker.standing.note_restart(fleet.now);
    } else if fleet.count_workers().await? >= WORKERS {
        return Err(Error::Precondition(format!(
            "{WORKERS} workers are registered, which is the limit"
        )));
    }
    fleet.save_worker(&worker).await?;
    status(fleet, &worker.name).await
}

async fn stop(fleet: &mut FleetTransaction<'_>, name: &str) -> Result<WorkerStatus> {
    let mut worker = registered_worker(fleet, name).await?;
    take_jobs_back(fleet, name).await?;
    worker.is_stopped = true;
    fleet.save_worker(&worker).await?;
    status(fleet, name).await
}

async fn resume(fleet: &mut FleetTransaction<'_>, name: &str) -> Result<WorkerStatus> {
    let mut worker = registered_worker(fleet, name).await?;
    worker.standing = Standing::default();
    fleet.save_worker(&worker).await?;
    status(fleet, name).await
}

async fn remove(fleet: &mut FleetTransaction<'_>, name: &str) -> Result<WorkerStatus> {
    let before = status(fleet, name).await?;
    take_jobs_back(fleet, name).await?;
    fleet.remove_worker(name).await?;
    Ok(before)
}

async fn take_jobs_back(fleet: &mut FleetTransaction<'_>, name: &str) -> Result<()> {
    for mut job in fleet.jobs_held_by(&[name.into()]).await? {
        job.take_back(fleet.now);
        fleet.save_job(&job).await?;
    }
    Ok(())
}

async fn update_resource(
    fleet: &mut FleetTransaction<'_>,
    update: &ResourceUpdate,
) -> Result<WorkerStatus> {
    let mut worker = registered_worker(fleet, &update.worker).await?;
    worker.resources.set(&update.resource, &update.amount)?;
    fleet.save_worker(&worker).await?;
    status(fleet, &worker.name).await
}

async fn status(fleet: &mut FleetTransaction<'_>, name: &str) -> Result<WorkerStatus> {
    match statuses(fleet, vec![name.into()]).await?.pop() {
        Some(status) if status.registered.is_some() || status.sent.records > 0 => Ok(status),
        _ => Err(unknown_worker(name)),
    }
}

/// A status for each name, whether or not anything is known of it.
async fn statuses(
    fleet: &mut FleetTransaction<'_>,
    names: Vec<String>,
) -> Result<Vec<WorkerStatus>> {
    let workers = fleet.workers(&names).await?;
    let jobs = fleet.jobs_held_by(&names).await?;
    let activity = fleet.activity(&names).await?;
    let now = fleet.now;

    let status = |name: String| {
        let registered = workers.iter().find(|worker| worker.name == name);
        let own_jobs: Vec<&Job> = jobs.iter().filter(|job| job.worker == name).collect();
        let sent = activity.get(&name).copied().unwrap_or_default();
        WorkerStatus {
            name,
            registered: registered.cloned(),
            state: registered.map(|worker| worker.state(now)),
            job_ids: own_jobs.iter().map(|job| job.id).collect(),
            held: policy::held_by(own_jobs),
            sent,
            records_per_minute: policy::records_per_minute(&sent, now),
        }
    };
    Ok(names.into_iter().map(status).collect())
}

pub(super) fn unknown_worker(name: &str) -> Error {
    Error::NotFound(format!("worker: none is registered as {}", excerpt(name)))
}
