//! Views over all series at the head. Their cost grows with the number of series, not of records.

use sqlx::FromRow;

use super::{
    Result, Store, StoredWorkload,
    catalog::SERIES_AT_HEAD,
    device_names::{device_condition, folded_device, listed_device},
    search::{SearchedColumns, contains_in_any_case},
    sql::{Sql, SqlText, sql},
};
use crate::model::{Device, LookupHash, Rules, Search, Workload};

const SEARCHED: SearchedColumns = SearchedColumns {
    workload_id: SqlText("w.id"),
    tuner: SqlText("w.tuner"),
    name: SqlText("w.name"),
    // The folded name is here because SQLite's `lower` changes only ASCII letters.
    other_text: SqlText(
        "w.name_folded || ' ' || w.family || ' ' || replace(w.key_json || w.tensors_json, ' ', '')",
    ),
};

/// Which workloads to list. Each has records on a device that the search finds.
#[derive(Debug, Clone, Default)]
pub struct WorkloadListing {
    pub search: Search,
    /// Whether, on one of those devices, every record of the workload must have failed.
    pub only_failed: bool,
    /// Unless it is empty, only the records of this toolchain count.
    pub toolchain: String,
    /// Unless it is `None`, only the records of the series with these numbers count.
    pub series: Option<Vec<i64>>,
}

#[derive(Debug, Clone, Copy)]
pub struct WorkloadOrder {
    pub by: WorkloadColumn,
    pub is_descending: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum WorkloadColumn {
    Name,
    Tuner,
    Records,
    Failures,
    /// The last revision that changed its records.
    Changed,
}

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

    /// Up to `limit` of the listed workloads after the number `after`, in stored order.
    pub async fn search_workloads(
        &self,
        listing: &WorkloadListing,
        after: i64,
        limit: usize,
    ) -> Result<Vec<StoredWorkload>> {
        let is_listed = listing.condition(&self.latest_rules().await?);
        self.page_of_workloads(is_listed, after, limit).await
    }

    /// The numbers of up to `limit` of the listed workloads, which follow the first `skipped`.
    pub async fn sort_workloads(
        &self,
        listing: &WorkloadListing,
        order: WorkloadOrder,
        skipped: usize,
        limit: usize,
    ) -> Result<Vec<i64>> {
        let rules = self.latest_rules().await?;
        // SQLite sorts rows quickest if those that belong first come first, and ties go by number.
        // Without a limit it would ignore the inner order.
        let direction = SqlText(if order.is_descending { "DESC" } else { "ASC" });
        let query = sql!(
            "SELECT w.seq FROM (SELECT * FROM workloads ORDER BY seq {direction} LIMIT {all}) w
             WHERE {is_listed}
             ORDER BY {value} {direction}, w.seq {direction} LIMIT {limit} OFFSET {skipped}",
            is_listed = listing.condition(&rules),
            value = order
                .by
                .value(device_condition(&listing.search.device, &rules)),
            direction,
            all = i64::MAX,
            limit,
            skipped,
        );
        self.read_column(query.plan_afresh()).await
    }

    /// The workloads that have these numbers, in the same order.
    pub async fn workloads_numbered(&self, seqs: &[i64]) -> Result<Vec<Workload>> {
        let is_listed = sql!("w.seq IN {seqs}", seqs = Sql::list(seqs.iter().copied()));
        let mut found = self.page_of_workloads(is_listed, 0, seqs.len()).await?;
        found.sort_by_cached_key(|stored| seqs.iter().position(|seq| *seq == stored.seq));
        Ok(found.into_iter().map(|stored| stored.workload).collect())
    }

    /// Up to `limit` names of sources that have all the words, in order. They may have no records.
    pub async fn search_sources(&self, words: &[String], limit: usize) -> Result<Vec<String>> {
        let has_word = |word: &String| contains_in_any_case(sql!("name"), word);
        let query = sql!(
            "SELECT DISTINCT name FROM sources WHERE {is_found} ORDER BY name LIMIT {limit}",
            is_found = Sql::all(words.iter().map(has_word)),
            limit,
        );
        self.read_column(query).await
    }

