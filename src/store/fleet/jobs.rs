//! Jobs and their leases. `state` is a [`JobState`]'s number.

use std::collections::HashMap;

use sqlx::{Row, any::AnyRow};

use super::{FleetTransaction, NEED_COLUMNS, count, push_need, resources};
use crate::{
    model::{
        Device, Search,
        fleet::{Job, JobState, JobTerms, NeedId, Worker},
    },
    store::{
        Error, Result,
        search::{Searched, push_search},
        sql::Sql,
    },
};

const TERMS_COLUMNS: &str = "id, trials, priority, resources, attempts, create_time";
const STATE_COLUMNS: &str =
    "state, failures, error, worker, lease, lease_request, expire_time, update_time";
const SEARCHED: Searched = Searched {
    id: "s.workload",
    tuner: "s.tuner",
    name: "s.name",
    text: "s.worker || ' ' || replace(s.key_json, ' ', '')",
};
/// The most queued jobs that are read at a time. The search starts with far fewer, since the first usually fits.
const CANDIDATES: usize = 128;

impl FleetTransaction<'_> {
    pub async fn job(&mut self, id: i64) -> Result<Option<Job>> {
        let mut sql = self.select_jobs("id = ");
        sql.bind(id);
        Ok(self.read_jobs(sql).await?.pop())
    }

    /// Up to `limit` jobs in one of `states` with ids below `before`, the newest first.
    pub async fn jobs(
        &mut self,
        search: &Search,
        states: &[JobState],
        before: i64,
        limit: usize,
    ) -> Result<Vec<Job>> {
        let numbers: Vec<i64> = states.iter().map(|state| *state as i64).collect();
        let mut sql = self.select_jobs("id < ");
        // What `Job::lapse` will make of an expired lease.
        sql.bind(before)
            .push(" AND (state = 1 OR state")
            .is_in(&numbers)
            .push(") AND CASE WHEN state <> 1 THEN state");
        sql.push(" WHEN expire_time > ")
            .bind(self.now)
            .push(" THEN 1 WHEN failures + 1 < attempts THEN 0 ELSE 3 END");
        push_search(sql.is_in(&numbers), search, &SEARCHED);
        sql.push(" ORDER BY id DESC LIMIT ").bind(limit as i64);
        self.read_jobs(sql).await
    }

    /// For each of `needs` that has had a job: the open one, or else the newest.
    pub async fn jobs_for(&mut self, needs: &[NeedId]) -> Result<HashMap<NeedId, Job>> {
        let mut sql = self.select_jobs("need");
        sql.is_in_numbers(&needs.iter().map(|need| need.0).collect::<Vec<_>>());
        sql.push(
            " AND (state <= 1 OR id = (SELECT max(id) FROM jobs later WHERE later.need = s.need))",
        );
        let mut jobs = self.read_jobs(sql).await?;
        jobs.sort_by_key(|job| (job.state.is_open(), job.id));
        Ok(jobs.into_iter().map(|job| (job.need.id(), job)).collect())
    }

    pub async fn jobs_held_by(&mut self, workers: &[String]) -> Result<Vec<Job>> {
        let mut sql = self.select_jobs("state = 1 AND expire_time > ");
        sql.bind(self.now)
            .push(" AND worker")
            .is_in(workers)
            .push(" ORDER BY id");
        self.read_jobs(sql).await
    }

    pub async fn has_expired_leases(&mut self) -> Result<bool> {
        let mut sql = self.sql("SELECT count(*) FROM jobs WHERE state = 1 AND expire_time <= ");
        sql.bind(self.now);
        Ok(self.number(sql).await? > 0)
    }

    /// Of the queued jobs for the worker's device and tuners that `fits` accepts, the one whose turn is first.
    pub async fn next_job(
        &mut self,
        worker: &Worker,
        fits: impl Fn(&Job) -> bool,
    ) -> Result<Option<Job>> {
        let (mut priority, mut id, mut page) = (i64::MAX, 0, 2);
        loop {
            let mut sql = self.select_jobs("state = 0 AND device_folded IN ('', ");
            sql.bind(worker.device.as_ref().map_or("", Device::folded))
                .push(")");
            if !worker.tuners.is_empty() {
                sql.push(" AND tuner").is_in(&worker.tuners);
            }
            sql.push(" AND priority <= ")
                .bind(priority)
                .push(" AND (priority < ")
                .bind(priority);
            sql.push(" OR id > ")
                .bind(id)
                .push(") ORDER BY priority DESC, id LIMIT ")
                .bind(page as i64);
            let candidates = self.read_jobs(sql).await?;
            let last = candidates
                .get(page - 1)
                .map(|last| (last.terms.priority.into(), last.id));
            match (candidates.into_iter().find(&fits), last) {
                (None, Some(last)) => ((priority, id), page) = (last, CANDIDATES.min(4 * page)),
                (found, _) => return Ok(found),
            }
        }
    }

    pub async fn open_jobs(&mut self) -> Result<usize> {
        Ok(self
            .number(self.sql("SELECT count(*) FROM jobs WHERE state <= 1"))
            .await? as usize)
    }

    /// The id for a new job. Jobs that have ended are forgotten once they are `kept` ids behind it.
    pub async fn next_job_id(&mut self, kept: usize) -> Result<i64> {
        let id = self
            .number(self.sql("SELECT coalesce(max(id), 0) + 1 FROM jobs"))
            .await?;
        let mut sql = self.sql("DELETE FROM jobs WHERE state + 0 > 1 AND id < ");
        sql.bind(id - kept as i64);
        self.execute(sql).await?;
        Ok(id)
    }

    pub async fn add_job(&mut self, job: &Job) -> Result<()> {
        let JobTerms {
            trials,
            priority,
            resources,
            attempts,
        } = &job.terms;
        let mut sql = self.sql(&format!(
            "INSERT INTO jobs ({NEED_COLUMNS}, {TERMS_COLUMNS}, {STATE_COLUMNS}) VALUES ("
        ));
        push_need(&mut sql, &job.need)
            .value(job.id)
            .value(i64::from(*trials))
            .value(i64::from(*priority));
        sql.value(resources.to_string())
            .value(i64::from(*attempts))
            .value(job.create_time);
        push_state(&mut sql, job).push(")");
        self.execute(sql).await
    }

    /// Stores all that changes in a job's life.
    pub async fn save_job(&mut self, job: &Job) -> Result<()> {
        let mut sql = self.sql(&format!("UPDATE jobs SET ({STATE_COLUMNS}) = ("));
        push_state(&mut sql, job).push(") WHERE id = ").bind(job.id);
        self.execute(sql).await
    }

    /// Renews those of `leases` that the worker holds, and returns them.
    pub async fn renew_leases(
        &mut self,
        worker: &Worker,
        leases: &[String],
    ) -> Result<Vec<String>> {
        let mut sql = self.sql("UPDATE jobs SET expire_time = ");
        sql.bind(worker.heartbeat_time + worker.timeout)
            .push(" WHERE state = 1 AND worker = ")
            .bind(&worker.name);
        sql.push(" AND lease")
            .is_in(leases)
            .push(" RETURNING lease");
        self.fetch(sql)
            .await?
            .iter()
            .map(|row| Ok(row.try_get(0)?))
            .collect()
    }

    pub(super) async fn end_expired_leases(&mut self) -> Result<()> {
        let mut sql = self.select_jobs("state = 1 AND expire_time <= ");
        sql.bind(self.now);
        for job in self.read_jobs(sql).await? {
            self.save_job(&job).await?;
        }
        Ok(())
    }

    fn select_jobs(&self, condition: &str) -> Sql {
        self.sql(&format!(
            "SELECT {NEED_COLUMNS}, {TERMS_COLUMNS}, {STATE_COLUMNS} FROM jobs s WHERE {condition}"
        ))
    }

    async fn read_jobs(&mut self, sql: Sql) -> Result<Vec<Job>> {
        self.fetch(sql)
            .await?
            .iter()
            .map(|row| self.job_of(row))
            .collect()
    }

    fn job_of(&self, row: &AnyRow) -> Result<Job> {
        let state = JobState::ALL.get(count(row, "state")? as usize);
        let mut job = Job {
            id: row.try_get("id")?,
            need: self.need(row)?,
            terms: JobTerms {
                trials: count(row, "trials")? as u32,
                priority: row.try_get::<i64, _>("priority")? as i32,
                resources: resources(row)?,
                attempts: count(row, "attempts")? as u32,
            },
            state: *state.ok_or_else(|| Error::damaged("a job's state is unknown"))?,
            failures: count(row, "failures")? as u32,
            error: row.try_get("error")?,
            worker: row.try_get("worker")?,
            lease: row.try_get("lease")?,
            lease_request: row.try_get("lease_request")?,
            expire_time: row.try_get("expire_time")?,
            create_time: row.try_get("create_time")?,
            update_time: row.try_get("update_time")?,
        };
        job.lapse(self.now);
        Ok(job)
    }
}

/// Binds the values of [`STATE_COLUMNS`].
fn push_state<'s>(sql: &'s mut Sql, job: &Job) -> &'s mut Sql {
    sql.value(job.state as i64)
        .value(i64::from(job.failures))
        .value(&job.error)
        .value(&job.worker);
    sql.value(&job.lease)
        .value(&job.lease_request)
        .value(job.expire_time)
        .bind(job.update_time)
}
