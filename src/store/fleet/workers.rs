//! Registered workers, and how many records each name has sent lately.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use sqlx::FromRow;

use super::{FleetTransaction, cohorts::cohort_of, stored_resources};
use crate::{
    model::fleet::{SetAsideTimes, Standing, Worker},
    store::{
        Error, Result, Store,
        search::contains_in_any_case,
        sql::{
            Rows, Sql, SqlText, chunks, columns, device_name, sql, stored_device, stored_target,
        },
    },
};

/// How far back [`Activity`] reaches.
pub const ACTIVE_MINUTES: i64 = 15;
const SECONDS_PER_MINUTE: f64 = 60.0;

/// A worker's new records.
#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    pub records: u64,
    pub failures: u64,
    /// The start of the minute in which the first came.
    pub since: f64,
}

/// How many registered workers are in each state.
#[derive(Debug, Clone, Copy, FromRow)]
pub struct WorkerCounts {
    pub alive: i64,
    pub set_aside: i64,
    pub silent: i64,
    pub stopped: i64,
}

#[derive(FromRow)]
struct WorkerRow {
    name: String,
    device: String,
    /// A JSON array of the lists in [`TakenWork`].
    takes_json: String,
    resources: String,
    timeout: f64,
    heartbeat_time: f64,
    stopped: i64,
    strikes: String,
    error: String,
    set_aside_time: f64,
    probe_time: f64,
}

/// The column `takes_json`. Serde reads an array into the fields in this order.
#[derive(Deserialize)]
struct TakenWork {
    targets: Vec<String>,
    tuners: Vec<String>,
    toolchains: Vec<String>,
    /// Release 1 did not write it.
    #[serde(default)]
    confirms: Vec<String>,
}

#[derive(FromRow)]
struct ActivityRow {
    worker: String,
    first_minute: i64,
    #[sqlx(try_from = "i64")]
    records: u64,
    #[sqlx(try_from = "i64")]
    failures: u64,
}

impl WorkerRow {
    fn into_worker(self) -> Result<Worker> {
        let takes: TakenWork = serde_json::from_str(&self.takes_json).map_err(Error::damaged)?;
        let targets = takes.targets.iter().map(|text| stored_target(text));
        let strikes = self.strikes.split_whitespace().map(str::parse::<i64>);
        let times = SetAsideTimes {
            since: self.set_aside_time,
            probe_time: self.probe_time,
        };
        let standing = Standing {
            strikes: strikes.try_collect().map_err(Error::damaged)?,
            error: self.error,
            set_aside: (self.probe_time > 0.0).then_some(times),
        };
        Ok(Worker {
            name: self.name,
            device: stored_device(&self.device)?,
            targets: targets.try_collect()?,
            tuners: takes.tuners,
            toolchains: takes.toolchains,
            confirms: takes.confirms,
            resources: stored_resources(&self.resources)?,
            timeout: self.timeout,
            heartbeat_time: self.heartbeat_time,
            is_stopped: self.stopped != 0,
            standing,
        })
    }
}

impl Store {
    /// How many registered workers are in each state at `now`.
    pub async fn worker_counts(&self, now: f64) -> Result<WorkerCounts> {
        let query = sql!(
            "SELECT count(CASE WHEN {is_live} AND probe_time = 0 THEN 1 END) AS alive,
                    count(CASE WHEN {is_live} AND probe_time > 0 THEN 1 END) AS set_aside,
                    count(CASE WHEN stopped = 0 AND NOT ({is_live}) THEN 1 END) AS silent,
                    count(CASE WHEN stopped <> 0 THEN 1 END) AS stopped
             FROM workers",
            is_live = is_live(now),
        );
        query.fetch_one(&mut *self.reader().await?).await
    }
}

