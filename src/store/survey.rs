//! Views over all series at the head. Their cost grows with the number of series, not of records.

use sqlx::FromRow;

use super::{
    Result, Store, StoredWorkload,
    catalog::SERIES_AT_HEAD,
    device_names::{folded_device, listed_device},
    search::SearchedColumns,
    sql::{Sql, SqlText, sql},
};
use crate::model::{Device, Rules, Search};

const SEARCHED: SearchedColumns = SearchedColumns {
    workload_id: SqlText("w.id"),
    tuner: SqlText("w.tuner"),
    name: SqlText("w.name"),
    // The folded name is here because SQLite's `lower` changes only ASCII letters.
    other_text: SqlText("w.name_folded || ' ' || replace(w.key_json || w.tensors_json, ' ', '')"),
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

#[derive(FromRow)]
struct OperatorCountsRow {
    tuner: String,
    name: String,
    device: String,
    #[sqlx(try_from = "i64")]
    tried: u64,
    #[sqlx(try_from = "i64")]
    tuned: u64,
}

impl Store {
    /// How many visible records there are.
    pub async fn record_count(&self) -> Result<u64> {
        let query = sql!(
            "SELECT CAST(coalesce(sum(records), 0) AS BIGINT) FROM ({SERIES_AT_HEAD}) s",
            SERIES_AT_HEAD
        );
        Ok(self.read_number(query).await?.cast_unsigned())
    }

    /// Up to `limit` of the devices that have records, sorted by name.
    ///
    /// It is much quicker than [`Self::devices`], because it counts nothing.
    pub async fn device_names(&self, limit: usize) -> Result<Vec<Option<Device>>> {
        let rules = self.latest_rules().await?;
        let query = sql!(
            "SELECT DISTINCT device FROM ({SERIES_AT_HEAD}) s WHERE records > 0 LIMIT {limit}",
            SERIES_AT_HEAD,
            limit
        );
        let mut devices = Vec::new();
        for name in self.read_column::<String>(query).await? {
            devices.push(listed_device(&name, &rules)?);
        }
        devices.sort_by_cached_key(|device| device.as_ref().map(|name| name.folded().to_owned()));
        devices.dedup();
        Ok(devices)
    }

    /// The first `limit` pairs of an operator and a device, by tuner, name and device.
    pub async fn operator_counts(
        &self,
        search: &Search,
        limit: usize,
    ) -> Result<Vec<OperatorCounts>> {
        let rules = self.latest_rules().await?;
        let query = sql!(
            "SELECT w.tuner, w.name, min(s.device) AS device,
                    count(DISTINCT w.seq) AS tried,
                    count(DISTINCT CASE WHEN s.records > s.failures THEN w.seq END) AS tuned
             FROM ({joined_series}) s JOIN workloads w ON w.seq = s.workload
             WHERE s.records > 0 AND {is_found}
             GROUP BY w.tuner, w.name, s.joined
             ORDER BY w.tuner, w.name, s.joined LIMIT {limit}",
            joined_series = joined_series(&rules),
            is_found = SEARCHED.condition(search, &rules),
            limit,
        );
        let mut counts = Vec::new();
        for row in self.read::<OperatorCountsRow>(query.plan_afresh()).await? {
            counts.push(OperatorCounts {
                tuner: row.tuner,
                name: row.name,
                device: listed_device(&row.device, &rules)?,
                tuned: row.tuned,
                failed: row.tried - row.tuned,
            });
        }
        Ok(counts)
    }

    /// Up to `limit` workloads after the number `after` that the search finds.
    ///
    /// With `only_failed`, every record of a workload on one of the found devices must have failed.
    pub async fn search_workloads(
        &self,
        search: &Search,
        only_failed: bool,
        after: i64,
        limit: usize,
    ) -> Result<Vec<StoredWorkload>> {
        let rules = self.latest_rules().await?;
        let narrowing = if only_failed {
            SqlText("GROUP BY s.joined HAVING sum(s.records) = sum(s.failures)")
        } else {
            SqlText("")
        };
        let is_listed = sql!(
            "EXISTS (
                 SELECT 1 FROM ({joined_series}) s
                 WHERE s.workload = w.seq AND s.records > 0 AND {is_found} {narrowing}
             )",
            joined_series = joined_series(&rules),
            is_found = SEARCHED.condition(search, &rules),
            narrowing,
        );
        self.page_of_workloads(is_listed, after, limit).await
    }
}

/// A query for every series, with a column `joined` that is the same for all names of a device.
fn joined_series(rules: &Rules) -> Sql {
    sql!(
        "SELECT s.*, {folded_device} AS joined FROM ({SERIES_AT_HEAD}) s",
        SERIES_AT_HEAD,
        folded_device = folded_device(rules),
    )
}
