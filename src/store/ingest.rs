//! Stores each measurement once, however often it is sent.
//!
//! It inserts first and reads afterwards: nearly always every record of a statement is new, and
//! then nothing has to be read.

use std::sync::Arc;

use itertools::izip;

use super::{
    Commit, Error, Result, StoreWriter, body,
    intern::{InternedSetup, NumberedRecord, WantedSeries},
    revision::{PendingRevision, RecordMove},
    signed_series::SignedSeries,
    sql::{Column, chunks, columns},
    twins::{FollowUp, Relabelling},
    writer::WriteTransaction,
};
use crate::model::{Device, Measurement, RecordId, Revision, Source, Trial};

/// A measurement that is to be stored, with what its sender said about it.
#[derive(Debug)]
pub struct NewRecord {
    pub measurement: Measurement,
    pub label: Option<Device>,
    pub source: Arc<Source>,
    pub line: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum IngestOutcome {
    Added(RecordId),
    Duplicate(RecordId),
    /// It was stored with no label, and has been given this one's.
    Relabelled(RecordId),
    /// It is stored under this other label.
    Conflict(RecordId, Option<Device>),
}

/// A new record with the numbers of all the rows that it refers to.
#[derive(Clone)]
pub(super) struct PreparedRecord<'a> {
    pub record: &'a NewRecord,
    pub seq: i64,
    /// The hash in its id, as it is stored.
    pub hash: i64,
    pub setup: Arc<InternedSetup>,
    pub series: i64,
    pub source: i64,
}

/// When records are being stored.
#[derive(Clone, Copy)]
struct StoredAt {
    revision: Revision,
    /// Unix seconds.
    time: f64,
}

impl StoredAt {
    /// When a trial counts as measured.
    fn time_of(self, trial: &Trial) -> f64 {
        let timestamp = trial.timestamp.filter(|time| time.is_finite());
        timestamp.unwrap_or(self.time)
    }
}

impl StoreWriter {
    /// Stores `records` in one revision, and gives an outcome for each.
    ///
    /// A record with no timestamp counts as measured at `now`.
    pub async fn ingest(
        &mut self,
        records: &[&NewRecord],
        now: f64,
        dry_run: bool,
    ) -> Result<(Vec<IngestOutcome>, Commit)> {
        let mut write = self.begin().await?;
        let mut pending = write.start_revision(records.len()).await?;
        let at = StoredAt {
            revision: pending.revision,
            time: now,
        };
        let prepared = write.prepare(records, pending.first_seq).await?;
        let doubtful = write.insert_all(&prepared, at).await?;

        let mut outcomes: Vec<_> = records
            .iter()
            .map(|record| IngestOutcome::Added(record.measurement.id))
            .collect();
        let mut follow_up = FollowUp::default();
        let mut stored = write.find_twins(&prepared, &doubtful).await?;
        for index in doubtful {
            // They are cached after the first time, and a batch of new records needs none.
            let rules = write.rules_before(&pending).await?;
            outcomes[index] = stored.decide(&prepared[index], &rules, &mut follow_up)?;
        }
        write.insert_twins(&follow_up.new_twins, at).await?;
        write.relabel(&mut pending, &follow_up.relabellings).await?;

        for (record, outcome) in prepared.iter().zip(&outcomes) {
            note_outcome(&mut pending, record, outcome, at);
        }
        let commit = write.finish(pending, dry_run).await?;
        Ok((outcomes, commit))
    }
}

fn note_outcome(
    pending: &mut PendingRevision,
    prepared: &PreparedRecord,
    outcome: &IngestOutcome,
    at: StoredAt,
) {
    match outcome {
        IngestOutcome::Added(_) => {
            let trial = &prepared.record.measurement.trial;
            pending.note_effective(prepared.seq);
            pending.note_added(prepared.series, trial.status());
            pending.note_turn(prepared.series, prepared.seq, at.time_of(trial));
            pending.note_lookup(prepared.setup.lookup);
        }
        // Moving the record has changed the counts already.
        IngestOutcome::Relabelled(_) => {
            pending.note_effective(prepared.seq);
            pending.note_lookup(prepared.setup.lookup);
        }
        IngestOutcome::Duplicate(_) | IngestOutcome::Conflict(..) => {}
    }
}

impl WriteTransaction<'_> {
    /// Numbers the records from `first_seq` on, and finds or makes the rows that they refer to.
    async fn prepare<'a>(
        &mut self,
        records: &[&'a NewRecord],
        first_seq: i64,
    ) -> Result<Vec<PreparedRecord<'a>>> {
        let numbered: Vec<_> = (first_seq..)
            .zip(records)
            .map(|(seq, &record)| NumberedRecord { seq, record })
            .collect();
        let setups = self.intern_setups(&numbered).await?;
        let sources = self.intern_sources(&numbered).await?;

        let mut wanted = Vec::with_capacity(numbered.len());
        for (&NumberedRecord { seq, record }, setup) in numbered.iter().zip(&setups) {
            let own_device = record.measurement.setup.own_device();
            wanted.push(WantedSeries {
                seq,
                setup: setup.seq,
                workload: setup.workload,
                device: record.label.as_ref().or(own_device),
            });
        }
        let series = self.intern_series(&wanted).await?;

        let mut prepared = Vec::with_capacity(numbered.len());
        for (numbered, setup, series, source) in izip!(numbered, setups, series, sources) {
            prepared.push(PreparedRecord {
                record: numbered.record,
                seq: numbered.seq,
                hash: numbered.record.measurement.id.hash.cast_signed(),
                setup,
                series,
                source,
            });
        }
        Ok(prepared)
    }

    /// Inserts the records that are new, and gives the indexes of those that may not have been.
    ///
    /// A statement tells only how many of its rows were new. If any was not, all are in doubt.
    async fn insert_all(
        &mut self,
        records: &[PreparedRecord<'_>],
        at: StoredAt,
    ) -> Result<Vec<usize>> {
        let mut doubtful = Vec::new();
        let mut start = 0;
        for chunk in chunks(records) {
            let end = start + chunk.len();
            if self.insert_records(chunk, at).await? < chunk.len() as u64 {
                doubtful.extend(start..end);
            }
            start = end;
        }
        Ok(doubtful)
    }

    async fn insert_twins(&mut self, twins: &[PreparedRecord<'_>], at: StoredAt) -> Result<()> {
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

    /// Gives stored records the labels that they have been sent with again.
    async fn relabel(
        &mut self,
        pending: &mut PendingRevision,
        relabellings: &[Relabelling<'_>],
    ) -> Result<()> {
        if relabellings.is_empty() {
            return Ok(());
        }
        // A stored record keeps its own setup, because its body is encoded against that. The new
        // record's number may name a series of another setup, so new series get numbers apart.
        let first_seq = self.reserve_seqs(relabellings.len()).await?;
        let mut wanted = Vec::with_capacity(relabellings.len());
        for (seq, relabelling) in (first_seq..).zip(relabellings) {
            wanted.push(WantedSeries {
                seq,
                setup: relabelling.stored.setup,
                workload: relabelling.workload,
                device: Some(relabelling.label),
            });
        }
        let labelled = self.intern_series(&wanted).await?;

        let mut moves = Vec::with_capacity(relabellings.len());
        for (relabelling, series) in relabellings.iter().zip(labelled) {
            moves.push(RecordMove {
                seq: relabelling.stored.seq,
                status: relabelling.status,
                from: relabelling.stored.series,
                to: SignedSeries::visible(series),
            });
        }
        self.move_records(pending, &moves).await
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
