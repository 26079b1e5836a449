//! The series that a selection's records are in, as far as they are few enough to list.

use std::sync::Arc;

use sqlx::{AnyConnection, FromRow};

use crate::store::{
    Result, Series,
    series::SERIES_TABLES,
    signed_series::SignedSeries,
    sql::{Sql, sql},
};

/// Up to this many series are named in a statement. With more, each record's series is tested.
const LISTED_SERIES: usize = 1000;
/// Up to this many records are found by index and sorted for each page. With more, a scan in
/// stored order walks the table.
pub(super) const SORTED_RECORDS: i64 = 30_000;

/// Which series the records are in.
#[derive(Debug, Clone)]
pub(super) enum SeriesScope {
    All,
    Listed(Arc<ListedSeries>),
    /// Too many fit the filter to list them.
    TestedForEachRecord,
}

#[derive(Debug, Clone, Default)]
pub(super) struct ListedSeries {
    pub seqs: Vec<i64>,
    /// The numbers of their workloads.
    pub workloads: Vec<i64>,
    /// How many records of the wanted kind, visible or retracted, they have. 0 if not counted.
    pub records: i64,
    /// None of their records has a lower number, since a setup has that of its first record.
    pub first_record: i64,
}

impl SeriesScope {
    pub fn of_series<'a>(series: impl IntoIterator<Item = &'a Series>) -> Self {
        let mut listed = ListedSeries {
            first_record: i64::MAX,
            ..ListedSeries::default()
        };
        for series in series {
            listed.seqs.push(series.seq);
            listed.workloads.push(series.workload_seq);
            listed.first_record = listed.first_record.min(series.setup_seq);
        }
        Self::Listed(listed.into())
    }

    /// Lists the series for which `is_chosen` holds, unless there are too many.
    pub async fn find(connection: &mut AnyConnection, is_chosen: Sql) -> Result<Self> {
        #[derive(FromRow)]
        struct ScopeRow {
            seq: i64,
            workload: i64,
            records: i64,
            setup: i64,
        }

        let query = sql!(
            "SELECT s.seq, s.workload, s.records, s.setup FROM {SERIES_TABLES}
             WHERE {is_chosen} LIMIT {limit}",
            SERIES_TABLES,
            is_chosen,
            limit = LISTED_SERIES + 1,
        );
        let rows: Vec<ScopeRow> = query.fetch_all(connection).await?;
        if rows.len() > LISTED_SERIES {
            return Ok(Self::TestedForEachRecord);
        }
        Ok(Self::Listed(Arc::new(ListedSeries {
            seqs: rows.iter().map(|row| row.seq).collect(),
            workloads: rows.iter().map(|row| row.workload).collect(),
            records: rows.iter().map(|row| row.records).sum(),
            first_record: rows.iter().map(|row| row.setup).min().unwrap_or(0),
        })))
    }
}

/// A series counts only its visible records. This stops once there are too many to sort.
pub(super) async fn count_retracted(connection: &mut AnyConnection, series: &[i64]) -> Result<i64> {
    let query = sql!(
        "SELECT count(*) FROM (SELECT 1 FROM records WHERE series IN {series} LIMIT {limit}) found",
        series = Sql::list(series.iter().copied().map(SignedSeries::retracted)),
        limit = SORTED_RECORDS + 1,
    );
    query.fetch_number(connection).await
}
