//! Makes revisions. A write that changes what reads see makes exactly one, and no other write does.
//!
//! With its revision, a write commits the feed's rows and the counts of the series that it changed.

use std::{
    collections::{BTreeSet, HashSet},
    mem,
};

use sqlx::FromRow;

use super::{
    Error, Result, StoreWriter,
    authors::insert_shares,
    claim::{Claim, NO_CLAIM},
    schema::{SELECT_VERSION, blame_newer_schema, check_schema, check_version},
    series_changes::SeriesChanges,
    signed_series::SignedSeries,
    sql::{Rows, Sql, chunks, columns, sql},
    writer::WriteTransaction,
};
use crate::model::{Device, LookupHash, Recency, Revision, Status};

/// One transaction of a long change recounts at most this many series, and about this many records.
const RECOUNTED_SERIES: usize = 1024;
const RECOUNTED_RECORDS: i64 = 50_000;
/// One each for the feed, the series and the log. Sent together, they cost one round trip.
const STATEMENTS_OF_SMALL_COMMIT: usize = 3;

/// What a write did to the revision.
#[derive(Debug, Default)]
pub struct Commit {
    /// The head afterwards.
    pub revision: Revision,
    /// Whether this write made that revision.
    pub changed: bool,
    /// The lookup hashes of the workloads whose records it changed.
    pub changed_lookups: HashSet<LookupHash>,
    /// The devices that it added records to, if it is known to have done nothing else.
    pub only_added_to: Option<Vec<Option<Device>>>,
}

/// The revision that a transaction is making.
#[derive(Default)]
pub(super) struct PendingRevision {
    pub revision: Revision,
    /// The first of the row numbers that were reserved when it started.
    pub first_seq: i64,
    /// Whether there has ever been a purge.
    pub has_purges: bool,
    changed_lookups: HashSet<LookupHash>,
    series_changes: SeriesChanges,
    /// The series that records have left or entered by a move.
    moved_series: BTreeSet<i64>,
    has_new_rules: bool,
    has_other_change: bool,
    /// The positions, among the records that were sent, of those that changed something.
    effective: Vec<usize>,
    /// How many of those are new.
    added: usize,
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
    purged: Revision,
    retired: i64,
    version: i64,
}

impl PendingRevision {
    /// Notes that the record that was given the number `seq` is new in a series.
    pub fn note_added(&mut self, series: i64, seq: i64, status: Status, time: f64) {
        let change = self.series_changes.touch(series);
        change.count(status, 1);
        change.note_arrival(Recency { turn: seq, time });
        self.note_effective(seq);
        self.added += 1;
    }

    /// Notes that a record has arrived in a series again.
    pub fn note_turn(&mut self, series: i64, turn: i64, time: f64) {
        let change = self.series_changes.touch(series);
        change.note_arrival(Recency { turn, time });
    }

    /// Notes that the winners of a series may have changed, though its counts have not.
    pub fn note_touched(&mut self, series: i64) {
        self.series_changes.touch(series);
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
        for (series, by) in [(moved.from, -1), (moved.to, 1)] {
            if !series.is_retracted() {
                let change = self.series_changes.touch(series.seq());
                change.count(moved.status, by);
            }
            self.moved_series.insert(series.seq());
        }
    }

    fn is_empty(&self) -> bool {
        self.series_changes.is_empty() && self.moved_series.is_empty() && !self.has_other_change
    }
}

impl StoreWriter {
    /// Begins a transaction, and starts the next revision with `seqs` row numbers reserved for it.
    ///
    /// On PostgreSQL this takes the write lock, so revisions are committed in order. It fails as
    /// busy while a long change has claimed the revision.
    pub(super) async fn begin_revision(
        &mut self,
        seqs: usize,
    ) -> Result<(WriteTransaction<'_>, PendingRevision)> {
        let mut write = self.begin_unchecked().await?;
        let pending = write.start_claimed_revision(seqs, None).await?;
        Ok((write, pending))
    }
}

