//! Makes revisions. A write that changes what reads see makes exactly one, and no other write does.
//!
//! With its revision, a write commits the feed's rows and the counts of the series that it changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sqlx::FromRow;

use super::{
    Result,
    signed_series::SignedSeries,
    sql::{Rows, Sql, chunks, columns, sql},
    writer::WriteTransaction,
};
use crate::model::{LookupHash, Recency, Revision, Status};

/// What a write did to the revision.
#[derive(Debug, Default)]
pub struct Commit {
    /// The head afterwards.
    pub revision: Revision,
    /// Whether this write made that revision.
    pub changed: bool,
    /// The lookup hashes of the workloads whose records it changed.
    pub changed_lookups: HashSet<LookupHash>,
}

/// The revision that a transaction is making.
#[derive(Default)]
pub(super) struct PendingRevision {
    pub revision: Revision,
    /// The first of the row numbers that were reserved when it started.
    pub first_seq: i64,
    changed_lookups: HashSet<LookupHash>,
    /// By the number of the series.
    count_changes: BTreeMap<i64, CountChange>,
    /// The latest of what has arrived in each series.
    arrivals: BTreeMap<i64, Recency>,
    /// The series that records have left or entered by a move.
    moved_series: BTreeSet<i64>,
    has_new_rules: bool,
    has_other_change: bool,
    /// The positions, among the records that were sent, of those that changed something.
    effective: Vec<usize>,
}

/// By how much a revision changes the counts of one series' visible records.
#[derive(Default)]
struct CountChange {
    records: i64,
    failures: i64,
}

/// A record that is relabelled, retracted or restored.
pub(super) struct RecordMove {
    pub seq: i64,
    pub status: Status,
    pub from: SignedSeries,
    pub to: SignedSeries,
}

#[derive(FromRow)]
struct HeadRow {
    revision: Revision,
    last_seq: i64,
}

impl PendingRevision {
    /// Notes that a series has gained a visible record.
    pub fn note_added(&mut self, series: i64, status: Status) {
        self.change_counts(series, status, 1);
    }

    /// Notes that a record has arrived in a series, for the first time or again.
    pub fn note_turn(&mut self, series: i64, turn: i64, time: f64) {
        let arrival = Recency { turn, time };
        let latest = self.arrivals.entry(series).or_insert(arrival);
        *latest = latest.with(arrival);
        self.note_touched(series);
    }

    /// Notes that the winners of a series may have changed, though its counts have not.
    pub fn note_touched(&mut self, series: i64) {
        self.count_changes.entry(series).or_default();
    }

    /// Notes that the bans or the aliases have changed.
    pub fn note_ruled(&mut self) {
        self.has_new_rules = true;
        self.has_other_change = true;
    }

    /// Notes that the records of a workload with this lookup hash have changed.
    pub fn note_lookup(&mut self, lookup: LookupHash) {
        self.changed_lookups.insert(lookup);
    }

    /// Notes that the record that was given the number `seq` has changed something.
    ///
    /// That makes its sender an author of the revision.
    pub fn note_effective(&mut self, seq: i64) {
        self.effective.push((seq - self.first_seq) as usize);
    }

    /// Notes a change that reads can see, though it changes no records.
    pub fn note_other_change(&mut self) {
        self.has_other_change = true;
    }

    fn note_move(&mut self, moved: &RecordMove) {
        if !moved.from.is_retracted() {
            self.change_counts(moved.from.seq(), moved.status, -1);
        }
        if !moved.to.is_retracted() {
            self.change_counts(moved.to.seq(), moved.status, 1);
        }
        self.moved_series.extend([moved.from.seq(), moved.to.seq()]);
    }

    fn change_counts(&mut self, series: i64, status: Status, by: i64) {
        let change = self.count_changes.entry(series).or_default();
        change.records += by;
        if status == Status::Failed {
            change.failures += by;
        }
    }

    fn is_empty(&self) -> bool {
        self.count_changes.is_empty() && !self.has_other_change
    }
}

