//! Views over all series as they stand now. Their cost grows with the number of series, not of records.

use sqlx::{Row, any::AnyRow};

use super::{
    Error, Result, Store, StoredWorkload,
    search::{Searched, push_search},
    series::{WORKLOAD_COLUMNS, workload},
};
use crate::model::{Device, Search};

const SERIES: Searched = Searched {
    id: "w.id",
    tuner: "w.tuner",
    name: "w.name",
    text: "w.name_folded || ' ' || replace(w.key_json || w.tensors_json, ' ', '')",
};

/// One operator's workloads on one device.
#[derive(Debug)]
pub struct OperatorCounts {
    pub tuner: String,
    pub name: String,
    pub device: Option<Device>,
    pub tuned: u64,
    /// The workloads whose every record there failed.
    pub failed: u64,
}

impl Store {
    pub async fn record_count(&self) -> Result<u64> {
        let sql = self.sql("SELECT CAST(coalesce(sum(records), 0) AS BIGINT) FROM series");
        Ok(sql.number(&mut *self.reader().await?).await? as u64)
    }

    /// Up to `limit` of the devices that have records, by name. It is much quicker than counting each one's.
    pub async fn device_names(&self, limit: usize) -> Result<Vec<Option<Device>>> {
        let mut sql = self.sql("SELECT DISTINCT device FROM series WHERE records > 0 LIMIT ");
        sql.bind(limit as i64);
        let device =
            |row: &AnyRow| Device::parse(&row.try_get::<String, _>(0)?).map_err(Error::damaged);
        let mut devices = self
            .read(sql)
            .await?
            .iter()
            .map(device)
            .collect::<Result<Vec<_>>>()?;
        devices.sort_by(|a, b| {
            a.as_ref()
                .map(Device::folded)
                .cmp(&b.as_ref().map(Device::folded))
        });
        devices.dedup();
        Ok(devices)
    }

    /// The first `limit`, by tuner and name.
    pub async fn operator_counts(
        &self,
        search: &Search,
        limit: usize,
    ) -> Result<Vec<OperatorCounts>> {
        let mut sql = self.sql(
            "SELECT w.tuner, w.name, min(s.device), count(DISTINCT w.seq),
             count(DISTINCT CASE WHEN s.records > s.failures THEN w.seq END)
             FROM series s JOIN workloads w ON w.seq = s.workload WHERE s.records > 0",
        );
        push_search(&mut sql, search, &SERIES);
        sql.push(" GROUP BY w.tuner, w.name, s.device_folded");
        sql.push(" ORDER BY w.tuner, w.name, s.device_folded LIMIT ")
            .bind(limit as i64)
            .plan_afresh();
        let tally = |row: &AnyRow| {
            let device = Device::parse(&row.try_get::<String, _>(2)?).map_err(Error::damaged)?;
            let (all, tuned) = (
                row.try_get::<i64, _>(3)? as u64,
                row.try_get::<i64, _>(4)? as u64,
            );
            Ok(OperatorCounts {
                tuner: row.try_get(0)?,
                name: row.try_get(1)?,
                device,
                tuned,
                failed: all - tuned,
            })
        };
        self.read(sql).await?.iter().map(tally).collect()
    }

    /// Up to `limit` workloads after the number `after`, each with its number. With `only_failed`, those whose every
    /// record on some device that fits has failed.
    pub async fn search_workloads(
        &self,
        search: &Search,
        only_failed: bool,
        after: i64,
        limit: usize,
    ) -> Result<Vec<StoredWorkload>> {
        let mut sql = self.sql("SELECT ");
        sql.push(WORKLOAD_COLUMNS)
            .push(", w.seq FROM workloads w WHERE w.seq > ")
            .bind(after);
        sql.push(" AND EXISTS (SELECT 1 FROM series s WHERE s.workload = w.seq AND s.records > 0");
        push_search(&mut sql, search, &SERIES);
        if only_failed {
            sql.push(" GROUP BY s.device_folded HAVING sum(s.records) = sum(s.failures)");
        }
        sql.push(") ORDER BY w.seq LIMIT ")
            .bind(limit as i64)
            .plan_afresh();
        self.read(sql)
            .await?
            .iter()
            .map(|row| {
                Ok(StoredWorkload {
                    seq: row.try_get("seq")?,
                    workload: workload(row)?,
                })
            })
            .collect()
    }
}
