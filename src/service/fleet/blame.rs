//! Saves the end of a lease, and judges from it whether the worker or the job is at fault.
//!
//! - The first failure of a job is a strike against its worker.
//! - If another worker fails the job too, the job is taken to be bad, and the strike is withdrawn.
//! - If another worker finishes it after all, it is a strike against all that still fail.
//! - The jobs that get a worker set aside have their attempts back, as has any that it fails later.

use std::{collections::HashSet, slice};

use itertools::Itertools;

use super::retries::Untried;
use crate::{
    model::{
        fleet::{Job, JobState, Standing, Worker},
        limits::OPEN_JOBS,
    },
    store::{FleetTransaction, Result},
};

/// Saves the jobs whose lease has expired, each as a failure.
pub async fn end_expired_leases(fleet: &mut FleetTransaction<'_>) -> Result<()> {
    let mut expired = fleet.expired_jobs().await?;
    if expired.is_empty() {
        return Ok(());
    }
    // All are saved first, because judging one may change another.
    for job in &expired {
        fleet.save_job(job).await?;
    }
    // One outage ends all of a worker's leases, and says no more about it than one does.
    let mut judged = HashSet::new();
    expired.retain(|job| judged.insert(job.worker.clone()));

    let live = fleet.live_sample(&expired).await?;
    for job in expired {
        judge_failure(fleet, job.id, &live).await?;
    }
    Ok(())
}

/// Saves a job whose holder has just failed it, and gives it as it is afterwards.
pub async fn save_failed(fleet: &mut FleetTransaction<'_>, job: Job) -> Result<Job> {
    fleet.save_job(&job).await?;
    let live = fleet.live_sample(slice::from_ref(&job)).await?;
    judge_failure(fleet, job.id, &live).await?;
    Ok(fleet.job(job.id).await?.unwrap_or(job))
}

/// Saves a job whose holder has just finished it.
pub async fn save_done(fleet: &mut FleetTransaction<'_>, job: &Job) -> Result<()> {
    fleet.save_job(job).await?;
    if let Some(mut holder) = holder_of(fleet, job).await? {
        holder.standing = Standing::default();
        fleet.save_worker(&holder).await?;
    }
    for mut other in others_that_failed(fleet, job).await? {
        if other.standing.is_failing() {
            let is_alone = false;
            strike(fleet, &mut other, job.id, is_alone).await?;
            fleet.save_worker(&other).await?;
        }
    }
    Ok(())
}

async fn judge_failure(fleet: &mut FleetTransaction<'_>, id: i64, live: &[Worker]) -> Result<()> {
    let Some(mut job) = fleet.job(id).await? else {
        return Ok(());
    };
    let Some(mut holder) = holder_of(fleet, &job).await? else {
        return Ok(());
    };
    if holder.standing.is_set_aside() {
        job.refund(1, fleet.now);
        fleet.save_job(&job).await?;
    } else {
        for mut other in others_that_failed(fleet, &job).await? {
            other.standing.withdraw_strike(job.id);
            fleet.save_worker(&other).await?;
        }
    }

    let is_alone = Untried::of(&job, live) == Untried::Nobody;
    let is_first_failure = job.failed_by.len() == 1;
    let standing = &mut holder.standing;
    standing.note_failure(&job.error, is_alone && is_first_failure, fleet.now);
    if is_first_failure {
        strike(fleet, &mut holder, job.id, is_alone).await?;
    }
    fleet.save_worker(&holder).await
}

/// The caller saves the worker.
async fn strike(
    fleet: &mut FleetTransaction<'_>,
    worker: &mut Worker,
    job_id: i64,
    is_alone: bool,
) -> Result<()> {
    let has_set_aside = worker.standing.strike(job_id, is_alone, fleet.now);
    if has_set_aside {
        for id in &worker.standing.strikes {
            refund(fleet, *id, &worker.name).await?;
        }
    }
    Ok(())
}

/// Gives a job back the attempts that a worker has used.
async fn refund(fleet: &mut FleetTransaction<'_>, id: i64, worker: &str) -> Result<()> {
    let Some(mut job) = fleet.job(id).await? else {
        return Ok(());
    };
    let is_refundable = match job.state {
        JobState::Queued | JobState::Running => true,
        JobState::Parked => can_open(fleet, &job).await?,
        JobState::Done | JobState::Cancelled => false,
    };
    let used = job.failed_by.iter().filter(|name| *name == worker).count();
    if is_refundable && used > 0 {
        job.refund(used as u32, fleet.now);
        fleet.save_job(&job).await?;
    }
    Ok(())
}

/// Whether a parked job may be queued again. Another may have taken its place.
async fn can_open(fleet: &mut FleetTransaction<'_>, job: &Job) -> Result<bool> {
    let has_room = fleet.open_jobs().await? < OPEN_JOBS;
    Ok(has_room && fleet.open_job(&job.need, job.terms.kind()).await?.is_none())
}

/// `None` if it has been removed.
async fn holder_of(fleet: &mut FleetTransaction<'_>, job: &Job) -> Result<Option<Worker>> {
    Ok(fleet.workers(slice::from_ref(&job.worker)).await?.pop())
}

async fn others_that_failed(fleet: &mut FleetTransaction<'_>, job: &Job) -> Result<Vec<Worker>> {
    let others = job.failed_by.iter().filter(|name| **name != job.worker);
    let names = others.unique().cloned().collect_vec();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    fleet.workers(&names).await
}
