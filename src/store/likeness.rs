//! Finds the series by which machines are compared with each other.

use std::sync::Arc;

use sqlx::FromRow;

use super::{
    Result, Series, Store,
    catalog::series_at_revision,
    device_names::{device_condition, is_indexed_under},
    sql::{Sql, sql},
};
use crate::model::{Device, DeviceFilter, Revision, WorkloadId};

/// A workload that a device has records of.
#[derive(Debug, Clone, Copy, FromRow)]
pub struct DeviceWorkload {
    pub id: WorkloadId,
    seq: i64,
}

/// A series with a record that did not fail.
pub struct WorkingSeries {
    pub series: Arc<Series>,
    /// A revision at which its records were the same as at the one that was read.
    pub same_at: Revision,
}

impl Store {
    /// The first `limit` workloads to be stored, of those that the device had at the revision.
    pub async fn first_workloads_of(
        &self,
        device: &Device,
        revision: Revision,
        limit: usize,
    ) -> Result<Vec<DeviceWorkload>> {
        let rules = self.rules(revision).await?;
        let device = rules.device(device);
        // Release 1 told more names apart than the index does.
        let is_on_device = Sql::all([
            is_indexed_under(device.names().iter().map(Device::underscored)),
            device_condition(&DeviceFilter::Named(device), &rules),
        ]);
        let query = sql!(
            "SELECT w.id, w.seq FROM workloads w WHERE w.seq IN (
                 SELECT DISTINCT s.workload FROM ({series_then}) s WHERE {is_on_device}
                 ORDER BY s.workload LIMIT {limit}
             )",
            series_then = series_at_revision(revision),
            is_on_device,
            limit,
        );
        self.read(query).await
    }

    /// Those of the workloads on these devices, and perhaps on others, in stored order.
    pub async fn working_series(
        &self,
        workloads: &[DeviceWorkload],
        devices: &[Option<&Device>],
        revision: Revision,
    ) -> Result<Vec<WorkingSeries>> {
        #[derive(FromRow)]
        struct WorkingRow {
            seq: i64,
            changed: Revision,
        }

        let mut names = Vec::new();
        for device in devices {
            match device {
                Some(device) => names.extend(device.names().iter().map(Device::underscored)),
                None => names.push(""),
            }
        }
        let query = sql!(
            "SELECT s.seq, (SELECT changed FROM series WHERE series.seq = s.seq) AS changed
             FROM ({series_then}) s
             WHERE s.workload IN {workloads} AND {is_on_devices} AND s.records > s.failures
             ORDER BY s.seq",
            series_then = series_at_revision(revision),
            workloads = Sql::list(workloads.iter().map(|workload| workload.seq)),
            is_on_devices = is_indexed_under(names),
        );
        let connection = &mut *self.reader().await?;
        let rows: Vec<WorkingRow> = query.fetch_all(connection).await?;
        let seqs = rows.iter().map(|row| row.seq).collect();
        let series = self.series(connection, seqs, revision).await?;

        let working = |row: WorkingRow| WorkingSeries {
            series: series[&row.seq].clone(),
            same_at: row.changed.min(revision),
        };
        Ok(rows.into_iter().map(working).collect())
    }
}
