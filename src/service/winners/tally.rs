//! Adds up each series of a selection, in one pass over its records.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use crate::{
    model::{ConfigId, RecordRef, Status},
    service::{Result, scan::PAGE},
    store::{ScanOrder, Selection, Series, SeriesOutline, Store},
};

/// The most records that are read in one statement.
const READ_AT_ONCE: usize = 10_000;
/// Up to this many records of a series are kept. They take about as much memory as it does.
const KEPT_RECORDS: usize = 16;

/// What the records of one series show.
pub struct Tally {
    pub best: RecordRef,
    pub last_turn: i64,
    pub records: u64,
    pub untimed: u64,
    /// How often each config failed.
    pub failures: HashMap<ConfigId, u64>,
    /// It is false only if no other record has the config of `best`.
    pub best_may_repeat: bool,
    /// All its records, unless there are more than a few.
    pub all: Option<Vec<RecordRef>>,
    /// A bit for each config so far. Several configs may share one.
    configs_seen: u64,
}

impl Tally {
    fn starting_with(record: RecordRef) -> Self {
        Self {
            best: record,
            last_turn: record.turn,
            records: 0,
            untimed: 0,
            failures: HashMap::new(),
            best_may_repeat: false,
            all: Some(Vec::new()),
            configs_seen: 0,
        }
    }

    fn add(&mut self, record: RecordRef) {
        if record.rank_key() < self.best.rank_key() {
            self.best = record;
        }
        let bit = 1 << (record.config.0 % u64::from(u64::BITS));
        if record.config == self.best.config {
            self.best_may_repeat = self.configs_seen & bit != 0;
        }
        self.configs_seen |= bit;
        self.last_turn = self.last_turn.max(record.turn);
        self.records += 1;
        match &mut self.all {
            Some(all) if all.len() < KEPT_RECORDS => all.push(record),
            all => *all = None,
        }
        match record.status {
            Status::Timed => {}
            Status::Untimed => self.untimed += 1,
            Status::Failed => *self.failures.entry(record.config).or_default() += 1,
        }
    }
}

/// The tally of each series that has records, by its number.
#[derive(Default)]
pub struct Tallies(HashMap<i64, Tally>);

impl Tallies {
    pub fn series(&self) -> Vec<i64> {
        self.0.keys().copied().collect()
    }

    /// Reads the series. They come in no promised order.
    pub async fn with_series(mut self, store: &Store) -> Result<Vec<(Arc<Series>, Tally)>> {
        let bests = self.0.values().map(|tally| tally.best).collect_vec();
        let mut tallies = Vec::with_capacity(bests.len());
        for page in bests.chunks(PAGE) {
            for (seq, series) in store.series_for(page).await? {
                tallies.extend(self.0.remove(&seq).map(|tally| (series, tally)));
            }
        }
        Ok(tallies)
    }

    fn add(&mut self, record: RecordRef) {
        let tally = self.0.entry(record.series);
        tally
            .or_insert_with(|| Tally::starting_with(record))
            .add(record);
    }
}

/// Those of the whole selection. It gives up as soon as there are over `limit` series.
pub async fn tally_few_series(
    store: &Store,
    selection: &Selection,
    limit: usize,
) -> Result<Option<Tallies>> {
    let mut tallies = Tallies::default();
    let mut rest = Some(ScanOrder::STORED);
    // The first page is short, since it is often enough to show that there are too many.
    let mut count = 2 * limit;
    while let Some(order) = rest {
        let page = store.record_refs(selection, order, count).await?;
        rest = order.after_page(&page, count);
        count = READ_AT_ONCE;
        page.into_iter().for_each(|record| tallies.add(record));
        if tallies.0.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(tallies))
}

/// Those of some of the selection's series. It reads no record of any other series.
pub async fn tally_outlined(
    store: &Store,
    selection: &Selection,
    series: &[SeriesOutline],
) -> Result<Tallies> {
    let mut tallies = Tallies::default();
    let add = |record| tallies.add(record);
    store.for_each_outlined(selection, series, add).await?;
    Ok(tallies)
}