impl WriteTransaction<'_> {
    /// Starts the next revision, for a writer that may hold the claim on it.
    ///
    /// Its one statement also checks the schema's version and learns of purges.
    pub async fn start_claimed_revision(
        &mut self,
        seqs: usize,
        own_claim: Option<&Claim>,
    ) -> Result<PendingRevision> {
        let update = sql!(
            "UPDATE head
             SET revision = revision + 1, checked = revision + 1, last_seq = last_seq + {seqs}
             WHERE claim = {claim}
             RETURNING revision, last_seq, purged, retired, ({SELECT_VERSION}) AS version",
            seqs,
            SELECT_VERSION,
            claim = own_claim.map_or(NO_CLAIM, |claim| claim.id),
        );
        let mut rows: Vec<HeadRow> = match update.fetch_all(&mut self.transaction).await {
            Ok(rows) => rows,
            Err(error) => return Err(blame_newer_schema(error, &mut self.transaction).await),
        };
        let Some(head) = rows.pop() else {
            check_schema(&mut self.transaction).await?;
            let lost = "another process took over from a long change, so nothing was changed";
            return Err(own_claim.map_or(Error::Busy, |_| Error::Unavailable(lost.into())));
        };
        check_version(head.version)?;
        self.interned.forget_retired(head.retired);
        Ok(PendingRevision {
            revision: head.revision,
            first_seq: head.last_seq - seqs as i64 + 1,
            has_purges: head.purged > 0,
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
            self.execute_each(move_statements(chunk, pending.revision))
                .await?;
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
        self.save_series_and_authors(&pending).await?;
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
            only_added_to: None,
        })
    }

    pub async fn roll_back(self, pending: PendingRevision) -> Result<Commit> {
        self.transaction.rollback().await?;
        Ok(Commit {
            revision: pending.revision - 1,
            ..Commit::default()
        })
    }

    /// Saves the counts of a long change's moves so far. Their recency is worked out at its end.
    pub async fn save_step(&mut self, pending: &mut PendingRevision) -> Result<()> {
        let changes = mem::take(&mut pending.series_changes);
        self.execute_each(changes.statements(pending.revision))
            .await?;
        pending.has_other_change |= !pending.moved_series.is_empty();
        pending.moved_series.clear();
        Ok(())
    }

    /// Whether the series that records have left or entered hold few records.
    pub async fn is_quick_to_recount(&mut self, pending: &PendingRevision) -> Result<bool> {
        let query = sql!(
            "SELECT CAST(coalesce(sum(records), 0) AS BIGINT) FROM series WHERE seq IN {seqs}",
            seqs = Sql::list(pending.moved_series.iter().copied()),
        );
        Ok(query.fetch_number(&mut self.transaction).await? < RECOUNTED_RECORDS)
    }

    /// The next of the series that a revision has changed: as many as are quick to recount.
    pub async fn changed_series(
        &mut self,
        revision: Revision,
        after: i64,
    ) -> Result<BTreeSet<i64>> {
        #[derive(FromRow)]
        struct ChangedRow {
            seq: i64,
            records: i64,
        }

        let query = sql!(
            "SELECT s.seq, s.records + abs(c.records) AS records
             FROM changes c JOIN series s ON s.seq = c.series
             WHERE c.revision = {revision} AND c.series > {after}
             ORDER BY c.series LIMIT {RECOUNTED_SERIES}",
            revision,
            after,
            RECOUNTED_SERIES,
        );
        let rows: Vec<ChangedRow> = query.plan_afresh().fetch_all(&mut self.transaction).await?;
        let mut series = BTreeSet::new();
        let mut records = 0;
        for row in rows {
            series.insert(row.seq);
            records += row.records;
            if records >= RECOUNTED_RECORDS {
                break;
            }
        }
        Ok(series)
    }

    async fn save_series_and_authors(&mut self, pending: &PendingRevision) -> Result<()> {
        let revision = pending.revision;
        let engine = self.store.location.engine();
        let shares = self.authors.shares(&pending.effective);
        let mut statements = pending.series_changes.statements(revision);
        statements.extend(insert_shares(engine, revision, &shares));
        // With several authors, there would be too many combinations to keep prepared.
        if shares.len() == 1 && statements.len() <= STATEMENTS_OF_SMALL_COMMIT {
            statements = vec![Sql::together(engine, statements)];
        }
        self.execute_each(statements).await?;

        // Each share has been counted as new records, which is nearly always right.
        if pending.effective.is_empty() {
            self.count_amended(revision).await?;
        } else if pending.added < pending.effective.len() {
            self.count_sent(revision, &shares).await?;
        }
        Ok(())
    }

    async fn execute_each(&mut self, statements: Vec<Sql>) -> Result<()> {
        for statement in statements {
            statement.execute(&mut self.transaction).await?;
        }
        Ok(())
    }
}

/// The first statement saves where the records are, and the second moves them.
fn move_statements(moves: &[RecordMove], revision: Revision) -> Vec<Sql> {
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
    vec![save_history, update]
}
