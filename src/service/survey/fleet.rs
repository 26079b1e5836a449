//! What the dashboard adds to the fleet's own lists: its troubles, and readable workloads.

use std::sync::Arc;

use super::Survey;
use crate::{
    model::{
        Context, Search, Workload,
        fleet::{Job, JobState, WaitCause},
    },
    service::Result,
    store::{MissFilter, WorkerCounts},
    tuners,
};

/// A larger module is not read only to describe its workload.
const MODULE_BYTES: usize = 512 << 10;

/// What in the fleet waits for a person.
pub struct FleetTroubles {
    /// The newest first.
    pub parked: Vec<Job>,
    /// The queued jobs that no worker can take, the newest first.
    pub waiting: Vec<Job>,
    /// Whether there are more queued jobs than were looked at.
    pub has_more_queued: bool,
    pub workers: WorkerCounts,
    /// How many of the misses that were looked at have no job that is open or parked.
    pub misses: usize,
    pub has_more_misses: bool,
}

impl Survey {
    /// It looks at up to `limit` parked jobs, queued jobs and misses.
    pub async fn fleet_troubles(&self, limit: usize, now: f64) -> Result<FleetTroubles> {
        let all = Search::default();
        let newest = async |state| self.fleet.jobs(&all, &[state], i64::MAX, limit, now).await;
        let mut waiting = newest(JobState::Queued).await?;
        let has_more_queued = waiting.len() == limit;
        // A job that backs off is tried again without anybody's help.
        waiting.retain(|job| {
            let cause = job.wait.as_ref().map(|wait| wait.cause);
            cause.is_some_and(|cause| cause != WaitCause::BackingOff)
        });

        let misses = self
            .fleet
            .misses(&MissFilter::default(), limit, now)
            .await?;
        let is_in_hand = |job: &Job| job.state.is_open() || job.state == JobState::Parked;
        let unattended = misses
            .iter()
            .filter(|miss| !miss.job.as_ref().is_some_and(is_in_hand))
            .count();
        Ok(FleetTroubles {
            parked: newest(JobState::Parked).await?,
            waiting,
            has_more_queued,
            workers: self.store.worker_counts(now).await?,
            misses: unattended,
            has_more_misses: misses.len() == limit,
        })
    }

    /// Gives a workload whose key is only a hash whatever name, family and tensors are known.
    pub async fn describe(&self, workload: &mut Arc<Workload>, now: f64) -> Result<()> {
        if let Some(described) = self.described(workload, now).await? {
            *workload = Arc::new(described);
        }
        Ok(())
    }

    /// `None` if its key says all, or if nothing else does.
    async fn described(&self, workload: &Workload, now: f64) -> Result<Option<Workload>> {
        let tuner = tuners::named(&workload.tuner);
        if !tuner.needs().module || !workload.tensors.is_empty() {
            return Ok(None);
        }
        let store = &self.store;
        let id = workload.id;
        if let Some(stored) = store.workloads_by_id(id.0..=id.0, 1).await?.pop() {
            return Ok(Some(stored));
        }

        let Some(module) = store.fleet(now).await?.modules(&[id]).await?.remove(&id) else {
            return Ok(None);
        };
        let bytes = store.context_bytes(module.context).await?;
        if bytes.is_none_or(|bytes| bytes > MODULE_BYTES) {
            return Ok(None);
        }
        let text = store.context(module.context).await?.unwrap_or_default();
        let described = tuner.describe_module(&Context::new(&text)?, &workload.variant);
        Ok(described.ok().filter(|described| described.id == id))
    }
}
