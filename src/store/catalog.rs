//! How many records each series and each device had at a revision.
//!
//! The counts come from the series and the feed, so they cost nothing for each record.

use std::{collections::BTreeMap, sync::Arc};

use sqlx::FromRow;

use super::{
    Result, Series, Store,
    device_names::{device_condition, folded_device, listed_device},
    sql::{Sql, SqlText, sql},
};
use crate::model::{Device, DeviceFilter, Revision, WorkloadId};

/// How many visible records a series had at a revision.
#[derive(Debug, Clone)]
pub struct SeriesCounts {
    pub series: Arc<Series>,
    pub records: u64,
    pub failures: u64,
}

/// How many visible records a device had at a revision, and of how many workloads.
#[derive(Debug)]
pub struct DeviceCounts {
    pub device: Option<Device>,
    pub records: u64,
    pub failures: u64,
    pub workloads: u64,
}

#[derive(FromRow)]
struct SeriesCountsRow {
    seq: i64,
    #[sqlx(try_from = "i64")]
    records: u64,
    #[sqlx(try_from = "i64")]
    failures: u64,
}

#[derive(FromRow)]
struct DeviceCountsRow {
    device: String,
    #[sqlx(try_from = "i64")]
    records: u64,
    #[sqlx(try_from = "i64")]
    failures: u64,
    #[sqlx(try_from = "i64")]
    workloads: u64,
}

impl Store {
    /// [`Self::series_counts`] for each workload. One that has no such series is left out.
    pub async fn series_by_workload(
        &self,
        workloads: &[WorkloadId],
        device: &DeviceFilter,
        revision: Revision,
    ) -> Result<BTreeMap<WorkloadId, Vec<SeriesCounts>>> {
        let mut by_workload: BTreeMap<WorkloadId, Vec<SeriesCounts>> = BTreeMap::new();
        for counts in self.series_counts(workloads, device, revision).await? {
            let workload = counts.series.setup.workload.id;
            by_workload.entry(workload).or_default().push(counts);
        }
        Ok(by_workload)
    }

    /// The series of these workloads that had records at `revision`, in stored order.
    pub async fn series_counts(
        &self,
        workloads: &[WorkloadId],
        device: &DeviceFilter,
        revision: Revision,
    ) -> Result<Vec<SeriesCounts>> {
        let rules = self.rules(revision).await?;
        let query = sql!(
            "SELECT s.seq, s.records, s.failures
             FROM workloads w JOIN ({series_then}) s ON s.workload = w.seq
             WHERE w.id IN {workloads} AND {is_on_device}
             ORDER BY s.seq",
            series_then = series_at_revision(revision),
            workloads = Sql::list(workloads.iter().copied()),
            is_on_device = device_condition(device, &rules),
        );
        let connection = &mut *self.reader().await?;
        let rows: Vec<SeriesCountsRow> = query.fetch_all(connection).await?;
        let seqs = rows.iter().map(|row| row.seq).collect();
        let series = self.series(connection, seqs, revision).await?;

        let with_series = |row: SeriesCountsRow| SeriesCounts {
            series: series[&row.seq].clone(),
            records: row.records,
            failures: row.failures,
        };
        Ok(rows.into_iter().map(with_series).collect())
    }

    /// Up to `limit` devices whose folded names come after `after`.
    ///
    /// The records with no device are counted together, and come first.
    pub async fn devices(
        &self,
        revision: Revision,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<DeviceCounts>> {
        let rules = self.rules(revision).await?;
        let is_after = Sql::all(after.map(|after| sql!("s.joined > {after}", after)));
        let query = sql!(
            "SELECT min(s.device) AS device,
                    CAST(sum(s.records) AS BIGINT) AS records,
                    CAST(sum(s.failures) AS BIGINT) AS failures,
                    count(DISTINCT s.workload) AS workloads
             FROM (SELECT s.*, {folded_device} AS joined FROM ({series_then}) s) s
             WHERE {is_after}
             GROUP BY s.joined ORDER BY s.joined LIMIT {limit}",
            folded_device = folded_device(&rules),
            series_then = series_at_revision(revision),
            is_after,
            limit,
        );
        let mut devices = Vec::new();
        for row in self.read::<DeviceCountsRow>(query).await? {
            devices.push(DeviceCounts {
                device: listed_device(&row.device, &rules)?,
                records: row.records,
                failures: row.failures,
                workloads: row.workloads,
            });
        }
        Ok(devices)
    }
}

/// A query for every series with its counts at the head, which a long change has yet to raise.
pub(super) const SERIES_AT_HEAD: SqlText = SqlText(
    "SELECT s.seq, s.workload, s.device, s.device_folded,
            s.records - CASE WHEN s.changed <= (SELECT revision FROM head) THEN 0 ELSE (
                SELECT c.records FROM changes c WHERE c.revision = s.changed AND c.series = s.seq
            ) END AS records,
            s.failures - CASE WHEN s.changed <= (SELECT revision FROM head) THEN 0 ELSE (
                SELECT c.failures FROM changes c WHERE c.revision = s.changed AND c.series = s.seq
            ) END AS failures
     FROM series s",
);

/// Holds if the series `s` has visible records at the head.
pub(super) fn has_records_at_head() -> Sql {
    sql!(
        "EXISTS (SELECT 1 FROM ({SERIES_AT_HEAD}) shown WHERE shown.seq = s.seq AND records > 0)",
        SERIES_AT_HEAD
    )
}

/// A query for the series that had visible records at `revision`, with their counts then.
///
/// Those are the present counts, less all that later revisions have changed.
pub(super) fn series_at_revision(revision: Revision) -> Sql {
    let query = sql!(
        "SELECT s.seq, s.workload, s.device, s.device_folded,
                s.records - coalesce(later.records, 0) AS records,
                s.failures - coalesce(later.failures, 0) AS failures
         FROM series s LEFT JOIN (
             SELECT series,
                    CAST(sum(records) AS BIGINT) AS records,
                    CAST(sum(failures) AS BIGINT) AS failures
             FROM changes WHERE revision > {revision} GROUP BY series
         ) later ON later.series = s.seq
         WHERE s.records > coalesce(later.records, 0)",
        revision,
    );
    query.plan_afresh()
}
