//! Jobs and their leases. A job that is read shows an expired lease as ended.

use std::collections::HashMap;

use itertools::chain;
use sqlx::FromRow;

use super::{
    FleetTransaction,
    needs::{NEED_COLUMNS, NeedRow, need_columns},
    stored_resources,
};
use crate::{
    model::{
        Rules, Search,
        fleet::{Confirmation, Job, JobKind, JobState, JobTerms, Need, NeedId, Progress},
    },
    store::{
        Result,
        search::SearchedColumns,
        sql::{Column, Rows, Sql, SqlText, chunks, columns, sql},
    },
};

// The states' stored numbers. They are written out instead of bound, so that the planner sees them.
pub(super) const QUEUED: SqlText = SqlText("0");
const RUNNING: SqlText = SqlText("1");
const _: () = assert!(JobState::Queued as i64 == 0);
const _: () = assert!(JobState::Running as i64 == 1);

const SEARCHED: SearchedColumns = SearchedColumns {
    workload_id: SqlText("s.workload"),
    tuner: SqlText("s.tuner"),
    name: SqlText("s.name"),
    other_text: SqlText("s.worker || ' ' || replace(s.key_json, ' ', '')"),
};

#[derive(FromRow)]
struct JobRow {
    #[sqlx(flatten)]
    need: NeedRow,
    id: i64,
    #[sqlx(try_from = "i64")]
    trials: u32,
    #[sqlx(try_from = "i64")]
    priority: i32,
    resources: String,
    #[sqlx(try_from = "i64")]
    attempts: u32,
    time_limit: f64,
    #[sqlx(try_from = "i64")]
    top: u32,
    #[sqlx(try_from = "i64")]
    rounds: u32,
    state: JobState,
    #[sqlx(try_from = "i64")]
    failures: u32,
    failed_by: String,
    error: String,
    worker: String,
    lease: String,
    lease_request: String,
    expire_time: f64,
    create_time: f64,
    update_time: f64,
}

