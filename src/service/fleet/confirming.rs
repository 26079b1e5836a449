//! Makes confirm jobs, which time the leading configs of a place again.
//!
//! A job holds only its place. Its worker asks for the configs when it starts, so that it times
//! none that has been banned or outdone while the job waited.

use itertools::Itertools;

use super::{
    Fleet,
    jobs::{add_job, check_can_open, explain},
    policy,
};
use crate::{
    model::fleet::{Job, JobKind, JobTerms, Need},
    service::Result,
    store::FleetTransaction,
};

#[derive(Default)]
pub struct ConfirmJobs {
    /// The new ones, and those that were open already.
    pub jobs: Vec<Job>,
    pub created: usize,
    /// How many places got no job because they name no device.
    pub unnamed: usize,
    /// How many got none because they lack a module or a target.
    pub incomplete: usize,
}

impl Fleet {
    /// Queues a job for each place, or finds the open one. `terms` must have a confirmation.
    ///
    /// Any worker takes a job that names no device, and its times would compete with those of
    /// another machine. So such a place gets a job only if `wants_unnamed`.
    pub async fn create_confirm_jobs(
        &self,
        mut places: Vec<Need>,
        wants_unnamed: bool,
        terms: JobTerms,
        now: f64,
    ) -> Result<ConfirmJobs> {
        let listed = places.len();
        places.retain(|need| wants_unnamed || need.device.is_some());
        let named = places.len();
        let places = self.complete(places, now).await?;
        let mut made = ConfirmJobs {
            unnamed: listed - named,
            incomplete: named - places.len(),
            ..ConfirmJobs::default()
        };
        if places.is_empty() {
            return Ok(made);
        }

        let adding = self.change(now, (places, terms), |fleet, (places, terms)| {
            Box::pin(find_or_add_jobs(fleet, places, terms))
        });
        (made.jobs, made.created) = adding.await?;
        explain(&mut self.store.fleet(now).await?, &mut made.jobs).await?;
        Ok(made)
    }

    /// The places that have the module and the target that their tuner needs.
    async fn complete(&self, mut places: Vec<Need>, now: f64) -> Result<Vec<Need>> {
        let workloads = places.iter().map(|need| &need.workload);
        let with_modules = workloads.filter(|workload| policy::needs_module(workload));
        let ids = with_modules.map(|workload| workload.id).collect_vec();
        if ids.is_empty() {
            return Ok(places);
        }
        let modules = self.store.fleet(now).await?.modules(&ids).await?;
        let lacks_module = |need: &Need| {
            policy::needs_module(&need.workload) && !modules.contains_key(&need.workload.id)
        };
        places.retain(|need| !lacks_module(need) && !policy::lacks_target(need));
        Ok(places)
    }
}

/// It also counts the new ones.
async fn find_or_add_jobs(
    fleet: &mut FleetTransaction<'_>,
    places: &[Need],
    terms: &JobTerms,
) -> Result<(Vec<Job>, usize)> {
    let needs = places.iter().unique_by(|need| need.joined_id());
    let needs = needs.collect_vec();
    let mut open_jobs = fleet.jobs_for(&needs, JobKind::Confirm).await?;
    for job in &mut open_jobs {
        job.take_if(|job| !job.state.is_open());
    }
    let created = open_jobs.iter().filter(|job| job.is_none()).count();
    check_can_open(fleet, created).await?;

    let mut jobs = Vec::with_capacity(needs.len());
    for (need, open_job) in needs.into_iter().zip(open_jobs) {
        jobs.push(match open_job {
            Some(job) => job,
            None => add_job(fleet, need.clone(), terms).await?,
        });
    }
    Ok((jobs, created))
}
