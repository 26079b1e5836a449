//! Who is registered, what each holds, and what each has sent.

use super::Fleet;
use crate::{
    model::{
        excerpt,
        fleet::{Job, Resources, Worker},
        limits::WORKERS,
    },
    service::{Error, Result},
    store::{ACTIVE_MINUTES, Activity, FleetTransaction},
};

const SILENT_KEPT_SECONDS: f64 = 7.0 * 86_400.0;

#[derive(Debug)]
pub struct WorkerStatus {
    pub name: String,
    /// `None` for one that only sends records.
    pub registered: Option<Worker>,
    pub alive: bool,
    pub job_ids: Vec<i64>,
    pub held: Resources,
    /// Its new records of the last quarter of an hour.
    pub sent: Activity,
    pub records_per_minute: f64,
}

impl Fleet {
    pub async fn register_worker(&self, worker: Worker, now: f64) -> Result<WorkerStatus> {
        self.change_fleet(
            now,
            Worker {
                heartbeat_time: now,
                ..worker
            },
            |fleet, worker| {
                Box::pin(async move {
                    if fleet
                        .forget_workers(fleet.now - SILENT_KEPT_SECONDS, &worker.name)
                        .await?
                        >= WORKERS
                    {
                        return Err(Error::Precondition(format!(
                            "{WORKERS} workers are registered, which is the limit"
                        )));
                    }
                    fleet.save_worker(worker).await?;
                    status(fleet, &worker.name).await
                })
            },
        )
        .await
    }

    pub async fn set_resource(
        &self,
        worker: String,
        name: String,
        amount: String,
        now: f64,
    ) -> Result<WorkerStatus> {
        self.change_fleet(
            now,
            (worker, name, amount),
            |fleet, (worker, name, amount)| {
                Box::pin(async move {
                    let mut worker = registered(fleet, worker).await?;
                    worker.resources.set(name, amount)?;
                    fleet.save_worker(&worker).await?;
                    status(fleet, &worker.name).await
                })
            },
        )
        .await
    }

    pub async fn worker(self: &std::sync::Arc<Self>, name: &str, now: f64) -> Result<WorkerStatus> {
        self.settle_counts(now).await;
        status(&mut self.store.fleet(now).await?, name).await
    }

    /// Up to `limit` workers whose names come after `after`, and that have every word in their name or device.
    pub async fn workers(
        self: &std::sync::Arc<Self>,
        words: &[String],
        after: &str,
        limit: usize,
        now: f64,
    ) -> Result<Vec<WorkerStatus>> {
        self.settle_counts(now).await;
        let mut fleet = self.store.fleet(now).await?;
        let names = fleet.worker_names(words, after, limit).await?;
        statuses(&mut fleet, names).await
    }
}

pub(super) async fn registered(fleet: &mut FleetTransaction<'_>, name: &str) -> Result<Worker> {
    fleet
        .workers(&[name.into()])
        .await?
        .pop()
        .ok_or_else(|| unknown(name))
}

pub(super) fn held_by<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Resources {
    Resources::total(jobs.into_iter().map(|job| &job.terms.resources))
}

fn unknown(name: &str) -> Error {
    Error::NotFound(format!("worker: none is registered as {}", excerpt(name)))
}

async fn status(fleet: &mut FleetTransaction<'_>, name: &str) -> Result<WorkerStatus> {
    let found = statuses(fleet, vec![name.into()]).await?.pop();
    found
        .filter(|status| status.registered.is_some() || status.sent.records > 0)
        .ok_or_else(|| unknown(name))
}

async fn statuses(
    fleet: &mut FleetTransaction<'_>,
    names: Vec<String>,
) -> Result<Vec<WorkerStatus>> {
    let (workers, jobs) = (
        fleet.workers(&names).await?,
        fleet.jobs_held_by(&names).await?,
    );
    let (activity, now) = (fleet.activity(&names).await?, fleet.now);
    let status = |name: String| {
        let registered = workers.iter().find(|worker| worker.name == name).cloned();
        let own: Vec<&Job> = jobs.iter().filter(|job| job.worker == name).collect();
        let sent = activity.get(&name).copied().unwrap_or_default();
        WorkerStatus {
            alive: registered
                .as_ref()
                .is_some_and(|worker| worker.is_alive(now)),
            job_ids: own.iter().map(|job| job.id).collect(),
            held: held_by(own),
            records_per_minute: sent.records as f64
                / ((now - sent.since) / 60.0).clamp(1.0, ACTIVE_MINUTES as f64),
            name,
            registered,
            sent,
        }
    };
    Ok(names.into_iter().map(status).collect())
}