impl FleetTransaction<'_> {
    pub async fn job(&mut self, id: i64) -> Result<Option<Job>> {
        let mut jobs = self.jobs_where(sql!("id = {id}", id)).await?;
        Ok(jobs.pop())
    }

    /// Up to `limit` jobs in one of `states` with ids below `before`, the newest first.
    pub async fn jobs(
        &mut self,
        search: &Search,
        states: &[JobState],
        before: i64,
        limit: usize,
    ) -> Result<Vec<Job>> {
        let is_found = SEARCHED.condition(search, &self.rules().await?);
        let newest = |has_state: Sql| {
            let clauses = sql!(
                "id < {before} AND {has_state} AND {is_found} ORDER BY id DESC LIMIT {limit}",
                before,
                has_state,
                is_found = is_found.clone(),
                limit,
            );
            sql!("SELECT * FROM ({jobs}) part", jobs = jobs_query(clauses))
        };
        // An index gives each part in order, so a page costs the same however rare its states are.
        let parts = state_conditions(states, self.now).into_iter().map(newest);
        let both = |left: Sql, right| left.then(SqlText(" UNION ALL ")).then(right);
        let Some(parts) = parts.reduce(both) else {
            return Ok(Vec::new());
        };
        let query = sql!("{parts} ORDER BY id DESC LIMIT {limit}", parts, limit);
        self.read_jobs(query).await
    }

    /// Each need's job of one kind, under any name of its device: the open one, or else the newest.
    pub async fn jobs_for(&mut self, needs: &[&Need], kind: JobKind) -> Result<Vec<Option<Job>>> {
        let has_kind = match kind {
            JobKind::Tune => SqlText("rounds = 0"),
            JobKind::Confirm => SqlText("rounds > 0"),
        };
        let clauses = sql!(
            "workload IN {workloads} AND {has_kind}
             AND ({is_open} OR id = (
                 SELECT max(id) FROM jobs later WHERE later.need = s.need AND {has_kind}
             ))",
            has_kind,
            workloads = Sql::list(needs.iter().map(|need| need.workload.id)),
            is_open = is_open(),
        );
        let mut jobs = self.jobs_where(clauses).await?;
        // Of a need's jobs, the map keeps the last.
        jobs.sort_by_key(|job| (job.state.is_open(), job.id));
        let by_need: HashMap<NeedId, &Job> =
            jobs.iter().map(|job| (job.need.joined_id(), job)).collect();

        let rules = self.rules().await?;
        let job_of = |&need: &&Need| {
            let joined = Need {
                device: need.device.as_ref().map(|device| rules.device(device)),
                ..need.clone()
            };
            by_need.get(&joined.joined_id()).copied().cloned()
        };
        Ok(needs.iter().map(job_of).collect())
    }

    /// The need's job of one kind that is queued or running.
    pub async fn open_job(&mut self, need: &Need, kind: JobKind) -> Result<Option<Job>> {
        let job = self.jobs_for(&[need], kind).await?.pop().flatten();
        Ok(job.filter(|job| job.state.is_open()))
    }

    /// The jobs on which these workers hold a lease, the oldest first.
    pub async fn jobs_held_by(&mut self, workers: &[String]) -> Result<Vec<Job>> {
        if workers.is_empty() {
            return Ok(Vec::new());
        }
        // Adding zero, and sorting afterwards, make both engines search by the workers.
        let clauses = sql!(
            "state = {RUNNING} AND expire_time + 0 > {now} AND worker IN {workers}",
            RUNNING,
            now = self.now,
            workers = Sql::list(workers),
        );
        let mut jobs = self.jobs_where(clauses).await?;
        jobs.sort_by_key(|job| job.id);
        Ok(jobs)
    }

    pub async fn has_expired_leases(&mut self) -> Result<bool> {
        let first = sql!(
            "SELECT id FROM jobs WHERE {has_expired} ORDER BY expire_time LIMIT 1",
            has_expired = has_expired_lease(self.now)
        );
        Ok(!self.read_column::<i64>(first).await?.is_empty())
    }

    /// How many jobs are queued or running.
    pub async fn open_jobs(&mut self) -> Result<usize> {
        let count = sql!(
            "SELECT count(*) FROM jobs WHERE {is_open}",
            is_open = is_open()
        );
        Ok(self.read_number(count).await? as usize)
    }

    /// The id for a new job. Jobs that have ended are forgotten once they are `kept` ids behind it.
    pub async fn next_job_id(&mut self, kept: usize) -> Result<i64> {
        let next_id = sql!("SELECT coalesce(max(id), 0) + 1 FROM jobs");
        let mut id = self.read_number(next_id).await?;
        // Records from another database keep their jobs' names, and would count as trials.
        while self.has_source(&Job::source_of(id)).await? {
            id += 1;
        }
        // Adding zero to the state makes both engines find the few old jobs by their ids.
        let forget_ended = sql!(
            "DELETE FROM jobs WHERE state + 0 > {RUNNING} AND id < {oldest_kept}",
            RUNNING,
            oldest_kept = id - kept as i64,
        );
        self.execute(forget_ended).await?;
        Ok(id)
    }

    async fn has_source(&mut self, name: &str) -> Result<bool> {
        let count = sql!("SELECT count(*) FROM sources WHERE name = {name}", name);
        Ok(self.read_number(count).await? > 0)
    }

    /// Jobs may have the same `demand` only if they fit the same workers.
    pub async fn add_job(&mut self, job: &Job, demand: i64) -> Result<()> {
        let JobTerms {
            trials,
            priority,
            resources,
            attempts,
            time_limit,
            confirmation,
        } = &job.terms;
        let fixed_columns = columns![
            id = job.id,
            demand = demand,
            trials = *trials,
            priority = *priority,
            resources = resources.to_string(),
            attempts = *attempts,
            time_limit = time_limit.unwrap_or_default(),
            top = confirmation.map_or(0, |confirmation| confirmation.top),
            rounds = confirmation.map_or(0, |confirmation| confirmation.rounds),
            create_time = job.create_time,
        ];
        let row = chain!(need_columns(&job.need), fixed_columns, state_columns(job));
        let job = Rows::of([row]).for_insert("jobs");
        self.execute(sql!("INSERT INTO {job}", job)).await
    }

    /// Stores all that changes in a job's life.
    pub async fn save_job(&mut self, job: &Job) -> Result<()> {
        let update = sql!(
            "UPDATE jobs SET {state} WHERE id = {id}",
            state = Sql::assignments(state_columns(job)),
            id = job.id,
        );
        self.execute(update).await
    }

    /// Stores when each job's lease expires. No job may be given twice.
    pub async fn save_renewals(&mut self, jobs: &[Job]) -> Result<()> {
        let row = |job: &Job| columns![id = job.id, expire_time = job.expire_time];
        for jobs in chunks(jobs) {
            let update = sql!(
                "WITH {renewed}
                 UPDATE jobs SET expire_time = renewed.expire_time
                 FROM renewed WHERE jobs.id = renewed.id",
                renewed = Rows::of(jobs.iter().map(row)).into_table("renewed"),
            );
            self.execute(update).await?;
        }
        Ok(())
    }

    /// The jobs whose lease has expired. Reading one ends its lease, so it only has to be saved.
    pub async fn expired_jobs(&mut self) -> Result<Vec<Job>> {
        let has_expired = has_expired_lease(self.now);
        let clauses = sql!("{has_expired} ORDER BY expire_time", has_expired);
        self.jobs_where(clauses).await
    }

    /// Reads jobs `s`. `clauses` is all that follows `WHERE`.
    pub(super) async fn jobs_where(&mut self, clauses: Sql) -> Result<Vec<Job>> {
        self.read_jobs(jobs_query(clauses)).await
    }

    async fn read_jobs(&mut self, query: Sql) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for row in self.read::<JobRow>(query).await? {
            let mut job = row.into_job(&self.rules().await?)?;
            job.lapse(self.now);
            jobs.push(job);
        }
        Ok(jobs)
    }
}