    /// Up to `limit` of the codes that have been stored, the newest first.
    pub async fn recent_codes(&self, limit: usize) -> Result<Vec<String>> {
        let query = sql!(
            "SELECT code FROM setups WHERE code <> '' GROUP BY code
             ORDER BY max(seq) DESC LIMIT {limit}",
            limit
        );
        self.read_column(query).await
    }

    /// Up to `limit` devices on which some of these keys have worked, those with the most first.
    pub async fn devices_with_keys(
        &self,
        lookups: &[LookupHash],
        limit: usize,
    ) -> Result<Vec<Option<Device>>> {
        let rules = self.latest_rules().await?;
        let query = sql!(
            "SELECT min(s.device) FROM workloads w JOIN ({joined_series}) s ON s.workload = w.seq
             WHERE w.lookup IN {lookups} AND s.records > s.failures
             GROUP BY s.joined ORDER BY count(DISTINCT w.lookup) DESC, s.joined LIMIT {limit}",
            joined_series = joined_series(&rules),
            lookups = Sql::list(lookups.iter().copied()),
            limit,
        );
        let names: Vec<String> = self.read_column(query.plan_afresh()).await?;
        names
            .iter()
            .map(|name| listed_device(name, &rules))
            .collect()
    }

    /// How many visible records name no device.
    pub async fn unlabelled_count(&self) -> Result<u64> {
        let query = sql!(
            "SELECT CAST(coalesce(sum(records), 0) AS BIGINT) FROM ({SERIES_AT_HEAD}) s
             WHERE s.device_folded = ''",
            SERIES_AT_HEAD
        );
        Ok(self.read_number(query).await?.cast_unsigned())
    }

    /// Up to `limit` workloads after the number `after` with the family and variant of `member`.
    pub async fn family_members(
        &self,
        member: &Workload,
        after: i64,
        limit: usize,
    ) -> Result<Vec<StoredWorkload>> {
        let is_member = sql!(
            "w.tuner = {tuner} AND w.family = {family} AND w.variant = {variant}",
            tuner = &member.tuner,
            family = &member.family,
            variant = &member.variant,
        );
        self.page_of_workloads(is_member, after, limit).await
    }
}

impl WorkloadListing {
    /// Holds if the workload `w` is listed.
    fn condition(&self, rules: &Rules) -> Sql {
        let narrowing = if self.only_failed {
            SqlText("GROUP BY s.joined HAVING sum(s.records) = sum(s.failures)")
        } else {
            SqlText("")
        };
        let mut conditions = vec![SEARCHED.condition(&self.search, rules)];
        if !self.toolchain.is_empty() {
            conditions.push(sql!(
                "(SELECT u.toolchain FROM series own JOIN setups u ON u.seq = own.setup
                  WHERE own.seq = s.seq) = {toolchain}",
                toolchain = &self.toolchain,
            ));
        }
        if let Some(series) = &self.series {
            let seqs = Sql::list(series.iter().copied());
            // Adding zero makes both engines search by the workload.
            conditions.push(sql!("s.seq + 0 IN {seqs}", seqs));
        }
        sql!(
            "EXISTS (
                 SELECT 1 FROM ({joined_series}) s
                 WHERE s.workload = w.seq AND s.records > 0 AND {is_found} {narrowing}
             )",
            joined_series = joined_series(rules),
            is_found = Sql::all(conditions),
            narrowing,
        )
    }
}

impl WorkloadColumn {
    /// Its value for the workload `w`. Only the series `s` for which `counts` holds are counted.
    fn value(self, counts: Sql) -> Sql {
        let (total, series) = match self {
            Self::Name => return sql!("w.name_folded"),
            Self::Tuner => return sql!("w.tuner"),
            Self::Records => (SqlText("sum(s.records)"), SERIES_AT_HEAD),
            Self::Failures => (SqlText("sum(s.failures)"), SERIES_AT_HEAD),
            Self::Changed => (SqlText("max(s.changed)"), SqlText("SELECT * FROM series")),
        };
        sql!(
            "(SELECT {total} FROM ({series}) s WHERE s.workload = w.seq AND {counts})",
            total,
            series,
            counts,
        )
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
