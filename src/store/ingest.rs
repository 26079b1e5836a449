//! Stores each measurement once, however often it is sent.
//!
//! It inserts first and reads afterwards: nearly always every record of a statement is new, and
//! then nothing has to be read.

use std::{collections::BTreeMap, sync::Arc};

use itertools::izip;
use sqlx::FromRow;

use super::{
    Commit, Error, Result, StoreWriter,
    additions::only_added_to,
    body,
    intern::{InternedSetup, NumberedRecord, WantedSeries},
    renewals::Arrival,
    revision::{PendingRevision, RecordMove},
    signed_series::SignedSeries,
    sql::{Column, chunks, columns, sql},
    twins::{FollowUp, Relabelling},
    writer::WriteTransaction,
};
use crate::model::{Device, Measurement, RecordId, Revision, Source, Status, Trial};

/// A measurement that is to be stored, with what its sender said about it.
#[derive(Debug)]
pub struct NewRecord {
    pub measurement: Measurement,
    pub label: Option<Device>,
    pub source: Arc<Source>,
    pub line: u64,
    /// Whether it is an entry of a file. It is then renewed when the file ends, and not at once.
    pub is_in_file: bool,
}

/// The record in the store that a new one has become, or has turned out to be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StoredRecord {
    pub id: RecordId,
    pub seq: i64,
    /// The number of the source that it was first stored from.
    pub source: i64,
    pub is_retracted: bool,
    /// Whether only its tombstone is left. Its source is then 0.
    pub is_purged: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum IngestOutcome {
    Added(StoredRecord),
    Duplicate(StoredRecord),
    /// It was stored with no label, and has been given this one's.
    Relabelled(StoredRecord),
    /// It is stored under this other label.
    Conflict(StoredRecord, Option<Device>),
}

impl IngestOutcome {
    pub fn record(&self) -> &StoredRecord {
        match self {
            Self::Added(record)
            | Self::Duplicate(record)
            | Self::Relabelled(record)
            | Self::Conflict(record, _) => record,
        }
    }

    pub fn is_accepted(&self) -> bool {
        !matches!(self, Self::Conflict(..))
    }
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

impl PreparedRecord<'_> {
    /// Its outcome if it is new.
    pub fn added(&self) -> IngestOutcome {
        IngestOutcome::Added(StoredRecord {
            id: RecordId {
                hash: self.hash.cast_unsigned(),
                workload: self.record.measurement.id.workload,
            },
            seq: self.seq,
            source: self.source,
            is_retracted: false,
            is_purged: false,
        })
    }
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
        let has_purges = write.catch_up_with_purges().await?;
        let prepared = write.prepare(records, pending.first_seq).await?;
        let doubtful = if has_purges {
            write.insert_unless_purged(&prepared, at).await?
        } else {
            write.insert_all(&prepared, at).await?
        };

        let mut outcomes: Vec<_> = prepared.iter().map(PreparedRecord::added).collect();
        let mut follow_up = FollowUp::default();
        let mut stored = write.find_twins(&prepared, &doubtful, &pending).await?;
        for index in doubtful {
            outcomes[index] = stored.decide(&prepared[index], &mut follow_up)?;
        }
        write.insert_twins(&follow_up.new_twins, at).await?;
        write.relabel(&mut pending, &follow_up.relabellings).await?;

        for (record, outcome) in prepared.iter().zip(&outcomes) {
            note_outcome(&mut pending, record, outcome, at);
        }
        let arrivals = untimed_arrivals(&prepared, &outcomes);
        let renewals = write.plan_renewals(&pending, &arrivals).await?;
        write.renew(&mut pending, &renewals).await?;
        write
            .save_last_records(last_records(&prepared, &outcomes))
            .await?;
        let mut commit = write.finish(pending, dry_run).await?;
        commit.only_added_to = only_added_to(records, &outcomes);
        Ok((outcomes, commit))
    }
}

/// The arrivals that may renew a record: none, unless an untimed one has come again.
fn untimed_arrivals(records: &[PreparedRecord], outcomes: &[IngestOutcome]) -> Vec<Arrival> {
    let mut arrivals = Vec::new();
    for (new, outcome) in records.iter().zip(outcomes) {
        let may_renew = !new.record.is_in_file && outcome.is_accepted();
        if may_renew && new.record.measurement.trial.status() == Status::Untimed {
            arrivals.push(Arrival {
                record: outcome.record().seq,
                turn: new.seq,
            });
        }
    }
    let is_new = |arrival: &Arrival| arrival.record == arrival.turn;
    if arrivals.iter().all(is_new) {
        arrivals.clear();
    }
    arrivals
}

/// The last record that each source has added from a line of a file.
fn last_records(records: &[PreparedRecord], outcomes: &[IngestOutcome]) -> BTreeMap<i64, i64> {
    let mut by_source = BTreeMap::new();
    for (new, outcome) in records.iter().zip(outcomes) {
        if new.record.line > 0 && matches!(outcome, IngestOutcome::Added(_)) {
            by_source.insert(new.source, new.seq);
        }
    }
    by_source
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
    /// Forgets what a purge may have outdated, and gives whether there has ever been one.
    async fn catch_up_with_purges(&mut self) -> Result<bool> {
        #[derive(FromRow)]
        struct PurgesRow {
            purged: Revision,
            retired: i64,
        }

        let query = sql!("SELECT purged, retired FROM head");
        let head: PurgesRow = query.fetch_one(&mut self.transaction).await?;
        self.interned.forget_retired(head.retired);
        Ok(head.purged > 0)
    }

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

    /// As [`Self::insert_all`], but a record that has a tombstone is in doubt, and is not inserted.
    async fn insert_unless_purged(
        &mut self,
        records: &[PreparedRecord<'_>],
        at: StoredAt,
    ) -> Result<Vec<usize>> {
        let purged = self.find_tombstones(records).await?;
        if purged.is_empty() {
            return self.insert_all(records, at).await;
        }
        let indexes = (0..records.len()).filter(|index| !purged.contains(index));
        let others: Vec<_> = indexes.map(|index| records[index].clone()).collect();
        self.insert_records(&others, at).await?;
        Ok((0..records.len()).collect())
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
