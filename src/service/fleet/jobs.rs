//! Makes, lists, cancels and retries jobs.
//!
//! A need has at most one open job of each kind, which is one that is queued or running.

use std::{slice, sync::Arc};

use itertools::Itertools;

use super::{
    Fleet,
    misses::MissPages,
    modules::module_of,
    needs::{need_of, only_target},
    plan::JobPlan,
    policy,
    waits::wait_of,
};
use crate::{
    model::{
        Invalid, Search, Workload,
        fleet::{Job, JobState, JobTerms, Need},
        limits::{KEPT_JOBS, OPEN_JOBS},
    },
    service::{BestQuery, Error, Result, WorkloadRef, naming},
    store::{FleetTransaction, MissFilter},
};

impl Fleet {
    /// Queues a job for what `query` asks, or finds the open one. It also says if the job is new.
    pub async fn create_job(
        &self,
        query: &BestQuery,
        terms: JobTerms,
        now: f64,
    ) -> Result<(Job, bool)> {
        let workload = self.known_workload(&query.workload, now).await?;
        let mut need = need_of(query, workload)?;
        if need.workload.tuner.is_empty() {
            let cause = "is required, since no record of this workload says";
            return Err(Invalid::new("workload.tuner", cause).into());
        }
        if policy::lacks_target(&need) {
            self.counter.flush_before_read(now).await;
            let mut fleet = self.store.fleet(now).await?;
            need.target = only_target(&need.workload, fleet.targets_of(need.workload.id).await?)?;
            need.device = need.target.device_for(need.device.as_ref()).cloned();
        }
        let adding = self.change(now, (need, terms), |fleet, (need, terms)| {
            Box::pin(find_or_add_job(fleet, need, terms))
        });
        let (job, is_new) = adding.await?;
        Ok((self.explained(job, now).await?, is_new))
    }

    /// Queues jobs for up to `limit` of the most frequent misses that want one.
    ///
    /// It also counts the misses that were passed over because no worker could be told what to
    /// tune.
    pub async fn create_jobs_from_misses(
        &self,
        filter: MissFilter,
        limit: usize,
        terms: JobTerms,
        now: f64,
    ) -> Result<(Vec<Job>, u64)> {
        self.counter.flush_before_read(now).await;
        let mut plan = JobPlan::new(limit, &terms);
        let mut pages = MissPages::new(&self.store, filter, now);
        while !plan.is_full()
            && let Some(counts) = pages.next().await?
        {
            for miss in self.still_missing(counts, now).await? {
                plan.consider(miss);
            }
        }
        if plan.needs.is_empty() {
            return Ok((Vec::new(), plan.incomplete));
        }

        let added = self.change(now, (plan.needs, terms), |fleet, (needs, terms)| {
            Box::pin(add_missing_jobs(fleet, needs, terms))
        });
        let mut jobs = added.await?;
        explain(&mut self.store.fleet(now).await?, &mut jobs).await?;
        Ok((jobs, plan.incomplete))
    }

    pub async fn job(&self, id: i64, now: f64) -> Result<Job> {
        let job = stored_job(&mut self.store.fleet(now).await?, id).await?;
        self.explained(job, now).await
    }

    /// Up to `limit` jobs with ids below `before`, the newest first. No `states` means all.
    pub async fn jobs(
        &self,
        search: &Search,
        states: &[JobState],
        before: i64,
        limit: usize,
        now: f64,
    ) -> Result<Vec<Job>> {
        // This also drops repeats, so a caller cannot make the statement long.
        let is_wanted = |state: &JobState| states.is_empty() || states.contains(state);
        let states: Vec<JobState> = JobState::ALL.into_iter().filter(is_wanted).collect();
        let mut fleet = self.store.fleet(now).await?;
        let mut jobs = fleet.jobs(search, &states, before, limit).await?;
        explain(&mut fleet, &mut jobs).await?;
        Ok(jobs)
    }

    /// Cancels a job that is not done. If it is running, its worker loses the lease.
    pub async fn cancel_job(&self, id: i64, now: f64) -> Result<Job> {
        let cancelling = self.change(now, id, |fleet, id| Box::pin(cancel(fleet, *id)));
        self.explained(cancelling.await?, now).await
    }

    /// Queues a parked or cancelled job again. An open job stays as it is.
    pub async fn retry_job(&self, id: i64, now: f64) -> Result<Job> {
        let retrying = self.change(now, id, |fleet, id| Box::pin(retry(fleet, *id)));
        self.explained(retrying.await?, now).await
    }

    async fn explained(&self, mut job: Job, now: f64) -> Result<Job> {
        let mut fleet = self.store.fleet(now).await?;
        explain(&mut fleet, slice::from_mut(&mut job)).await?;
        Ok(job)
    }