impl WriteTransaction<'_> {
    /// Starts the next revision, and reserves `seqs` row numbers for it.
    ///
    /// On PostgreSQL this takes the write lock, so revisions are committed in order.
    pub async fn start_revision(&mut self, seqs: usize) -> Result<PendingRevision> {
        let update = sql!(
            "UPDATE head
             SET revision = revision + 1, checked = revision + 1, last_seq = last_seq + {seqs}
             RETURNING revision, last_seq",
            seqs,
        );
        let head: HeadRow = update.fetch_one(&mut self.transaction).await?;
        Ok(PendingRevision {
            revision: head.revision,
            first_seq: head.last_seq - seqs as i64 + 1,
            ..PendingRevision::default()
        })
    }

    /// Reserves `count` more row numbers, and gives the first. With none, it means nothing.
    pub async fn reserve_seqs(&mut self, count: usize) -> Result<i64> {
        if count == 0 {
            return Ok(0);
        }
        let update = sql!(
            "UPDATE head SET last_seq = last_seq + {count} RETURNING last_seq",
            count
        );
        let last_seq = update.fetch_number(&mut self.transaction).await?;
        Ok(last_seq - count as i64 + 1)
    }

    /// Moves records, and keeps where they were for the reads of earlier revisions.
    pub async fn move_records(
        &mut self,
        pending: &mut PendingRevision,
        moves: &[RecordMove],
    ) -> Result<()> {
        for chunk in chunks(moves) {
            for statement in move_statements(chunk, pending.revision) {
                statement.execute(&mut self.transaction).await?;
            }
        }
        for moved in moves {
            pending.note_move(moved);
        }
        Ok(())
    }

    /// Commits the revision, unless this is a dry run.
    pub async fn finish(self, pending: PendingRevision, dry_run: bool) -> Result<Commit> {
        if dry_run {
            self.roll_back(pending).await
        } else {
            self.commit_revision(pending).await
        }
    }

    /// Commits the revision, unless it has changed nothing.
    pub async fn commit_revision(mut self, pending: PendingRevision) -> Result<Commit> {
        if pending.is_empty() {
            return self.roll_back(pending).await;
        }
        self.save_counts(&pending).await?;
        self.save_authors(pending.revision, &pending.effective)
            .await?;
        self.save_arrivals(&pending.arrivals).await?;
        if !pending.moved_series.is_empty() {
            self.recount_recency(&pending.moved_series, pending.revision)
                .await?;
            let update = sql!("UPDATE head SET moved = revision");
            update.execute(&mut self.transaction).await?;
        }
        if pending.has_new_rules {
            let update = sql!("UPDATE head SET ruled = revision");
            update.execute(&mut self.transaction).await?;
        }
        self.commit().await?;
        Ok(Commit {
            revision: pending.revision,
            changed: true,
            changed_lookups: pending.changed_lookups,
        })
    }

    pub async fn roll_back(self, pending: PendingRevision) -> Result<Commit> {
        self.transaction.rollback().await?;
        Ok(Commit {
            revision: pending.revision - 1,
            ..Commit::default()
        })
    }

    /// Writes the revision's rows of the feed, and adds them to the series' counts.
    async fn save_counts(&mut self, pending: &PendingRevision) -> Result<()> {
        let revision = pending.revision;
        let changes = Vec::from_iter(&pending.count_changes);
        self.insert_new("changes", &changes, |&(series, change)| {
            columns![
                revision = revision,
                series = *series,
                records = change.records,
                failures = change.failures,
            ]
        })
        .await?;

        let update = sql!(
            "UPDATE series
             SET records = series.records + c.records,
                 failures = series.failures + c.failures,
                 changed = c.revision
             FROM changes c WHERE series.seq = c.series AND c.revision = {revision}",
            revision,
        );
        update.execute(&mut self.transaction).await?;
        Ok(())
    }
}

/// The first statement saves where the records are, and the second moves them.
fn move_statements(moves: &[RecordMove], revision: Revision) -> [Sql; 2] {
    let save_history = sql!(
        "INSERT INTO moves (record, until, since, series)
         SELECT seq, {revision}, since, series FROM records WHERE seq IN {seqs}",
        revision,
        seqs = Sql::list(moves.iter().map(|moved| moved.seq)),
    );
    let destination = |moved: &RecordMove| columns![seq = moved.seq, series = moved.to];
    let update = sql!(
        "WITH {destinations}
         UPDATE records SET series = destinations.series, since = {revision}
         FROM destinations WHERE records.seq = destinations.seq",
        destinations = Rows::of(moves.iter().map(destination)).into_table("destinations"),
        revision,
    );
    [save_history, update]
}
