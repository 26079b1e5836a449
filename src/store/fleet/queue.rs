//! Goes through the queued jobs in their order, to find a worker its next one.

use super::{FleetTransaction, jobs::QUEUED};
use crate::{
    model::{
        DeviceFilter,
        fleet::{Job, Worker},
    },
    store::{
        Result,
        device_names::device_condition,
        sql::{Sql, sql},
    },
};

/// A worker's next job is sought in pages that grow, because the first job usually fits.
const FIRST_PAGE_JOBS: usize = 2;
const PAGE_GROWTH: usize = 4;
const LARGEST_PAGE_JOBS: usize = 128;

/// Where a job stands in the queue, which has the highest priority first and then the oldest job.
#[derive(Clone, Copy)]
struct QueuePosition {
    priority: i64,
    id: i64,
}

impl QueuePosition {
    const START: Self = Self {
        priority: i64::MAX,
        id: 0,
    };

    fn of(job: &Job) -> Self {
        Self {
            priority: job.terms.priority.into(),
            id: job.id,
        }
    }
}

impl FleetTransaction<'_> {
    /// The first job in the queue that is for the worker's device and tuners, and that `fits`.
    pub async fn next_job(
        &mut self,
        worker: &Worker,
        mut fits: impl FnMut(&Job) -> bool,
    ) -> Result<Option<Job>> {
        let mut position = QueuePosition::START;
        let mut page_size = FIRST_PAGE_JOBS;
        loop {
            let page = self.queued_jobs(worker, position, page_size).await?;
            let is_last_page = page.len() < page_size;
            for job in page {
                if fits(&job) {
                    return Ok(Some(job));
                }
                position = QueuePosition::of(&job);
            }
            if is_last_page {
                return Ok(None);
            }
            page_size = LARGEST_PAGE_JOBS.min(PAGE_GROWTH * page_size);
        }
    }

    /// The next `limit` queued jobs after `after` that are for the worker's device and tuners.
    async fn queued_jobs(
        &mut self,
        worker: &Worker,
        after: QueuePosition,
        limit: usize,
    ) -> Result<Vec<Job>> {
        let has_tuner = if worker.tuners.is_empty() {
            sql!("TRUE")
        } else {
            sql!("tuner IN {tuners}", tuners = Sql::list(&worker.tuners))
        };
        // A worker that confirms nothing need not read through those jobs.
        let has_kind = if worker.confirms.is_empty() {
            sql!("rounds = 0")
        } else {
            sql!("TRUE")
        };
        let device = worker.device.clone();
        let device = device.map_or(DeviceFilter::Unnamed, DeviceFilter::Named);
        let clauses = sql!(
            "state = {QUEUED} AND (device_folded = '' OR {has_device}) AND {has_tuner}
             AND {has_kind}
             AND priority <= {priority} AND (priority < {priority} OR id > {id})
             ORDER BY priority DESC, id LIMIT {limit}",
            QUEUED,
            has_device = device_condition(&device, &self.rules().await?),
            has_tuner,
            has_kind,
            priority = after.priority,
            id = after.id,
            limit,
        );
        self.jobs_where(clauses).await
    }
}
