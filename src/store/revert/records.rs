//! Works out where a revert puts each record, a page at a time.
//!
//! A record can move only once in a revision. So all that the scope did to it is undone at once,
//! when the scan comes to the first of those changes.

use std::collections::BTreeSet;

use itertools::Itertools;
use sqlx::{AnyConnection, FromRow};

use super::scope::{Logged, RevertScope};
use crate::{
    model::{LookupHash, Revision, Rewind, Status},
    store::{
        ChangedRecords, Result,
        revision::RecordMove,
        signed_series::SignedSeries,
        sql::{Sql, SqlText, sql},
    },
};

const PAGE_RECORDS: usize = 2048;
/// How many record numbers one step searches for those of a token.
const SEARCHED_NUMBERS: i64 = 100_000;
/// With more retractions than this brought back, their reasons are not compared.
const COMPARED_REASONS: usize = 100;

/// A scan of the records that a scope added, and then of those that it moved.
#[derive(Default)]
pub(super) struct RecordScan {
    /// The number of the last record that has been searched for additions.
    after_record: i64,
    last_record: i64,
    /// The revision and the record of the last move that has been read.
    after_move: (Revision, i64),
    pub is_done: bool,
    pub changed: ChangedRecords,
    /// The records that a later change keeps from going back.
    pub left: i64,
    /// The scope's moves whose records are still stored.
    pub moves_found: i64,
    /// The retractions that hold again. `None` stands for records that were never retracted.
    retractions: BTreeSet<Option<Revision>>,
}

/// A record that is to go back.
pub(super) struct MoveBack {
    pub record: RecordMove,
    pub lookup: LookupHash,
}

/// A record, with one of its moves if it has any.
#[derive(FromRow)]
struct HistoryRow {
    seq: i64,
    status: Status,
    lookup: LookupHash,
    token_id: String,
    series: SignedSeries,
    since: Revision,
    earlier_series: Option<SignedSeries>,
    earlier_since: Option<Revision>,
    /// 1 if the scope made the move.
    is_undone: i64,
}

/// Where a record stood from one revision on.
struct Stay {
    series: SignedSeries,
    since: Revision,
    /// Whether the scope put it there.
    is_undone: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum FoundBy {
    Addition,
    Move,
}

impl RecordScan {
    pub fn new(scope: &RevertScope, logged: &Logged) -> Self {
        Self {
            after_record: logged.after_record,
            last_record: logged.last_record,
            after_move: (scope.first, 0),
            ..Self::default()
        }
    }

    /// The moves of the next page, which may be none. Records are taken as they stand at `head`.
    pub async fn next_page(
        &mut self,
        connection: &mut AnyConnection,
        scope: &RevertScope,
        head: Revision,
    ) -> Result<Vec<MoveBack>> {
        let mut pages = Vec::new();
        if self.after_record < self.last_record {
            pages.push((self.next_added(connection, scope).await?, FoundBy::Addition));
        }
        // The step that ends the additions goes on, so that a small revert is one transaction.
        if self.after_record >= self.last_record {
            pages.push((self.next_moved(connection, scope).await?, FoundBy::Move));
        }

        let mut moves = Vec::new();
        for (records, found_by) in pages {
            let query = select_histories(&records, scope);
            let rows: Vec<HistoryRow> = query.fetch_all(connection).await?;
            for history in rows.chunk_by(|a, b| a.seq == b.seq) {
                let stays = stays_until(head, history, scope);
                let is_added = stays.first().is_some_and(|first| first.is_undone);
                if is_added == (found_by == FoundBy::Addition) {
                    moves.extend(self.undo(&history[0], &stays));
                }
            }
        }
        Ok(moves)
    }

    /// The revisions whose reasons the retracted records had before, if all of them had one.
    pub fn earlier_retractions(&self) -> Option<Vec<Revision>> {
        let is_complete = self.retractions.len() <= COMPARED_REASONS;
        let revisions: Option<_> = self.retractions.iter().copied().collect();
        revisions.filter(|_| is_complete)
    }

    async fn next_added(
        &mut self,
        connection: &mut AnyConnection,
        scope: &RevertScope,
    ) -> Result<Vec<i64>> {
        let last = self.last_record.min(self.after_record + SEARCHED_NUMBERS);
        // CROSS JOIN makes SQLite start from `records`.
        let query = sql!(
            "SELECT r.seq FROM records r CROSS JOIN sources f
             WHERE r.seq > {after} AND r.seq <= {last} AND f.seq = r.source AND {is_own}
             ORDER BY r.seq LIMIT {PAGE_RECORDS}",
            after = self.after_record,
            last,
            is_own = scope.has_token(SqlText("f.token_id")),
            PAGE_RECORDS,
        );
        let records: Vec<i64> = query.plan_afresh().fetch_column(connection).await?;
        self.after_record = records.get(PAGE_RECORDS - 1).copied().unwrap_or(last);
        Ok(records)
    }

