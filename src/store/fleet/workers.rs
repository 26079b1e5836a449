//! Registered workers, and how many records each name has sent lately.

use std::collections::HashMap;

use sqlx::{Row, any::AnyRow};

use super::{FleetTransaction, count, device, resources};
use crate::{
    model::{Device, fleet::Worker},
    store::{
        Error, Result,
        search::push_contains,
        sql::{Sql, chunks},
    },
};

/// How far back [`Activity`] reaches.
pub const ACTIVE_MINUTES: i64 = 15;

/// A worker's new records.
#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    pub records: u64,
    pub failures: u64,
    /// The start of the minute in which the first came.
    pub since: f64,
}

impl FleetTransaction<'_> {
    /// Those of `names` that are registered.
    pub async fn workers(&mut self, names: &[String]) -> Result<Vec<Worker>> {
        let mut sql = self.sql(
            "SELECT name, device, takes_json, resources, timeout, heartbeat_time FROM workers",
        );
        sql.push(" WHERE name").is_in(names);
        self.fetch(sql)
            .await?
            .iter()
            .map(|row| self.worker_of(row))
            .collect()
    }

    /// Up to `limit` names after `after` that are registered or active, in order. Each word is in name or device.
    pub async fn worker_names(
        &mut self,
        words: &[String],
        after: &str,
        limit: usize,
    ) -> Result<Vec<String>> {
        let push_words = |sql: &mut Sql, text| {
            words
                .iter()
                .for_each(|word| push_contains(sql.push(" AND "), text, word))
        };
        let mut sql = self.sql("SELECT name FROM workers WHERE name > ");
        push_words(sql.bind(after), "name || ' ' || device");
        push_words(
            sql.push(" UNION SELECT worker FROM activity WHERE worker > ")
                .bind(after),
            "worker",
        );
        sql.push(" AND minute > ")
            .bind(self.minute() - ACTIVE_MINUTES)
            .push(" ORDER BY 1 LIMIT ")
            .bind(limit as i64);
        self.fetch(sql)
            .await?
            .iter()
            .map(|row| Ok(row.try_get(0)?))
            .collect()
    }

    pub async fn save_worker(&mut self, worker: &Worker) -> Result<()> {
        let targets: Vec<&str> = worker.targets.iter().map(|target| target.text()).collect();
        let takes = serde_json::json!([targets, worker.tuners, worker.toolchains]).to_string();
        let mut sql = self.sql(
            "INSERT INTO workers (name, device, takes_json, resources, timeout, heartbeat_time)",
        );
        sql.push(" VALUES (")
            .value(&worker.name)
            .value(worker.device.as_ref().map_or("", Device::name))
            .value(takes);
        sql.value(worker.resources.to_string()).value(worker.timeout).bind(worker.heartbeat_time).push(
            ") ON CONFLICT (name) DO UPDATE SET device = excluded.device, takes_json = excluded.takes_json,
             resources = excluded.resources, timeout = excluded.timeout, heartbeat_time = excluded.heartbeat_time",
        );
        self.execute(sql).await
    }

    /// Forgets the workers that were last heard from before `time`, and counts those that are left but for `name`.
    pub async fn forget_workers(&mut self, time: f64, name: &str) -> Result<usize> {
        let mut forget = self.sql("DELETE FROM workers WHERE heartbeat_time < ");
        forget.bind(time);
        self.execute(forget).await?;
        let mut others = self.sql("SELECT count(*) FROM workers WHERE name <> ");
        others.bind(name);
        Ok(self.number(others).await? as usize)
    }

    pub async fn activity(&mut self, names: &[String]) -> Result<HashMap<String, Activity>> {
        let mut sql = self.sql(
            "SELECT worker, min(minute) AS earliest, CAST(sum(records) AS BIGINT) AS records,
             CAST(sum(failures) AS BIGINT) AS failures FROM activity WHERE minute > ",
        );
        sql.bind(self.minute() - ACTIVE_MINUTES)
            .push(" AND worker")
            .is_in(names)
            .push(" GROUP BY worker");
        let read = |row: &AnyRow| {
            let since = 60.0 * count(row, "earliest")? as f64;
            Ok((
                row.try_get(0)?,
                Activity {
                    records: count(row, "records")?,
                    failures: count(row, "failures")?,
                    since,
                },
            ))
        };
        self.fetch(sql).await?.iter().map(read).collect()
    }

    /// Adds to the current minute, and drops the minutes that no longer count. Each name is given once.
    pub async fn add_activity(&mut self, sent: &[(String, Activity)]) -> Result<()> {
        let minute = self.minute();
        for chunk in chunks(sent) {
            let mut sql =
                self.sql("INSERT INTO activity (worker, minute, records, failures) VALUES ");
            sql.rows(chunk, |row, (worker, sent)| {
                row.value(worker)
                    .value(minute)
                    .value(sent.records as i64)
                    .value(sent.failures as i64);
            });
            sql.push(
                " ON CONFLICT (worker, minute) DO UPDATE SET records = activity.records + excluded.records,
                 failures = activity.failures + excluded.failures",
            );
            self.execute(sql).await?;
        }
        let mut sql = self.sql("DELETE FROM activity WHERE minute <= ");
        sql.bind(minute - ACTIVE_MINUTES);
        self.execute(sql).await
    }

    fn minute(&self) -> i64 {
        (self.now / 60.0) as i64
    }

    fn worker_of(&self, row: &AnyRow) -> Result<Worker> {
        let (targets, tuners, toolchains): (Vec<String>, _, _) =
            serde_json::from_str(&row.try_get::<String, _>("takes_json")?)
                .map_err(Error::damaged)?;
        Ok(Worker {
            name: row.try_get("name")?,
            device: device(row)?,
            targets: targets
                .iter()
                .map(|text| self.store.target(text))
                .collect::<Result<_>>()?,
            tuners,
            toolchains,
            resources: resources(row)?,
            timeout: row.try_get("timeout")?,
            heartbeat_time: row.try_get("heartbeat_time")?,
        })
    }
}
