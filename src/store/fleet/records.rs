//! What the fleet reads about records: the targets of a workload, and the trials of a job.

use std::{collections::HashMap, sync::Arc};

use sqlx::FromRow;

use super::FleetTransaction;
use crate::{
    model::{
        Status, Target, WorkloadId,
        fleet::{Job, Progress},
    },
    store::{
        Result,
        catalog::has_records_at_head,
        series::SERIES_TABLES,
        sql::{Sql, sql, stored_target},
    },
};

#[derive(FromRow)]
struct SourceStart {
    name: String,
    first_record: i64,
}

#[derive(FromRow)]
struct ProgressRow {
    #[sqlx(try_from = "i64")]
    timed: u64,
    #[sqlx(try_from = "i64")]
    failed: u64,
}

impl FleetTransaction<'_> {
    /// The targets, as written, of a workload's records and misses.
    pub async fn targets_of(&mut self, workload: WorkloadId) -> Result<Vec<Arc<Target>>> {
        let query = sql!(
            "SELECT u.target FROM {SERIES_TABLES} WHERE w.id = {workload} AND {has_records}
             UNION
             SELECT target FROM misses WHERE workload = {workload}",
            SERIES_TABLES,
            has_records = has_records_at_head(),
            workload,
        );
        let mut texts: Vec<String> = self.read_column(query).await?;
        texts.sort_unstable();
        texts.iter().map(|text| stored_target(text)).collect()
    }

    /// Counts the records of its workload that each job's source has.
    pub async fn read_progress(&mut self, jobs: &mut [Job]) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        // A source has the number of its first record, so no earlier record needs to be read.
        let query = sql!(
            "SELECT name, min(seq) AS first_record FROM sources WHERE name IN {names}
             GROUP BY name",
            names = Sql::list(jobs.iter().map(Job::source)),
        );
        let starts: Vec<SourceStart> = self.read(query).await?;
        let first_records: HashMap<String, i64> = starts
            .into_iter()
            .map(|start| (start.name, start.first_record))
            .collect();

        for job in jobs {
            if let Some(first) = first_records.get(&job.source()) {
                let counting = count_trials(job, *first).fetch_one(self.connection());
                let ProgressRow { timed, failed } = counting.await?;
                job.progress = Progress { timed, failed };
            }
        }
        Ok(())
    }
}

/// A record that is retracted has a series below zero, and does not count.
fn count_trials(job: &Job, first_record: i64) -> Sql {
    // Adding zero makes both engines search by the workload.
    sql!(
        "SELECT count(CASE WHEN status = {timed} THEN 1 END) AS timed,
                count(CASE WHEN status = {failed} THEN 1 END) AS failed
         FROM records
         WHERE workload = (SELECT seq FROM workloads WHERE id = {workload})
           AND seq + 0 >= {first_record} AND series + 0 > 0
           AND source IN (SELECT seq FROM sources WHERE name = {source})",
        workload = job.need.workload.id,
        first_record,
        timed = Status::Timed,
        failed = Status::Failed,
        source = job.source(),
    )
}
