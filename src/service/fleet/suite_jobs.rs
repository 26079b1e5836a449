//! Makes jobs for many needs at once, such as the untuned workloads of a suite.
//!
//! A need that no worker could tune is passed over with a reason, so that it does not hold up the
//! others.

use super::{
    Fleet,
    jobs::{add_missing_jobs, explain, no_module},
    modules::module_of,
    needs::only_target,
    policy::{self, Shortfall},
};
use crate::{
    model::fleet::{Job, JobTerms, Need},
    service::{Answer, Result},
};

/// Whether a job can be made for a need.
pub enum Readiness {
    /// The need, with what a job lacks filled in.
    Ready(Need),
    /// Why no worker could be told what to tune.
    Impossible(String),
}

/// Whether the answer is another device's or toolchain's config.
pub fn is_borrowing(answer: &Answer) -> bool {
    policy::shortfall(answer) == Some(Shortfall::Borrowed)
}

impl Fleet {
    pub async fn readiness(&self, mut need: Need, now: f64) -> Result<Readiness> {
        let workload = &need.workload;
        if workload.tuner.is_empty() {
            let reason = "the suite names no tuner for it, and no record says";
            return Ok(Readiness::Impossible(reason.into()));
        }
        if !policy::needs_module(workload) {
            return Ok(Readiness::Ready(need));
        }

        let mut fleet = self.store.fleet(now).await?;
        if module_of(&mut fleet, workload.id).await?.is_none() {
            let reason = no_module(&workload.tuner).to_string();
            return Ok(Readiness::Impossible(reason));
        }
        if policy::lacks_target(&need) {
            match only_target(workload, fleet.targets_of(workload.id).await?) {
                Ok(target) => need.target = target,
                Err(invalid) => return Ok(Readiness::Impossible(invalid.to_string())),
            }
            need.device = need.target.device_for(need.device.as_ref()).cloned();
        }
        Ok(Readiness::Ready(need))
    }

    /// Queues a job for each of the needs that has no open one, and gives the new jobs.
    pub async fn create_jobs_for(
        &self,
        needs: Vec<Need>,
        terms: JobTerms,
        now: f64,
    ) -> Result<Vec<Job>> {
        if needs.is_empty() {
            return Ok(Vec::new());
        }
        let adding = self.change(now, (needs, terms), |fleet, (needs, terms)| {
            Box::pin(add_missing_jobs(fleet, needs, terms))
        });
        let mut jobs = adding.await?;
        explain(&mut self.store.fleet(now).await?, &mut jobs).await?;
        Ok(jobs)
    }
}
