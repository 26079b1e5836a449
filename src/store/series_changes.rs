//! What a revision does to each series, and the statements that save it with the feed's rows.

use std::collections::BTreeMap;

use super::sql::{Rows, Sql, chunks, columns, sql};
use crate::model::{Recency, Revision, Status};

/// By the number of the series.
#[derive(Default)]
pub(super) struct SeriesChanges(BTreeMap<i64, SeriesChange>);

#[derive(Default)]
pub(super) struct SeriesChange {
    /// By how much the counts of its visible records change.
    records: i64,
    failures: i64,
    /// The latest of what has arrived in it.
    arrival: Option<Recency>,
}

impl SeriesChange {
    pub fn count(&mut self, status: Status, by: i64) {
        self.records += by;
        if status == Status::Failed {
            self.failures += by;
        }
    }

    pub fn note_arrival(&mut self, arrival: Recency) {
        let latest = self.arrival.get_or_insert(arrival);
        *latest = latest.with(arrival);
    }
}

impl SeriesChanges {
    /// The series is in the feed from here on, even if nothing about it changes.
    pub fn touch(&mut self, series: i64) -> &mut SeriesChange {
        self.0.entry(series).or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// They add to the revision's rows of the feed, and update the series. Any order will do.
    pub fn statements(&self, revision: Revision) -> Vec<Sql> {
        let changes = Vec::from_iter(&self.0);
        let mut statements = Vec::new();
        for chunk in chunks(&changes) {
            statements.push(add_to_feed(chunk, revision));
            statements.push(update_series(chunk, revision));
        }
        statements
    }
}

fn add_to_feed(changes: &[(&i64, &SeriesChange)], revision: Revision) -> Sql {
    let rows = changes.iter().map(|&(&series, change)| {
        columns![
            revision = revision,
            series = series,
            records = change.records,
            failures = change.failures,
        ]
    });
    // An earlier step of a long change may have made the row.
    sql!(
        "INSERT INTO {rows} ON CONFLICT (revision, series) DO UPDATE
         SET records = changes.records + excluded.records,
             failures = changes.failures + excluded.failures",
        rows = Rows::of(rows).for_insert("changes"),
    )
}

fn update_series(changes: &[(&i64, &SeriesChange)], revision: Revision) -> Sql {
    let rows = changes.iter().map(|&(&series, change)| {
        let arrival = change.arrival.unwrap_or_default();
        columns![
            seq = series,
            records = change.records,
            failures = change.failures,
            turn = arrival.turn,
            time = arrival.time,
        ]
    });
    // A turn of 0 stands for none. An arrival has the latest turn, but not always the latest time,
    // since an old log may well be imported after a new one.
    sql!(
        "WITH {added}
         UPDATE series
         SET records = series.records + added.records,
             failures = series.failures + added.failures,
             changed = {revision},
             last_turn = CASE WHEN added.turn = 0 THEN series.last_turn ELSE added.turn END,
             last_time = CASE WHEN added.turn = 0 THEN series.last_time
                              WHEN series.last_turn = 0 OR added.time > series.last_time
                              THEN added.time ELSE series.last_time END
         FROM added WHERE series.seq = added.seq",
        added = Rows::of(rows).into_table("added"),
        revision,
    )
}
