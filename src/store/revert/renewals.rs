//! Gives untimed records the turns that they had before a scope renewed them.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::{AnyConnection, FromRow};

use super::scope::RevertScope;
use crate::{
    model::{LookupHash, Revision, Rewind},
    store::{
        Result,
        recency::turn_at,
        revision::PendingRevision,
        signed_series::SignedSeries,
        sql::{Sql, SqlText, chunks, columns, sql},
        writer::WriteTransaction,
    },
};

const PAGE_RENEWALS: usize = 4096;

/// A scan of a scope's renewals, the newest first.
#[derive(Default)]
pub(super) struct RenewalScan {
    /// The revision and the record of the last renewal that has been read.
    before: (Revision, i64),
    pub is_done: bool,
    /// The scope's renewals whose records are still stored.
    pub found: i64,
    /// By the number of the record.
    turns: BTreeMap<i64, Rewind<i64>>,
}

#[derive(FromRow)]
struct RenewalRow {
    revision: Revision,
    record: i64,
    series: SignedSeries,
    turn: i64,
    earlier_turn: i64,
    present_turn: i64,
}

impl RenewalScan {
    pub fn new(scope: &RevertScope) -> Self {
        Self {
            before: (scope.last, i64::MAX),
            ..Self::default()
        }
    }

    pub async fn read_page(
        &mut self,
        connection: &mut AnyConnection,
        scope: &RevertScope,
        head: Revision,
    ) -> Result<()> {
        // CROSS JOIN makes SQLite start from `renewals`.
        let query = sql!(
            "SELECT own.revision, own.record, own.turn, r.series,
                    {earlier_turn} AS earlier_turn, {present_turn} AS present_turn
             FROM renewals own CROSS JOIN records r
             WHERE (own.revision, own.record) < ({revision}, {record}) AND own.revision >= {first}
               AND {is_own} AND r.seq = own.record
             ORDER BY own.revision DESC, own.record DESC LIMIT {PAGE_RENEWALS}",
            earlier_turn = turn_at(sql!("own.revision - 1")),
            present_turn = turn_at(head),
            revision = self.before.0,
            record = self.before.1,
            first = scope.first,
            is_own = scope.has_token(SqlText("own.token_id")),
            PAGE_RENEWALS,
        );
        let rows: Vec<RenewalRow> = query.plan_afresh().fetch_all(connection).await?;
        match rows.get(PAGE_RENEWALS - 1) {
            Some(last) => self.before = (last.revision, last.record),
            None => self.is_done = true,
        }
        // A purged record is in series 0 until its row is deleted.
        for row in rows.iter().filter(|row| row.series != SignedSeries::PURGED) {
            let turn = self.turns.entry(row.record);
            let turn = turn.or_insert_with(|| Rewind::from(row.present_turn));
            turn.undo(row.revision, row.earlier_turn, &row.turn);
            self.found += 1;
        }
        Ok(())
    }

    /// Each record that gets an earlier turn back, with that turn.
    pub fn changes(&self) -> Vec<(i64, i64)> {
        let turns = self.turns.iter();
        let changed = turns.filter(|(_, turn)| turn.back_before().is_some());
        let with_turn = changed.map(|(&record, turn)| (record, *turn.rewound()));
        with_turn.collect()
    }

    pub fn left(&self) -> usize {
        self.turns.values().filter(|turn| turn.is_left()).count()
    }

    pub async fn write(
        &self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<()> {
        let (revision, authors) = (pending.revision, write.authors);
        let changes = self.changes();
        let row = |&(record, turn): &(i64, i64)| {
            columns![
                record = record,
                turn = turn,
                revision = revision,
                token_id = authors.token_at(0),
            ]
        };
        write.insert_new("renewals", &changes, row).await?;

        let mut touched = BTreeSet::new();
        for chunk in chunks(&changes) {
            let query = sql!(
                "SELECT DISTINCT r.series, w.lookup
                 FROM records r JOIN workloads w ON w.seq = r.workload WHERE r.seq IN {records}",
                records = Sql::list(chunk.iter().map(|(record, _)| *record)),
            );
            let rows: Vec<(SignedSeries, LookupHash)> =
                query.fetch_all(&mut write.transaction).await?;
            for (series, lookup) in rows {
                touched.insert(series.seq());
                pending.note_touched(series.seq());
                pending.note_lookup(lookup);
            }
        }
        write.recount_recency(&touched, revision).await
    }
}
