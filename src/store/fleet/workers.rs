//! Registered workers, and how many records each name has sent lately.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use sqlx::FromRow;

use super::{FleetTransaction, stored_resources};
use crate::{
    model::fleet::Worker,
    store::{
        Error, Result, Store,
        conditions::contains,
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
    pub silent: i64,
}

#[derive(FromRow)]
struct WorkerRow {
    name: String,
    device: String,
    /// A JSON array of three lists: the targets, the tuners and the toolchains that it takes.
    takes_json: String,
    resources: String,
    timeout: f64,
    heartbeat_time: f64,
}

/// The column `takes_json`. Serde reads an array into the fields in this order.
#[derive(Deserialize)]
struct TakenWork {
    targets: Vec<String>,
    tuners: Vec<String>,
    toolchains: Vec<String>,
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
        Ok(Worker {
            name: self.name,
            device: stored_device(&self.device)?,
            targets: targets.try_collect()?,
            tuners: takes.tuners,
            toolchains: takes.toolchains,
            resources: stored_resources(&self.resources)?,
            timeout: self.timeout,
            heartbeat_time: self.heartbeat_time,
        })
    }
}

impl Store {
    /// How many registered workers are alive at `now`, and how many have fallen silent.
    pub async fn worker_counts(&self, now: f64) -> Result<WorkerCounts> {
        let query = sql!(
            "SELECT count(CASE WHEN heartbeat_time + timeout > {now} THEN 1 END) AS alive,
                    count(CASE WHEN heartbeat_time + timeout <= {now} THEN 1 END) AS silent
             FROM workers",
            now,
        );
        query.fetch_one(&mut *self.reader().await?).await
    }
}

impl FleetTransaction<'_> {
    /// Those of `names` that are registered.
    pub async fn workers(&mut self, names: &[String]) -> Result<Vec<Worker>> {
        let query = sql!(
            "SELECT name, device, takes_json, resources, timeout, heartbeat_time
             FROM workers WHERE name IN {names}",
            names = Sql::list(names),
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
        let query = sql!(
            "SELECT name FROM workers WHERE name > {after} AND {worker_has_words}
             UNION
             SELECT worker FROM activity
             WHERE worker > {after} AND {name_has_words} AND minute > {expired_minute}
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
        let targets: Vec<&str> = worker.targets.iter().map(|target| target.text()).collect();
        let takes = serde_json::json!([targets, worker.tuners, worker.toolchains]);
        let row = columns![
            name = &worker.name,
            device = device_name(worker.device.as_ref()),
            takes_json = takes.to_string(),
            resources = worker.resources.to_string(),
            timeout = worker.timeout,
            heartbeat_time = worker.heartbeat_time,
        ];
        let upsert = sql!(
            "INSERT INTO {worker}
             ON CONFLICT (name) DO UPDATE
             SET device = excluded.device,
                 takes_json = excluded.takes_json,
                 resources = excluded.resources,
                 timeout = excluded.timeout,
                 heartbeat_time = excluded.heartbeat_time",
            worker = Rows::of([row]).for_insert("workers"),
        );
        self.execute(upsert).await
    }

    /// Forgets the workers that were last heard from before `time`.
    ///
    /// Gives the number of workers that are left, other than `name`.
    pub async fn forget_workers(&mut self, time: f64, name: &str) -> Result<usize> {
        let forget = sql!("DELETE FROM workers WHERE heartbeat_time < {time}", time);
        self.execute(forget).await?;
        let count_others = sql!("SELECT count(*) FROM workers WHERE name <> {name}", name);
        Ok(self.read_number(count_others).await? as usize)
    }

    /// What each of `names` has sent lately, if it has sent anything.
    pub async fn activity(&mut self, names: &[String]) -> Result<HashMap<String, Activity>> {
        let query = sql!(
            "SELECT worker, min(minute) AS first_minute,
                    CAST(sum(records) AS BIGINT) AS records,
                    CAST(sum(failures) AS BIGINT) AS failures
             FROM activity WHERE minute > {expired_minute} AND worker IN {names}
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

fn contains_all(text: SqlText, words: &[String]) -> Sql {
    Sql::all(words.iter().map(|word| contains(text, word)))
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
