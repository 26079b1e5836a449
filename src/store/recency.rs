//! Keeps, for each series, how lately its visible records arrived and were measured.
//!
//! With it, a lookup finds a device's last code and latest toolchain without reading its records.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use sqlx::FromRow;

use super::{
    Result, Series, Store,
    sql::{Sql, chunks, sql},
    writer::WriteTransaction,
};
use crate::model::{Recency, RecordRef, Revision, Status};

/// The turn that the record `r` has at a revision.
pub(super) fn turn_at(revision: impl Into<Sql>) -> Sql {
    // Only an untimed record is ever renewed, so the others need no lookup.
    sql!(
        "CASE WHEN r.status = {untimed} THEN coalesce((
             SELECT n.turn FROM renewals n WHERE n.record = r.seq AND n.revision <= {revision}
             ORDER BY n.revision DESC LIMIT 1
         ), r.seq) ELSE r.seq END",
        untimed = Sql::literal(Status::Untimed as i64),
        revision = revision.into(),
    )
}

impl Store {
    /// The recency of each of these series that has records at the revision, by its number.
    pub async fn recency(
        &self,
        series: &[Arc<Series>],
        revision: Revision,
    ) -> Result<HashMap<i64, Recency>> {
        #[derive(FromRow)]
        struct RecencyRow {
            seq: i64,
            changed: Revision,
            last_turn: i64,
            last_time: f64,
        }

        let query = sql!(
            "SELECT seq, changed, last_turn, last_time FROM series
             WHERE seq IN {seqs} AND (records > 0 OR changed > {revision})",
            seqs = Sql::list(series.iter().map(|series| series.seq)),
            revision,
        );
        let mut by_series = HashMap::new();
        let mut changed_later = BTreeSet::new();
        for row in self.read::<RecencyRow>(query).await? {
            if row.changed > revision {
                changed_later.insert(row.seq);
            } else {
                let (turn, time) = (row.last_turn, row.last_time);
                by_series.insert(row.seq, Recency { turn, time });
            }
        }
        if changed_later.is_empty() {
            return Ok(by_series);
        }

        let mut unknown = series.to_vec();
        unknown.retain(|series| changed_later.contains(&series.seq));
        let add = |RecordRef {
                       series, turn, time, ..
                   }| {
            let arrival = Recency { turn, time };
            let latest = by_series.entry(series).or_insert(arrival);
            *latest = latest.with(arrival);
        };
        let records = self.select_series(&unknown, revision).await?;
        self.for_each_ref(&records, add).await?;
        Ok(by_series)
    }
}

impl WriteTransaction<'_> {
    /// Works it out afresh for series that records have left or entered.
    pub async fn recount_recency(
        &mut self,
        series: &BTreeSet<i64>,
        revision: Revision,
    ) -> Result<()> {
        let series = Vec::from_iter(series.iter().copied());
        for chunk in chunks(&series) {
            let update = sql!(
                "UPDATE series SET (last_turn, last_time) = (
                     SELECT coalesce(max({turn}), 0), coalesce(max(r.time), 0)
                     FROM records r WHERE r.series = series.seq
                 )
                 WHERE seq IN {seqs}",
                turn = turn_at(revision),
                seqs = Sql::list(chunk.iter().copied()),
            );
            update.execute(&mut self.transaction).await?;
        }
        Ok(())
    }
}
