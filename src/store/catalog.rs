//! Lists of what is stored. Counts come from the series, so they cost nothing per record.

use std::{ops::RangeInclusive, sync::Arc};

use sqlx::Row;

use super::{
    Error, Result, Series, Store,
    selection::{push_device_condition, push_workload_conditions},
    series::{WORKLOAD_COLUMNS, workload},
    sql::Sql,
};
use crate::model::{
    ContextId, Device, DeviceFilter, Filter, LookupHash, Revision, Workload, WorkloadId,
};

#[derive(Debug)]
pub struct StoredWorkload {
    /// Its number in the order in which workloads were first stored.
    pub seq: i64,
    pub workload: Workload,
}

/// How many visible records a series had at a revision.
#[derive(Debug)]
pub struct SeriesCounts {
    pub series: Arc<Series>,
    pub records: u64,
    pub failures: u64,
}

#[derive(Debug)]
pub struct DeviceCounts {
    pub device: Option<Device>,
    pub records: u64,
    pub failures: u64,
    pub workloads: u64,
}

/// Appends the table `s`: the series that had visible records at `revision`, with their counts then.
pub(super) fn push_series_at(sql: &mut Sql, revision: Revision) -> &mut Sql {
    sql.push(
        "(SELECT s.seq, s.workload, s.device, s.device_folded, s.records - coalesce(later.records, 0) AS records,
          s.failures - coalesce(later.failures, 0) AS failures
          FROM series s LEFT JOIN (
              SELECT series, CAST(sum(records) AS BIGINT) AS records, CAST(sum(failures) AS BIGINT) AS failures
              FROM changes WHERE revision > ",
    );
    sql.bind(revision)
        .push(" GROUP BY series) later ON later.series = s.seq");
    sql.push(" WHERE s.records > coalesce(later.records, 0)) s")
        .plan_afresh()
}

impl Store {
    /// Up to `limit` workloads after the number `after`, each with its number, that the filter's workload parts and
    /// device choose and that had records at `revision`.
    pub async fn workloads(
        &self,
        filter: &Filter,
        revision: Revision,
        after: i64,
        limit: usize,
    ) -> Result<Vec<StoredWorkload>> {
        let mut sql = self.sql("SELECT ");
        sql.push(WORKLOAD_COLUMNS)
            .push(", w.seq FROM workloads w WHERE w.seq > ")
            .bind(after);
        push_workload_conditions(&mut sql, filter);
        // Only a series that has changed since the revision needs its history read.
        sql.push(" AND EXISTS (SELECT 1 FROM series s WHERE s.workload = w.seq");
        push_device_condition(&mut sql, &filter.device);
        sql.push(" AND CASE WHEN s.changed <= ")
            .bind(revision)
            .push(" THEN s.records > 0 ELSE s.seq IN (SELECT s.seq FROM ");
        push_series_at(&mut sql, revision)
            .push(") END) ORDER BY w.seq LIMIT ")
            .bind(limit as i64);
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

    /// The series of these workloads that had records at `revision`, in the order in which they were first stored.
    pub async fn series_counts(
        &self,
        workloads: &[WorkloadId],
        device: &DeviceFilter,
        revision: Revision,
    ) -> Result<Vec<SeriesCounts>> {
        let mut sql = self.sql("SELECT s.seq, s.records, s.failures FROM workloads w JOIN ");
        push_series_at(&mut sql, revision).push(" ON s.workload = w.seq WHERE w.id");
        sql.is_in_numbers(&workloads.iter().map(|id| id.0 as i64).collect::<Vec<_>>());
        push_device_condition(&mut sql, device);
        sql.push(" ORDER BY s.seq");
        let connection = &mut *self.reader().await?;
        let rows = sql.fetch(connection).await?;
        let rows = rows
            .iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?)));
        let rows: Vec<(i64, i64, i64)> = rows.collect::<Result<_>>()?;
        let series = self
            .series(connection, rows.iter().map(|row| row.0))
            .await?;
        let tally = |(seq, records, failures)| SeriesCounts {
            series: series[&seq].clone(),
            records: records as u64,
            failures: failures as u64,
        };
        Ok(rows.into_iter().map(tally).collect())
    }

    /// Up to `limit` devices whose folded names come after `after`. The records with no device come first.
    pub async fn devices(
        &self,
        revision: Revision,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<DeviceCounts>> {
        let mut sql = self.sql(
            "SELECT min(s.device), CAST(sum(s.records) AS BIGINT), CAST(sum(s.failures) AS BIGINT),
             count(DISTINCT s.workload) FROM ",
        );
        push_series_at(&mut sql, revision);
        if let Some(after) = after {
            sql.push(" WHERE s.device_folded > ").bind(after);
        }
        sql.push(" GROUP BY s.device_folded ORDER BY s.device_folded LIMIT ")
            .bind(limit as i64);
        let tally = |row: &sqlx::any::AnyRow| {
            let count = |column: usize| row.try_get::<i64, _>(column).map(|count| count as u64);
            let device = Device::parse(&row.try_get::<String, _>(0)?).map_err(Error::damaged)?;
            Ok(DeviceCounts {
                device,
                records: count(1)?,
                failures: count(2)?,
                workloads: count(3)?,
            })
        };
        self.read(sql).await?.iter().map(tally).collect()
    }

    /// Up to `limit` workloads with ids in a range, which must not cross 2^63.
    pub async fn workloads_by_id(
        &self,
        ids: RangeInclusive<u64>,
        limit: usize,
    ) -> Result<Vec<Workload>> {
        let mut sql = self.sql("SELECT ");
        sql.push(WORKLOAD_COLUMNS)
            .push(" FROM workloads w WHERE w.id BETWEEN ")
            .bind(*ids.start() as i64);
        sql.push(" AND ")
            .bind(*ids.end() as i64)
            .push(" ORDER BY w.id LIMIT ")
            .bind(limit as i64);
        self.read(sql).await?.iter().map(workload).collect()
    }

    pub async fn workloads_by_lookup(&self, lookup: LookupHash) -> Result<Vec<Workload>> {
        let mut sql = self.sql("SELECT ");
        sql.push(WORKLOAD_COLUMNS)
            .push(" FROM workloads w WHERE w.lookup = ")
            .bind(lookup.0 as i64);
        sql.push(" ORDER BY w.seq");
        self.read(sql).await?.iter().map(workload).collect()
    }

    pub async fn context(&self, id: ContextId) -> Result<Option<String>> {
        let mut sql = self.sql("SELECT body FROM contexts WHERE id = ");
        sql.bind(id.0.to_vec());
        let text =
            |row: sqlx::any::AnyRow| String::from_utf8(row.try_get(0)?).map_err(Error::damaged);
        self.read(sql).await?.pop().map(text).transpose()
    }

    /// The tensors last attached to a workload at or before `revision`.
    pub async fn attachment(
        &self,
        workload: WorkloadId,
        revision: Revision,
    ) -> Result<Option<Vec<u8>>> {
        let mut sql = self.sql("SELECT tensors FROM attachments WHERE workload = ");
        sql.bind(workload.0 as i64)
            .push(" AND revision <= ")
            .bind(revision)
            .push(" ORDER BY revision DESC LIMIT 1");
        Ok(self
            .read(sql)
            .await?
            .pop()
            .map(|row| row.try_get(0))
            .transpose()?)
    }

    /// The reason given for the retraction that made `revision`.
    pub async fn retraction_reason(&self, revision: Revision) -> Result<String> {
        let mut sql = self.sql("SELECT reason FROM retractions WHERE revision = ");
        sql.bind(revision);
        Ok(self
            .read(sql)
            .await?
            .pop()
            .map(|row| row.try_get(0))
            .transpose()?
            .unwrap_or_default())
    }
}
