//! Inserts the rows of new records, and tells which of them may have been there already.

use super::{
    Error, Result, body,
    ingest::PreparedRecord,
    signed_series::SignedSeries,
    sql::{Column, chunks, columns},
    writer::{IfTaken, WriteTransaction},
};
use crate::model::{Revision, Trial};

/// When records are being stored.
#[derive(Clone, Copy)]
pub(super) struct StoredAt {
    pub revision: Revision,
    /// Unix seconds.
    pub time: f64,
}

impl StoredAt {
    /// When a trial counts as measured.
    pub fn time_of(self, trial: &Trial) -> f64 {
        let timestamp = trial.timestamp.filter(|time| time.is_finite());
        timestamp.unwrap_or(self.time)
    }
}

impl WriteTransaction<'_> {
    /// Inserts the records that are new, and gives the indexes of those that may not have been.
    ///
    /// A statement tells only how many of its rows were new. If any was not, all are in doubt.
    pub async fn insert_all(
        &mut self,
        records: &[PreparedRecord<'_>],
        at: StoredAt,
        if_taken: IfTaken,
    ) -> Result<Vec<usize>> {
        let row_of = |record: &PreparedRecord| record_columns(record, at);
        let inserted = self.insert("records", records, if_taken, row_of).await?;
        let mut doubtful = Vec::new();
        let mut start = 0;
        for (chunk, inserted) in chunks(records).zip(inserted) {
            let end = start + chunk.len();
            if inserted < chunk.len() as u64 {
                doubtful.extend(start..end);
            }
            start = end;
        }
        Ok(doubtful)
    }

    /// As [`Self::insert_all`], but a record that has a tombstone is in doubt, and is not inserted.
    pub async fn insert_unless_purged(
        &mut self,
        records: &[PreparedRecord<'_>],
        at: StoredAt,
        if_taken: IfTaken,
    ) -> Result<Vec<usize>> {
        let purged = self.find_tombstones(records).await?;
        if purged.is_empty() {
            return self.insert_all(records, at, if_taken).await;
        }
        let indexes = (0..records.len()).filter(|index| !purged.contains(index));
        let others: Vec<_> = indexes.map(|index| records[index].clone()).collect();
        self.insert_records(&others, at).await?;
        Ok((0..records.len()).collect())
    }

    pub async fn insert_twins(&mut self, twins: &[PreparedRecord<'_>], at: StoredAt) -> Result<()> {
        if self.insert_records(twins, at).await? < twins.len() as u64 {
            let cause = "another device's twin of a record has no free hash";
            return Err(Error::damaged(cause));
        }
        Ok(())
    }

    /// Gives the number of records that were new.
    async fn insert_records(
        &mut self,
        records: &[PreparedRecord<'_>],
        at: StoredAt,
    ) -> Result<u64> {
        self.insert_new("records", records, |record| record_columns(record, at))
            .await
    }
}

fn record_columns(prepared: &PreparedRecord, at: StoredAt) -> [Column<'static>; 12] {
    let measurement = &prepared.record.measurement;
    let trial = &measurement.trial;
    columns![
        seq = prepared.seq,
        workload = prepared.setup.workload,
        config = measurement.config_id,
        hash = prepared.hash,
        series = SignedSeries::visible(prepared.series),
        since = at.revision,
        status = trial.status(),
        cost = trial.mean_cost().unwrap_or(0.0),
        time = at.time_of(trial),
        source = prepared.source,
        line = prepared.record.line.cast_signed(),
        body = body::encode(trial, &prepared.setup.basis),
    ]
}