impl JobRow {
    fn into_job(self, rules: &Rules) -> Result<Job> {
        Ok(Job {
            id: self.id,
            need: self.need.into_need(rules)?,
            terms: JobTerms {
                trials: self.trials,
                priority: self.priority,
                resources: stored_resources(&self.resources)?,
                attempts: self.attempts,
                time_limit: (self.time_limit > 0.0).then_some(self.time_limit),
                confirmation: (self.rounds > 0).then_some(Confirmation {
                    top: self.top,
                    rounds: self.rounds,
                }),
            },
            state: self.state,
            failures: self.failures,
            failed_by: self.failed_by.lines().map(String::from).collect(),
            error: self.error,
            worker: self.worker,
            lease: self.lease,
            lease_request: self.lease_request,
            expire_time: self.expire_time,
            create_time: self.create_time,
            update_time: self.update_time,
            wait: None,
            progress: Progress::default(),
        })
    }
}

fn jobs_query(clauses: Sql) -> Sql {
    sql!(
        "SELECT {NEED_COLUMNS}, id, trials, priority, resources, attempts, time_limit, state,
                failures, failed_by, error, worker, lease, lease_request, expire_time,
                create_time, update_time, top, rounds
         FROM jobs s WHERE {clauses}",
        NEED_COLUMNS,
        clauses,
    )
}

/// One of these holds for each job that is in one of `states` after [`Job::lapse`].
fn state_conditions(states: &[JobState], now: f64) -> Vec<Sql> {
    if JobState::ALL.iter().all(|state| states.contains(state)) {
        return vec![sql!("TRUE")];
    }
    let mut conditions = Vec::new();
    for &state in states {
        let is_stored = sql!("state = {state}", state = Sql::literal(state as i64));
        conditions.push(match state {
            JobState::Running => sql!("{is_stored} AND expire_time + 0 > {now}", is_stored, now),
            _ => is_stored,
        });
        let has_attempts = match state {
            JobState::Queued => SqlText("failures + 1 < attempts"),
            JobState::Parked => SqlText("failures + 1 >= attempts"),
            _ => continue,
        };
        conditions.push(sql!(
            "id IN (SELECT id FROM jobs WHERE {has_expired}) AND {has_attempts}",
            has_expired = has_expired_lease(now),
            has_attempts,
        ));
    }
    conditions
}

/// The columns that change in a job's life.
fn state_columns(job: &Job) -> [Column<'static>; 9] {
    columns![
        state = job.state,
        failures = job.failures,
        failed_by = job.failed_by.join("\n"),
        error = &job.error,
        worker = &job.worker,
        lease = &job.lease,
        lease_request = &job.lease_request,
        expire_time = job.expire_time,
        update_time = job.update_time,
    ]
}

/// Holds for a queued or a running job, since those are the two lowest states.
fn is_open() -> Sql {
    sql!("state <= {RUNNING}", RUNNING)
}

fn has_expired_lease(now: f64) -> Sql {
    sql!("state = {RUNNING} AND expire_time <= {now}", RUNNING, now)
}
