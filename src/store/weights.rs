//! Tells how much memory rows will take, before they are read.
//!
//! A record's body keeps only what differs from its setup's first, so a few stored bytes can stand
//! for a megabyte. Whatever reads many records must go by their decoded size.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use sqlx::FromRow;

use super::{
    Result, Store,
    series::SERIES_TABLES,
    sql::{Sql, SqlText, sql},
};
use crate::model::{Record, RecordRef};

const PAGE_RECORDS: usize = 1024;

/// About the memory of the series `s`, with its setup `u` and its workload `w`.
pub(super) const SERIES_BYTES: SqlText = SqlText(
    "CAST(1200 + length(u.basis)
          + 3 * (length(w.key_json) + length(w.tensors_json) + length(u.target)) AS BIGINT)",
);

#[derive(FromRow)]
struct WeightRow {
    seq: i64,
    series_bytes: i64,
    basis_bytes: i64,
}

impl Store {
    /// The whole records for the first of `refs`: about `bytes` once decoded, and at least one.
    pub async fn records_within(&self, refs: &[RecordRef], bytes: usize) -> Result<Vec<Record>> {
        let refs = &refs[..refs.len().min(PAGE_RECORDS)];
        if refs.len() <= 1 {
            return self.records(refs).await;
        }
        let query = sql!(
            "SELECT s.seq, {SERIES_BYTES} AS series_bytes,
                    CAST(length(u.basis) AS BIGINT) AS basis_bytes
             FROM {SERIES_TABLES} WHERE s.seq IN {seqs}",
            SERIES_BYTES,
            SERIES_TABLES,
            seqs = Sql::list(refs.iter().map(|record| record.series).unique()),
        );
        let rows: Vec<WeightRow> = self.read(query).await?;
        let by_series: HashMap<i64, &WeightRow> = rows.iter().map(|row| (row.seq, row)).collect();

        let mut counted_series = HashSet::new();
        let mut total = 0;
        let has_room = |record: &&RecordRef| {
            let had_room = total < bytes as i64;
            // A missing series is reported by the read itself.
            if let Some(weight) = by_series.get(&record.series) {
                total += record.bytes + weight.basis_bytes;
                if counted_series.insert(record.series) {
                    total += weight.series_bytes;
                }
            }
            had_room
        };
        let count = refs.iter().take_while(has_room).count();
        self.records(&refs[..count]).await
    }
}
