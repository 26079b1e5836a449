//! Adds up each series of a selection, in one pass over its records.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use crate::{
    model::{ConfigId, RecordRef, Status},
    service::{Result, scan::PAGE},
    store::{Selection, Series, Store},
};

/// What the records of one series show.
pub struct Tally {
    pub best: RecordRef,
    pub last_turn: i64,
    pub records: u64,
    pub untimed: u64,
    /// How often each config failed.
    pub failures: HashMap<ConfigId, u64>,
}

impl Tally {
    fn starting_with(record: RecordRef) -> Self {
        Self {
            best: record,
            last_turn: record.turn,
            records: 0,
            untimed: 0,
            failures: HashMap::new(),
        }
    }

    fn add(&mut self, record: RecordRef) {
        if record.rank_key() < self.best.rank_key() {
            self.best = record;
        }
        self.last_turn = self.last_turn.max(record.turn);
        self.records += 1;
        match record.status {
            Status::Timed => {}
            Status::Untimed => self.untimed += 1,
            Status::Failed => *self.failures.entry(record.config).or_default() += 1,
        }
    }
}

/// Each series in which the selection has records, in no promised order.
pub async fn tally_series(
    store: &Store,
    selection: &Selection,
) -> Result<Vec<(Arc<Series>, Tally)>> {
    let mut by_series: HashMap<i64, Tally> = HashMap::new();
    let add = |record: RecordRef| {
        let tally = by_series
            .entry(record.series)
            .or_insert_with(|| Tally::starting_with(record));
        tally.add(record);
    };
    store.for_each_ref(selection, add).await?;

    let bests = by_series.values().map(|tally| tally.best).collect_vec();
    let mut tallies = Vec::with_capacity(bests.len());
    for page in bests.chunks(PAGE) {
        for (seq, series) in store.series_for(page).await? {
            tallies.extend(by_series.remove(&seq).map(|tally| (series, tally)));
        }
    }
    Ok(tallies)
}
