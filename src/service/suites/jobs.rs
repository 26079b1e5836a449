//! Queues what is untuned of a suite, a page at a time.

use super::{SuiteQuery, Suites};
use crate::{
    model::{
        Suite, SuiteEntry,
        fleet::{Job, JobTerms},
        limits::CHUNK_BYTES,
    },
    service::{
        At, Result,
        fleet::{JOB_BYTES, Readiness, need_of, tuning_would_help},
    },
};

/// What became of some entries of a suite.
#[derive(Debug, Default)]
pub struct SuiteJobs {
    /// How many entries were handled. Each is in one of the other fields.
    pub handled: usize,
    pub new_jobs: Vec<Job>,
    pub tuned: u64,
    /// Those whose job was queued or running already.
    pub open: u64,
    /// The untuned ones that no worker could tune, each with the reason.
    pub passed_over: Vec<(SuiteEntry, String)>,
}

impl Suites {
    /// Handles up to `limit` entries from the position `start` on, and fewer if they fill a reply.
    pub async fn create_jobs(
        &self,
        suite: &Suite,
        query: &SuiteQuery,
        (start, limit): (usize, usize),
        terms: JobTerms,
        now: f64,
    ) -> Result<SuiteJobs> {
        let revision = self.revisions.resolve(&At::Latest).await?;
        let limit = limit.min(Self::ANSWERS_AT_ONCE);
        let bytes_per_job = JOB_BYTES + terms.resources.to_string().len();

        let mut outcome = SuiteJobs::default();
        let mut needs = Vec::new();
        let mut reply_bytes = 0;
        for answered in self.answers(suite, query, revision, start, limit).await? {
            if reply_bytes >= CHUNK_BYTES {
                break;
            }
            outcome.handled += 1;
            let Err(miss) = &answered.answer.outcome else {
                outcome.tuned += 1;
                continue;
            };
            let workload = answered.workload().clone();
            let need = need_of(&query.about(&answered.entry), Some(workload))?;
            reply_bytes += bytes_per_job + need.text_bytes();
            let readiness = if tuning_would_help(miss.kind) {
                self.fleet.readiness(need, now).await?
            } else {
                Readiness::Impossible(miss.reason.clone())
            };
            match readiness {
                Readiness::Ready(need) => needs.push(need),
                Readiness::Impossible(reason) => outcome.passed_over.push((answered.entry, reason)),
            }
        }

        let wanted = needs.len();
        outcome.new_jobs = self.fleet.create_jobs_for(needs, terms, now).await?;
        outcome.open = (wanted - outcome.new_jobs.len()) as u64;
        Ok(outcome)
    }
}