impl FleetTransaction<'_> {
    /// Those of `names` that are registered.
    pub async fn workers(&mut self, names: &[String]) -> Result<Vec<Worker>> {
        let is_named = sql!("name IN {names}", names = Sql::list(names));
        self.workers_where(is_named).await
    }

    pub(super) async fn workers_where(&mut self, condition: Sql) -> Result<Vec<Worker>> {
        let query = sql!(
            "SELECT name, device, takes_json, resources, timeout, heartbeat_time, stopped,
                    strikes, error, set_aside_time, probe_time
             FROM workers WHERE {condition}",
            condition,
        );
        let rows: Vec<WorkerRow> = self.read(query).await?;
        rows.into_iter().map(WorkerRow::into_worker).collect()
    }

    /// Up to `limit` names after `after` that are registered or have sent records lately, in order.
    ///
    /// Each of `words` must be part of the name, or of the device that it is registered with.
    pub async fn worker_names(
        &mut self,
        words: &[String],
        after: &str,
        limit: usize,
    ) -> Result<Vec<String>> {
        // Each half has the limit too, or PostgreSQL would read them whole. Adding zero makes both
        // engines go by the names.
        let query = sql!(
            "SELECT name FROM (
                 SELECT name FROM workers WHERE name > {after} AND {worker_has_words}
                 ORDER BY name LIMIT {limit}
             ) registered
             UNION
             SELECT worker FROM (
                 SELECT DISTINCT worker FROM activity
                 WHERE worker > {after} AND {name_has_words} AND minute + 0 > {expired_minute}
                 ORDER BY worker LIMIT {limit}
             ) sending
             ORDER BY name LIMIT {limit}",
            after,
            worker_has_words = contains_all(SqlText("name || ' ' || device"), words),
            name_has_words = contains_all(SqlText("worker"), words),
            expired_minute = self.expired_minute(),
            limit,
        );
        self.read_column(query).await
    }

    pub async fn save_worker(&mut self, worker: &Worker) -> Result<()> {
        let set_aside = worker.standing.set_aside;
        let row = columns![
            name = &worker.name,
            device = device_name(worker.device.as_ref()),
            takes_json = takes_json(worker),
            cohort = cohort_of(worker),
            resources = worker.resources.to_string(),
            timeout = worker.timeout,
            heartbeat_time = worker.heartbeat_time,
            stopped = i64::from(worker.is_stopped),
            strikes = worker.standing.strikes.iter().join(" "),
            error = &worker.standing.error,
            set_aside_time = set_aside.map_or(0.0, |times| times.since),
            probe_time = set_aside.map_or(0.0, |times| times.probe_time),
        ];
        let upsert = sql!(
            "INSERT INTO {worker}
             ON CONFLICT (name) DO UPDATE
             SET device = excluded.device,
                 takes_json = excluded.takes_json,
                 cohort = excluded.cohort,
                 resources = excluded.resources,
                 timeout = excluded.timeout,
                 heartbeat_time = excluded.heartbeat_time,
                 stopped = excluded.stopped,
                 strikes = excluded.strikes,
                 error = excluded.error,
                 set_aside_time = excluded.set_aside_time,
                 probe_time = excluded.probe_time",
            worker = Rows::of([row]).for_insert("workers"),
        );
        self.execute(upsert).await
    }

    /// Stores when each worker was last heard from. No worker may be given twice.
    pub async fn save_heartbeats(&mut self, workers: &[&Worker]) -> Result<()> {
        let row = |worker: &&Worker| columns![name = &worker.name, time = worker.heartbeat_time];
        for workers in chunks(workers) {
            let update = sql!(
                "WITH {heard}
                 UPDATE workers SET heartbeat_time = heard.time, stopped = 0
                 FROM heard WHERE workers.name = heard.name",
                heard = Rows::of(workers.iter().map(row)).into_table("heard"),
            );
            self.execute(update).await?;
        }
        Ok(())
    }

    /// Forgets a worker's registration, and how many records it has sent.
    pub async fn remove_worker(&mut self, name: &str) -> Result<()> {
        let unregister = sql!("DELETE FROM workers WHERE name = {name}", name);
        self.execute(unregister).await?;
        let forget_activity = sql!("DELETE FROM activity WHERE worker = {name}", name);
        self.execute(forget_activity).await
    }

    /// Forgets the workers that were last heard from before `time`.
    pub async fn forget_workers(&mut self, time: f64) -> Result<()> {
        let forget = sql!("DELETE FROM workers WHERE heartbeat_time < {time}", time);
        self.execute(forget).await
    }

    pub async fn count_workers(&mut self) -> Result<usize> {
        let count = sql!("SELECT count(*) FROM workers");
        Ok(self.read_number(count).await? as usize)
    }

    /// What each of `names` has sent lately, if it has sent anything.
    pub async fn activity(&mut self, names: &[String]) -> Result<HashMap<String, Activity>> {
        let query = sql!(
            "SELECT worker, min(minute) AS first_minute,
                    CAST(sum(records) AS BIGINT) AS records,
                    CAST(sum(failures) AS BIGINT) AS failures
             FROM activity WHERE minute + 0 > {expired_minute} AND worker IN {names}
             GROUP BY worker",
            expired_minute = self.expired_minute(),
            names = Sql::list(names),
        );
        let mut by_worker = HashMap::new();
        for row in self.read::<ActivityRow>(query).await? {
            let activity = Activity {
                records: row.records,
                failures: row.failures,
                since: SECONDS_PER_MINUTE * row.first_minute as f64,
            };
            by_worker.insert(row.worker, activity);
        }
        Ok(by_worker)
    }

    /// Adds to the present minute, and forgets the minutes that no longer count.
    ///
    /// No name may be given twice.
    pub async fn add_activity(&mut self, sent: &[(String, Activity)]) -> Result<()> {
        for chunk in chunks(sent) {
            self.execute(add_to_minute(chunk, self.minute())).await?;
        }
        let forget = sql!(
            "DELETE FROM activity WHERE minute <= {expired_minute}",
            expired_minute = self.expired_minute()
        );
        self.execute(forget).await
    }

    fn minute(&self) -> i64 {
        (self.now / SECONDS_PER_MINUTE) as i64
    }

    /// The latest minute whose activity no longer counts.
    fn expired_minute(&self) -> i64 {
        self.minute() - ACTIVE_MINUTES
    }
}

/// The column that [`TakenWork`] reads.
pub(super) fn takes_json(worker: &Worker) -> String {
    let targets: Vec<&str> = worker.targets.iter().map(|target| target.text()).collect();
    serde_json::json!([targets, worker.tuners, worker.toolchains, worker.confirms]).to_string()
}

/// It must agree with [`Worker::state`].
pub(super) fn is_live(now: f64) -> Sql {
    sql!("stopped = 0 AND heartbeat_time + timeout > {now}", now)
}

fn contains_all(text: SqlText, words: &[String]) -> Sql {
    Sql::all(
        words
            .iter()
            .map(|word| contains_in_any_case(text.into(), word)),
    )
}

fn add_to_minute(sent: &[(String, Activity)], minute: i64) -> Sql {
    let rows = sent.iter().map(|(worker, activity)| {
        columns![
            worker = worker,
            minute = minute,
            records = activity.records.cast_signed(),
            failures = activity.failures.cast_signed(),
        ]
    });
    sql!(
        "INSERT INTO {activity}
         ON CONFLICT (worker, minute) DO UPDATE
         SET records = activity.records + excluded.records,
             failures = activity.failures + excluded.failures",
        activity = Rows::of(rows).for_insert("activity"),
    )
}
