//! Stores each measurement once, however often it is sent.
//!
//! It inserts first and reads afterwards: nearly always every record of a statement is new, and
//! then nothing has to be read.

use std::{collections::BTreeMap, sync::Arc};

use itertools::izip;

use super::{
    Commit, Error, Result, StoreWriter,
    additions::only_added_to,
    intern::{InternedSetup, NumberedRecord, WantedSeries},
    location::Engine,
    record_rows::StoredAt,
    renewals::Arrival,
    revision::{PendingRevision, RecordMove},
    signed_series::SignedSeries,
    twins::{FollowUp, Relabelling},
    writer::{IfTaken, WriteTransaction},
};
use crate::model::{Device, Measurement, RecordId, Source, Status};

/// After this many new records in a row, PostgreSQL is not asked to skip stored ones. If one comes
/// all the same, its transaction is run again, so this also limits how often that happens.
pub(super) const TRUSTED_AFTER: usize = 20_000;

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

impl NewRecord {
    /// The device that it is stored under: its label, or else the one that it names itself.
    pub(super) fn device(&self) -> Option<&Device> {
        self.label.as_ref().or(self.measurement.setup.own_device())
    }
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
        let is_postgres = self.store().location.engine() == Engine::Postgres;
        if is_postgres && self.new_in_a_row >= TRUSTED_AFTER {
            match self.try_ingest(records, now, dry_run, IfTaken::Fail).await {
                Err(Error::KeyTaken(_)) => {}
                ingested => return ingested,
            }
        }
        self.try_ingest(records, now, dry_run, IfTaken::Skip).await
    }

    async fn try_ingest(
        &mut self,
        records: &[&NewRecord],
        now: f64,
        dry_run: bool,
        if_taken: IfTaken,
    ) -> Result<(Vec<IngestOutcome>, Commit)> {
        let (mut write, mut pending) = self.begin_revision(records.len()).await?;
        let at = StoredAt {
            revision: pending.revision,
            time: now,
        };
        let prepared = write.prepare(records, pending.first_seq).await?;
        let doubtful = if pending.has_purges {
            write.insert_unless_purged(&prepared, at, if_taken).await?
        } else {
            write.insert_all(&prepared, at, if_taken).await?
        };
        let are_all_new = doubtful.is_empty();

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
        self.new_in_a_row = if are_all_new {
            self.new_in_a_row.saturating_add(records.len())
        } else {
            0
        };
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
            let time = at.time_of(trial);
            pending.note_added(prepared.series, prepared.seq, trial.status(), time);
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
            wanted.push(WantedSeries {
                seq,
                setup: setup.seq,
                workload: setup.workload,
                device: record.device(),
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
