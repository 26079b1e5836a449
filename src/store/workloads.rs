//! Finds stored workloads: by id, by key, by family, or a page at a time.

use std::ops::RangeInclusive;

use sqlx::FromRow;

use super::{
    Error, Result, Store,
    catalog::series_at_revision,
    conditions::{WorkloadAndDevice, id_in_range},
    device_names::device_condition,
    sql::{Sql, SqlText, sql, stored_key},
};
use crate::model::{Filter, LookupHash, Revision, Workload, WorkloadId, id_rules};

/// The columns of a [`WorkloadRow`], from `workloads w`.
pub(super) const WORKLOAD_COLUMNS: SqlText =
    SqlText("w.id, w.tuner, w.key_json, w.variant, w.name, w.family, w.tensors_json");

#[derive(Debug)]
pub struct StoredWorkload {
    /// Its number in the order in which workloads were first stored.
    pub seq: i64,
    pub workload: Workload,
}

#[derive(FromRow)]
pub(super) struct WorkloadRow {
    id: WorkloadId,
    tuner: String,
    key_json: String,
    variant: String,
    name: String,
    family: String,
    tensors_json: String,
}

impl WorkloadRow {
    pub fn into_workload(self) -> Result<Workload> {
        let bare = BareWorkloadRow {
            workload: self.id,
            tuner: self.tuner,
            key_json: self.key_json,
            variant: self.variant,
            name: self.name,
        };
        Ok(Workload {
            family: self.family,
            tensors: serde_json::from_str(&self.tensors_json).map_err(Error::damaged)?,
            ..bare.into_workload()?
        })
    }
}

/// The columns by which a miss, a job or a suite's entry gives a workload that need not be stored.
#[derive(FromRow)]
pub(super) struct BareWorkloadRow {
    workload: WorkloadId,
    tuner: String,
    key_json: String,
    variant: String,
    name: String,
}

impl BareWorkloadRow {
    /// It has no family and no tensors.
    pub fn into_workload(self) -> Result<Workload> {
        let key = stored_key(&self.key_json)?;
        Ok(Workload {
            id: self.workload,
            spelling_ids: WorkloadId::of_spellings(&self.tuner, &key, &self.variant),
            tuner: self.tuner,
            key,
            variant: self.variant,
            name: self.name,
            family: String::new(),
            tensors: Vec::new(),
        })
    }
}

#[derive(FromRow)]
struct StoredWorkloadRow {
    seq: i64,
    #[sqlx(flatten)]
    workload: WorkloadRow,
}

impl Store {
    /// Up to `limit` workloads after the number `after` that had records at `revision`.
    ///
    /// Only the filter's conditions on the workload and the device count.
    pub async fn workloads(
        &self,
        filter: &Filter,
        revision: Revision,
        after: i64,
        limit: usize,
    ) -> Result<Vec<StoredWorkload>> {
        let WorkloadAndDevice { workload, device } = WorkloadAndDevice::of(filter);
        let device = device_condition(device, &self.rules(revision).await?);
        // Only a series that has changed since the revision needs its history read.
        let is_listed = sql!(
            "{workload} AND EXISTS (
                 SELECT 1 FROM series s
                 WHERE s.workload = w.seq AND {device}
                   AND CASE WHEN s.changed <= {revision} THEN s.records > 0
                            ELSE s.seq IN (SELECT earlier.seq FROM ({series_then}) earlier) END
             )",
            workload,
            device,
            revision,
            series_then = series_at_revision(revision),
        );
        self.page_of_workloads(is_listed, after, limit).await
    }

    /// Up to `limit` workloads with ids in a range, which must not cross 2^63.
    pub async fn workloads_by_id(
        &self,
        ids: RangeInclusive<u64>,
        limit: usize,
    ) -> Result<Vec<Workload>> {
        let query = sql!(
            "SELECT {WORKLOAD_COLUMNS} FROM workloads w WHERE {is_in_range}
             ORDER BY w.id LIMIT {limit}",
            WORKLOAD_COLUMNS,
            is_in_range = id_in_range(SqlText("w.id"), &ids),
            limit,
        );
        self.read_workloads(query).await
    }

    /// The workloads whose keys have this hash, in stored order.
    pub async fn workloads_by_lookup(&self, lookup: LookupHash) -> Result<Vec<Workload>> {
        let query = sql!(
            "SELECT {WORKLOAD_COLUMNS} FROM workloads w WHERE w.lookup = {lookup} ORDER BY w.seq",
            WORKLOAD_COLUMNS,
            lookup,
        );
        self.read_workloads(query).await
    }

    /// The first `limit` workloads of a family, in stored order, whether they have records or not.
    pub async fn family(&self, tuner: &str, family: &str, limit: usize) -> Result<Vec<WorkloadId>> {
        let spellings = id_rules::joined_spellings(tuner, family)
            .into_iter()
            .flatten();
        let query = sql!(
            "SELECT id FROM workloads WHERE tuner = {tuner} AND family IN {names}
             ORDER BY seq LIMIT {limit}",
            tuner,
            names = Sql::list(spellings.chain([family.to_owned()])),
            limit,
        );
        self.read_column(query).await
    }

    /// The first `limit` of a tuner's families, in order.
    pub async fn families(&self, tuner: &str, limit: usize) -> Result<Vec<String>> {
        let query = sql!(
            "SELECT DISTINCT family FROM workloads WHERE tuner = {tuner}
             ORDER BY family LIMIT {limit}",
            tuner,
            limit,
        );
        self.read_column(query).await
    }

    /// The number and the id of each of a tuner's workloads that has one of these lookup hashes.
    pub async fn ids_by_lookup(
        &self,
        tuner: &str,
        lookups: &[LookupHash],
    ) -> Result<Vec<(i64, WorkloadId)>> {
        #[derive(FromRow)]
        struct IdRow {
            seq: i64,
            id: WorkloadId,
        }

        let query = sql!(
            "SELECT seq, id FROM workloads WHERE lookup IN {lookups} AND tuner = {tuner}",
            lookups = Sql::list(lookups.iter().copied()),
            tuner,
        );
        let rows: Vec<IdRow> = self.read(query).await?;
        Ok(rows.into_iter().map(|row| (row.seq, row.id)).collect())
    }

    /// The first `limit` names of the tuners that have workloads, in order.
    pub async fn tuners(&self, limit: usize) -> Result<Vec<String>> {
        let query = sql!(
            "SELECT DISTINCT tuner FROM workloads ORDER BY tuner LIMIT {limit}",
            limit
        );
        self.read_column(query).await
    }

    /// Up to `limit` workloads `w` after the number `after` for which `is_listed` holds.
    pub(super) async fn page_of_workloads(
        &self,
        is_listed: Sql,
        after: i64,
        limit: usize,
    ) -> Result<Vec<StoredWorkload>> {
        let query = sql!(
            "SELECT w.seq, {WORKLOAD_COLUMNS} FROM workloads w
             WHERE w.seq > {after} AND {is_listed}
             ORDER BY w.seq LIMIT {limit}",
            WORKLOAD_COLUMNS,
            after,
            is_listed,
            limit,
        );
        let mut page = Vec::new();
        for row in self.read::<StoredWorkloadRow>(query.plan_afresh()).await? {
            page.push(StoredWorkload {
                seq: row.seq,
                workload: row.workload.into_workload()?,
            });
        }
        Ok(page)
    }

    async fn read_workloads(&self, query: Sql) -> Result<Vec<Workload>> {
        let rows: Vec<WorkloadRow> = self.read(query).await?;
        rows.into_iter().map(WorkloadRow::into_workload).collect()
    }
}
