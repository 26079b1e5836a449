//! The revision of a purge: it hides the chosen records, and notes the gaps that they leave.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use itertools::Itertools;
use sqlx::FromRow;

use super::needed_by_snapshots;
use crate::{
    model::{Revision, RunList, Status},
    store::{
        Result,
        long_change::{LongChange, Step},
        revision::{PendingRevision, RecordMove},
        signed_series::SignedSeries,
        sql::{Rows, Sql, SqlText, chunks, columns, sql},
        writer::WriteTransaction,
    },
};

/// How many records are hidden at a time.
const PAGE_RECORDS: usize = 2048;

/// Hides records that were chosen at an earlier revision, but for those that have changed since.
pub struct Hiding {
    waiting: VecDeque<Range<i64>>,
    chosen_at: Revision,
    /// The start of each gap, by its signed series and its end.
    gaps: BTreeMap<(i64, Revision), Revision>,
    hidden: u64,
}

#[derive(Debug, PartialEq)]
pub enum Hidden {
    Records(u64),
    /// Nothing is hidden, because a snapshot that was made meanwhile needs one of the records.
    NeededBySnapshot,
}

#[derive(FromRow)]
struct UnchangedRow {
    seq: i64,
    status: Status,
    series: SignedSeries,
}

#[derive(FromRow)]
struct GapRow {
    series: SignedSeries,
    since: Revision,
    until: Revision,
}

impl Hiding {
    pub fn new(records: &RunList, chosen_at: Revision) -> Self {
        Self {
            waiting: records.runs().iter().cloned().collect(),
            chosen_at,
            gaps: BTreeMap::new(),
            hidden: 0,
        }
    }

    fn take_page(&mut self) -> Vec<i64> {
        let mut page = Vec::new();
        while page.len() < PAGE_RECORDS
            && let Some(run) = self.waiting.front_mut()
        {
            page.extend(run.by_ref().take(PAGE_RECORDS - page.len()));
            self.waiting.pop_front_if(|run| run.is_empty());
        }
        page
    }

    /// Notes every stay of records that have just been hidden, and has caches drop those series.
    async fn note_gaps(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
        records: &[i64],
    ) -> Result<()> {
        let query = sql!(
            "SELECT series, until, min(since) AS since FROM moves
             WHERE record IN {records} GROUP BY series, until",
            records = Sql::list(records.iter().copied()),
        );
        let gaps: Vec<GapRow> = query.fetch_all(&mut write.transaction).await?;
        for gap in &gaps {
            let key = (gap.series.to_stored(), gap.until);
            let since = self.gaps.entry(key).or_insert(gap.since);
            *since = gap.since.min(*since);
        }

        let seqs = gaps.iter().map(|gap| gap.series.seq()).collect();
        let head = pending.revision - 1;
        let touched = write.store.series(&mut write.transaction, seqs, head);
        for series in touched.await?.values() {
            pending.note_touched(series.seq);
            pending.note_lookup(series.setup.workload.key.lookup_hash());
        }
        Ok(())
    }

    async fn save_gaps(&self, write: &mut WriteTransaction<'_>) -> Result<()> {
        let gaps = Vec::from_iter(&self.gaps);
        let row = |&(&(series, until), &since): &(&(i64, Revision), &Revision)| {
            columns![series = series, until = until, since = since]
        };
        for chunk in chunks(&gaps) {
            let insert = sql!(
                "INSERT INTO {rows} ON CONFLICT (series, until)
                 DO UPDATE SET since = excluded.since WHERE excluded.since < gaps.since",
                rows = Rows::of(chunk.iter().map(row)).for_insert("gaps"),
            );
            insert.execute(&mut write.transaction).await?;
        }
        Ok(())
    }
}

impl LongChange for Hiding {
    type Outcome = Hidden;

    async fn step(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<Step<Hidden>> {
        let query = unchanged_since(&self.take_page(), self.chosen_at);
        let records: Vec<UnchangedRow> = query.fetch_all(&mut write.transaction).await?;
        let seqs = records.iter().map(|record| record.seq).collect_vec();

        // No snapshot is made once a record is hidden, so this holds until the end.
        let needed = needed_by_snapshots(&mut write.transaction, &seqs).await?;
        if !needed.is_empty() {
            return Ok(Step::Refused(Hidden::NeededBySnapshot));
        }

        let hiding = |record: &UnchangedRow| RecordMove {
            seq: record.seq,
            status: record.status,
            from: record.series,
            to: SignedSeries::PURGED,
        };
        let moves = records.iter().map(hiding).collect_vec();
        write.move_records(pending, &moves).await?;
        self.note_gaps(write, pending, &seqs).await?;
        self.hidden += moves.len() as u64;

        if self.waiting.is_empty() {
            Ok(Step::Done)
        } else {
            Ok(Step::More)
        }
    }

    async fn finish(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<Hidden> {
        if self.hidden > 0 {
            self.save_gaps(write).await?;
            let insert = sql!(
                "INSERT INTO purges (revision, records) VALUES ({revision}, {records})",
                revision = pending.revision,
                records = self.hidden.cast_signed(),
            );
            insert.execute(&mut write.transaction).await?;
            let update = sql!("UPDATE head SET purged = revision");
            update.execute(&mut write.transaction).await?;
        }
        Ok(Hidden::Records(self.hidden))
    }
}

/// Those of the records that have been neither moved nor renewed after a revision.
fn unchanged_since(records: &[i64], revision: Revision) -> Sql {
    let query = sql!(
        "SELECT r.seq, r.status, r.series FROM records r
         WHERE r.seq IN {records} AND r.since <= {revision} AND NOT {is_purged}
           AND NOT EXISTS (
               SELECT 1 FROM renewals n WHERE n.record = r.seq AND n.revision > {revision}
           )",
        records = Sql::list(records.iter().copied()),
        revision,
        is_purged = SignedSeries::is_purged_in(SqlText("r.series")),
    );
    query.plan_afresh()
}
