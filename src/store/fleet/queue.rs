//! Reads the queued jobs in lines. The jobs of a line ask the same of a worker.

use std::{cmp::Reverse, collections::HashMap};

use itertools::Itertools;
use sqlx::FromRow;

use super::{FleetTransaction, jobs::QUEUED};
use crate::{
    model::fleet::{Job, Worker},
    store::{
        Result,
        device_names::UNDERSCORED,
        sql::{Rows, Sql, SqlText, chunks, columns, sql},
    },
};

/// A line is read in pages that grow, because its first job is usually taken.
const FIRST_PAGE_JOBS: usize = 1;
const PAGE_GROWTH: usize = 4;
const LARGEST_PAGE_JOBS: usize = 128;

/// Where a job stands in the queue, which has the highest priority first and then the oldest job.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePosition {
    priority: Reverse<i64>,
    id: i64,
}

impl QueuePosition {
    const START: Self = Self::new(i64::MAX, 0);

    const fn new(priority: i64, id: i64) -> Self {
        let priority = Reverse(priority);
        Self { priority, id }
    }

    pub fn of(job: &Job) -> Self {
        Self::new(job.terms.priority.into(), job.id)
    }
}

/// The queued jobs that have one device and one `demand`.
pub struct Line {
    /// Its name with underscores, or empty for none.
    device: String,
    demand: i64,
    /// Where its first job stands.
    pub start: QueuePosition,
}

#[derive(FromRow)]
struct LineRow {
    device: String,
    demand: i64,
    priority: i64,
    id: i64,
}

impl Line {
    pub fn pages(&self) -> LinePages<'_> {
        LinePages {
            line: self,
            after: Some(QueuePosition::START),
            size: FIRST_PAGE_JOBS,
        }
    }
}

/// Reads the jobs of a line in their order.
pub struct LinePages<'a> {
    line: &'a Line,
    /// `None` after the last page.
    after: Option<QueuePosition>,
    size: usize,
}

impl LinePages<'_> {
    pub async fn next(&mut self, fleet: &mut FleetTransaction<'_>) -> Result<Option<Vec<Job>>> {
        let Some(after) = self.after else {
            return Ok(None);
        };
        let clauses = sql!(
            "{is_queued} AND demand = {demand}
             AND priority <= {priority} AND (priority < {priority} OR id > {id})
             ORDER BY priority DESC, id LIMIT {limit}",
            is_queued = is_queued_for(&self.line.device),
            demand = self.line.demand,
            priority = after.priority.0,
            id = after.id,
            limit = Sql::literal(self.size as i64),
        );
        let page = fleet.jobs_where(clauses).await?;
        // Only a full page can have jobs after it.
        self.after = page.get(self.size - 1).map(QueuePosition::of);
        self.size = LARGEST_PAGE_JOBS.min(PAGE_GROWTH * self.size);
        Ok(Some(page))
    }
}

impl FleetTransaction<'_> {
    /// The lines for the workers' devices and for none, in the order of their starts.
    pub async fn lines_for(&mut self, workers: &[&Worker]) -> Result<Vec<Line>> {
        let rules = self.rules().await?;
        let devices = workers.iter().flat_map(|worker| &worker.device);
        let devices = devices.map(|device| rules.device(device)).collect_vec();
        let names = devices.iter().flat_map(|device| device.names());
        let names = names.map(|name| name.underscored()).chain([""]);
        let names = names.unique().collect_vec();

        let mut lines = Vec::new();
        for names in chunks(&names) {
            let rows: Vec<LineRow> = self.read(lines_query(names)).await?;
            lines.extend(rows.into_iter().map(|row| Line {
                device: row.device,
                demand: row.demand,
                start: QueuePosition::new(row.priority, row.id),
            }));
        }
        lines.sort_by_key(|line| line.start);
        Ok(lines)
    }

    /// Each line with the job at its start, in the same order.
    pub async fn first_jobs<'a>(&mut self, lines: &'a [Line]) -> Result<Vec<(&'a Line, Job)>> {
        let ids = Sql::list(lines.iter().map(|line| line.start.id));
        let jobs = self.jobs_where(sql!("id IN {ids}", ids)).await?;
        let mut by_id: HashMap<i64, Job> = jobs.into_iter().map(|job| (job.id, job)).collect();
        let with_job = |line: &'a Line| Some((line, by_id.remove(&line.start.id)?));
        Ok(lines.iter().filter_map(with_job).collect())
    }
}

/// It steps through the index from each demand to the next, and so passes over the other jobs.
fn lines_query(devices: &[&str]) -> Sql {
    let rows = devices.iter().map(|&device| columns![device = device]);
    sql!(
        "WITH RECURSIVE {devices}, lines (device, demand) AS (
             SELECT l.device, (SELECT demand FROM jobs s WHERE {is_queued} ORDER BY demand LIMIT 1)
             FROM devices l
             UNION ALL
             SELECT l.device, (
                 SELECT demand FROM jobs s WHERE {is_queued} AND s.demand > l.demand
                 ORDER BY demand LIMIT 1
             )
             FROM lines l WHERE l.demand IS NOT NULL
         )
         SELECT l.device, l.demand, (SELECT priority {of_first}) AS priority,
                (SELECT id {of_first}) AS id
         FROM lines l WHERE l.demand IS NOT NULL",
        devices = Rows::of(rows).into_table("devices"),
        is_queued = is_queued_for(SqlText("l.device")),
        of_first = sql!(
            "FROM jobs s WHERE {is_queued} AND s.demand = l.demand
             ORDER BY priority DESC, id LIMIT 1",
            is_queued = is_queued_for(SqlText("l.device")),
        ),
    )
}

/// Holds if the job `s` is queued for a device. It is spelt as the index `jobs_by_line` is.
fn is_queued_for(device: impl Into<Sql>) -> Sql {
    sql!(
        "s.state = {QUEUED} AND {UNDERSCORED} = {device}",
        QUEUED,
        UNDERSCORED,
        device = device.into(),
    )
}