    /// The one workload that `reference` names among the stored ones, or else the missed ones.
    pub async fn known_workload(
        &self,
        reference: &WorkloadRef,
        now: f64,
    ) -> Result<Option<Arc<Workload>>> {
        match naming::named_workload(&self.store, reference).await {
            Ok(stored) => Ok(Some(Arc::new(stored))),
            Err(Error::NotFound(_)) => self.missed_workload(reference, now).await,
            Err(error) => Err(error),
        }
    }
}

pub(super) async fn stored_job(fleet: &mut FleetTransaction<'_>, id: i64) -> Result<Job> {
    let job = fleet.job(id).await?;
    job.ok_or_else(|| Error::NotFound(format!("id: there is no job {id}")))
}

/// Says how far each job has come, and of each queued one why no worker takes it.
pub(super) async fn explain(fleet: &mut FleetTransaction<'_>, jobs: &mut [Job]) -> Result<()> {
    fleet.read_progress(jobs).await?;
    let is_queued = |job: &Job| job.state == JobState::Queued;
    if !jobs.iter().any(is_queued) {
        return Ok(());
    }
    let live = fleet.live_sample(jobs).await?;
    for job in jobs.iter_mut().filter(|job| is_queued(job)) {
        job.wait = wait_of(job, &live, fleet.now);
    }
    Ok(())
}

/// It also says if the job is new.
async fn find_or_add_job(
    fleet: &mut FleetTransaction<'_>,
    need: &Need,
    terms: &JobTerms,
) -> Result<(Job, bool)> {
    if let Some(open) = fleet.open_job(need, terms.kind()).await? {
        return Ok((open, false));
    }
    let mut need = need.clone();
    if policy::needs_module(&need.workload) {
        let module = module_of(fleet, need.workload.id).await?;
        let module = module.ok_or_else(|| no_module(&need.workload.tuner))?;
        Arc::make_mut(&mut need.workload).name = module.name;
    }
    check_can_open(fleet, 1).await?;
    let job = add_job(fleet, need, terms).await?;
    Ok((job, true))
}

pub(super) async fn add_missing_jobs(
    fleet: &mut FleetTransaction<'_>,
    needs: &[Need],
    terms: &JobTerms,
) -> Result<Vec<Job>> {
    let mut missing = Vec::new();
    for need in needs.iter().unique_by(|need| need.joined_id()) {
        if fleet.open_job(need, terms.kind()).await?.is_none() {
            missing.push(need);
        }
    }
    check_can_open(fleet, missing.len()).await?;
    let mut jobs = Vec::new();
    for need in missing {
        jobs.push(add_job(fleet, need.clone(), terms).await?);
    }
    Ok(jobs)
}

async fn cancel(fleet: &mut FleetTransaction<'_>, id: i64) -> Result<Job> {
    let mut job = unfinished_job(fleet, id).await?;
    if job.state != JobState::Cancelled {
        job.cancel(fleet.now);
        fleet.save_job(&job).await?;
    }
    Ok(job)
}

async fn retry(fleet: &mut FleetTransaction<'_>, id: i64) -> Result<Job> {
    let mut job = unfinished_job(fleet, id).await?;
    if job.state.is_open() {
        return Ok(job);
    }
    if let Some(other) = fleet.open_job(&job.need, job.terms.kind()).await? {
        return Err(Error::Precondition(format!(
            "id: job {} {}s the same, and is {}",
            other.id,
            other.terms.kind().name(),
            other.state.name()
        )));
    }
    check_can_open(fleet, 1).await?;
    job.retry(fleet.now);
    fleet.save_job(&job).await?;
    Ok(job)
}

async fn unfinished_job(fleet: &mut FleetTransaction<'_>, id: i64) -> Result<Job> {
    let job = stored_job(fleet, id).await?;
    if job.state == JobState::Done {
        return Err(Error::Precondition(format!("id: job {id} is done")));
    }
    Ok(job)
}

/// Refuses if `more` open jobs would be too many.
pub(super) async fn check_can_open(fleet: &mut FleetTransaction<'_>, more: usize) -> Result<()> {
    if fleet.open_jobs().await? + more > OPEN_JOBS {
        return Err(Error::Precondition(format!(
            "at most {OPEN_JOBS} jobs may be queued or running; cancel some"
        )));
    }
    Ok(())
}

pub(super) async fn add_job(
    fleet: &mut FleetTransaction<'_>,
    need: Need,
    terms: &JobTerms,
) -> Result<Job> {
    let id = fleet.next_job_id(KEPT_JOBS).await?;
    let job = Job::new(id, need, terms.clone(), fleet.now);
    fleet.add_job(&job, policy::demand(&job)).await?;
    Ok(job)
}

pub(super) fn no_module(tuner: &str) -> Error {
    Error::Precondition(format!(
        "workload: the server lacks its module; look it up once from {tuner} with write access"
    ))
}