    /// The records of the next moves, each only for the first of its moves in the scope.
    async fn next_moved(
        &mut self,
        connection: &mut AnyConnection,
        scope: &RevertScope,
    ) -> Result<Vec<i64>> {
        #[derive(FromRow)]
        struct MoveRow {
            until: Revision,
            record: i64,
            /// The first revision in which the scope moved the record.
            first_undone: Option<Revision>,
        }

        let query = sql!(
            "SELECT page.until, page.record, (
                 SELECT m.until FROM moves m WHERE m.record = page.record AND {is_undone}
                 ORDER BY m.until LIMIT 1
             ) AS first_undone
             FROM (
                 SELECT until, record FROM moves
                 WHERE (until, record) > ({revision}, {record}) AND until <= {last}
                 ORDER BY until, record LIMIT {PAGE_RECORDS}
             ) page
             ORDER BY page.until, page.record",
            is_undone = scope.has_move(),
            revision = self.after_move.0,
            record = self.after_move.1,
            last = scope.last,
            PAGE_RECORDS,
        );
        let rows: Vec<MoveRow> = query.plan_afresh().fetch_all(connection).await?;
        match rows.get(PAGE_RECORDS - 1) {
            Some(last) => self.after_move = (last.until, last.record),
            None => self.is_done = true,
        }
        let is_first = |row: &&MoveRow| row.first_undone == Some(row.until);
        Ok(rows.iter().filter(is_first).map(|row| row.record).collect())
    }

    /// Counts what becomes of a record, and gives its move if it has one.
    fn undo(&mut self, record: &HistoryRow, stays: &[Stay]) -> Option<MoveBack> {
        let (first, present) = (stays.first()?, stays.last()?.series);
        // A purged record is in series 0 until its row is deleted.
        if present == SignedSeries::PURGED {
            return None;
        }
        let mut rewind = Rewind::from(present);
        for (later, earlier) in stays.iter().rev().tuple_windows() {
            if later.is_undone {
                rewind.undo(later.since, earlier.series, &later.series);
                self.moves_found += 1;
            }
        }
        let is_taken_out = first.is_undone && *rewind.rewound() == first.series;
        if first.is_undone {
            let hidden = SignedSeries::retracted(first.series.seq());
            rewind.undo(first.since, hidden, &first.series);
        }

        let to = *rewind.rewound();
        // A record that the scope added is out of the way under whatever label it is retracted.
        let is_out_of_the_way = first.is_undone && to.is_retracted();
        self.left += i64::from(rewind.is_left() && !is_out_of_the_way);
        let back_before = rewind.back_before()?;

        if to.is_retracted() && self.retractions.len() <= COMPARED_REASONS {
            let earlier = stays.iter().rfind(|stay| stay.since < back_before);
            let retraction = earlier.filter(|_| !is_taken_out).map(|stay| stay.since);
            self.retractions.insert(retraction);
        }
        match (present.is_retracted(), to.is_retracted()) {
            (false, true) => self.changed.retracted += 1,
            (true, false) => self.changed.restored += 1,
            _ => self.changed.relabelled += 1,
        }
        Some(MoveBack {
            record: RecordMove {
                seq: record.seq,
                status: record.status,
                from: present,
                to,
            },
            lookup: record.lookup,
        })
    }
}

/// It is one statement, so that no record can move between the reads of its row and of its moves.
fn select_histories(records: &[i64], scope: &RevertScope) -> Sql {
    let query = sql!(
        "SELECT r.seq, r.status, w.lookup, f.token_id, r.series, r.since,
                m.series AS earlier_series, m.since AS earlier_since,
                CAST(CASE WHEN {is_undone} THEN 1 ELSE 0 END AS BIGINT) AS is_undone
         FROM records r
         JOIN workloads w ON w.seq = r.workload
         JOIN sources f ON f.seq = r.source
         LEFT JOIN moves m ON m.record = r.seq
         WHERE r.seq IN {records} ORDER BY r.seq, m.until",
        is_undone = scope.has_move(),
        records = Sql::list(records.iter().copied()),
    );
    query.plan_afresh()
}

/// Where one record has stood up to `head`, in order. `history` is its rows.
fn stays_until(head: Revision, history: &[HistoryRow], scope: &RevertScope) -> Vec<Stay> {
    let record = &history[0];
    let added_at = record.earlier_since.unwrap_or(record.since);
    let mut is_undone = scope.has(added_at, &record.token_id);
    let mut stays = Vec::new();
    for row in history {
        if let (Some(series), Some(since)) = (row.earlier_series, row.earlier_since) {
            stays.push(Stay {
                series,
                since,
                is_undone,
            });
            // A move's row has the stay that it ended, so it speaks of the next one.
            is_undone = row.is_undone == 1;
        }
    }
    stays.push(Stay {
        series: record.series,
        since: record.since,
        is_undone,
    });
    stays.retain(|stay| stay.since <= head);
    stays
}
