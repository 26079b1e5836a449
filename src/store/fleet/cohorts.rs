//! Reads a few live workers that stand for all of them.
//!
//! The workers of a *cohort* differ only in their names, their heartbeats and the details of their
//! failures. So a job that none of them has failed is the same to each.

use itertools::Itertools;

use super::{
    FleetTransaction,
    workers::{is_live, takes_json},
};
use crate::{
    model::{
        Digest,
        fleet::{Job, Worker},
    },
    store::{
        Result,
        sql::{Sql, chunks, device_name, sql},
    },
};

/// If the jobs have failed on more workers than this, every live worker is read.
const NAMED_WORKERS: usize = 1024;

/// The column `cohort`.
pub(super) fn cohort_of(worker: &Worker) -> i64 {
    let standing = &worker.standing;
    // A job's reason for waiting names each worker that is set aside.
    let own_name = if standing.is_set_aside() {
        worker.name.as_str()
    } else {
        ""
    };
    Digest::new("cohort/1")
        .field(device_name(worker.device.as_ref()))
        .field(takes_json(worker))
        .field(worker.resources.to_string())
        // With equal timeouts, none is alive unless the one that was heard last is.
        .field(worker.timeout.to_le_bytes())
        .field([u8::from(standing.is_failing())])
        .field(own_name)
        .finish_u64()
        .cast_signed()
}

impl FleetTransaction<'_> {
    /// The live workers that have failed one of the jobs, and one other of each cohort, by name.
    ///
    /// Whatever some live worker could do with one of the jobs, one of these could.
    pub async fn live_sample(&mut self, jobs: &[Job]) -> Result<Vec<Worker>> {
        let mut sample = self.unsorted_sample(failed_by(jobs)).await?;
        sample.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(sample)
    }

    async fn unsorted_sample(&mut self, mut names: Vec<String>) -> Result<Vec<Worker>> {
        if names.len() > NAMED_WORKERS {
            return self.workers_where(is_live(self.now)).await;
        }
        let others: Vec<Option<String>> = self.read_column(last_heard_beside(&names)).await?;
        names.extend(others.into_iter().flatten());

        let mut sample = Vec::new();
        for names in chunks(&names) {
            let is_named = sql!("name IN {names}", names = Sql::list(names));
            let is_chosen = Sql::all([is_named, is_live(self.now)]);
            sample.extend(self.workers_where(is_chosen).await?);
        }
        Ok(sample)
    }
}

fn failed_by(jobs: &[Job]) -> Vec<String> {
    let names = jobs.iter().flat_map(|job| &job.failed_by);
    names.unique().cloned().collect()
}

/// A query for the worker of each cohort that was heard last, other than `names`, or NULL.
///
/// It steps through the index from each cohort to the next. It goes backwards, because PostgreSQL
/// keeps the entries of earlier heartbeats for a while.
fn last_heard_beside(names: &[String]) -> Sql {
    let is_other = match names {
        [] => sql!("TRUE"),
        _ => sql!("name NOT IN {names}", names = Sql::list(names)),
    };
    sql!(
        "WITH RECURSIVE cohorts (cohort) AS (
             SELECT (SELECT cohort FROM workers WHERE stopped = 0 ORDER BY cohort DESC LIMIT 1)
             UNION ALL
             SELECT (
                 SELECT cohort FROM workers WHERE stopped = 0 AND cohort < cohorts.cohort
                 ORDER BY cohort DESC LIMIT 1
             )
             FROM cohorts WHERE cohort IS NOT NULL
         )
         SELECT (
             SELECT name FROM workers WHERE stopped = 0 AND cohort = cohorts.cohort AND {is_other}
             ORDER BY heartbeat_time DESC LIMIT 1
         )
         FROM cohorts WHERE cohort IS NOT NULL",
        is_other,
    )
}
