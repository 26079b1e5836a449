//! Reads the records of many places in one statement, so that each can be judged in memory.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use indexmap::IndexMap;

use super::{
    Assessment, Rank, Ruling,
    contest::{Contest, History},
    place_of,
};
use crate::{
    model::{Place, RecordRef, Revision},
    service::Result,
    store::{Selection, Series, Store},
};

/// About the most records and series that are read together, unless one group has more.
const RECORDS_AT_ONCE: u64 = 8000;
const SERIES_AT_ONCE: usize = 1000;

/// Some series of one workload, usually those of a place. No series is in two groups.
pub struct Group {
    /// At least one.
    pub series: Vec<Arc<Series>>,
    /// About how many records they have.
    pub count: u64,
    /// All those records, if they have been read already.
    pub records: Option<Vec<RecordRef>>,
}

/// A group with all its records.
pub struct ReadGroup {
    pub series: Vec<Arc<Series>>,
    history: History,
    revision: Revision,
}

/// Gives the groups in their order, and holds only a few thousand records at a time.
pub struct GroupReader<'a> {
    store: &'a Store,
    selection: &'a Selection,
    wants_ended_stays: bool,
    unread: VecDeque<Group>,
    read: VecDeque<ReadGroup>,
}

impl<'a> GroupReader<'a> {
    /// Only the selection's records count. What is read for rank `Stable` serves every rank.
    pub fn new(store: &'a Store, selection: &'a Selection, groups: Vec<Group>, rank: Rank) -> Self {
        Self {
            store,
            selection,
            wants_ended_stays: rank == Rank::Stable,
            unread: groups.into(),
            read: VecDeque::new(),
        }
    }

    pub async fn next(&mut self) -> Result<Option<ReadGroup>> {
        if self.read.is_empty() && !self.unread.is_empty() {
            let batch = self.take_batch();
            self.read = self.read_batch(batch).await?.into();
        }
        Ok(self.read.pop_front())
    }

    fn take_batch(&mut self) -> Vec<Group> {
        let (mut records, mut series) = (0, 0);
        let fits = |group: &&Group| {
            records += group.count;
            series += group.series.len();
            records <= RECORDS_AT_ONCE && series <= SERIES_AT_ONCE
        };
        let count = self.unread.iter().take_while(fits).count().max(1);
        self.unread.drain(..count).collect()
    }

    async fn read_batch(&self, batch: Vec<Group>) -> Result<Vec<ReadGroup>> {
        let mut unread_series = Vec::new();
        let mut groups = Vec::with_capacity(batch.len());
        for group in batch {
            if group.records.is_none() {
                unread_series.extend(group.series.iter().cloned());
            }
            let (records, revision) = (group.records.unwrap_or_default(), self.selection.revision);
            groups.push(ReadGroup::of_records(group.series, records, revision));
        }

        let positions = positions_by_series(&groups);
        if !unread_series.is_empty() {
            let series = unread_series.iter().map(Arc::as_ref);
            let selection = self.selection.within_series(series);
            let add = |record: RecordRef| {
                let history = &mut groups[positions[&record.series]].history;
                history.records.push(record);
            };
            self.store.for_each_ref(&selection, add).await?;
        }
        if self.wants_ended_stays {
            let series = groups.iter().flat_map(|group| &group.series);
            let selection = self.selection.within_series(series.map(Arc::as_ref));
            for stay in self.store.ended_stays(&selection).await? {
                let history = &mut groups[positions[&stay.record.series]].history;
                history.ended_stays.push(stay);
            }
        }
        Ok(groups)
    }
}

impl ReadGroup {
    /// It does not serve rank `Stable`, which also goes by the records that have left.
    pub(super) fn of_records(
        series: Vec<Arc<Series>>,
        mut records: Vec<RecordRef>,
        revision: Revision,
    ) -> Self {
        records.sort_unstable_by_key(|record| record.seq);
        let history = History {
            records,
            ended_stays: Vec::new(),
        };
        Self {
            series,
            history,
            revision,
        }
    }

    /// In stored order.
    pub fn records(&self) -> &[RecordRef] {
        &self.history.records
    }

    /// Its one winner, even if it has several places. `None` if no config can win.
    pub async fn assess(
        &self,
        store: &Store,
        ruling: &Ruling,
        rank: Rank,
    ) -> Result<Option<Assessment>> {
        self.contest(store, ruling).assess(rank, None).await
    }

    pub(super) fn contest<'a>(&'a self, store: &'a Store, ruling: &'a Ruling) -> Contest<'a> {
        let unread = Selection::everything(self.revision);
        Contest::new(store, ruling, &self.series, &[], &unread).over(&self.history)
    }

    /// A group for each of its places.
    pub fn places(&self) -> Vec<Self> {
        let mut by_place: IndexMap<Place, Vec<Arc<Series>>> = IndexMap::new();
        for series in &self.series {
            let rivals = by_place.entry(place_of(series)).or_default();
            rivals.push(series.clone());
        }
        let empty = |series| Self::of_records(series, Vec::new(), self.revision);
        let mut places: Vec<Self> = by_place.into_values().map(empty).collect();

        let positions = positions_by_series(&places);
        for &record in &self.history.records {
            let history = &mut places[positions[&record.series]].history;
            history.records.push(record);
        }
        for &stay in &self.history.ended_stays {
            let history = &mut places[positions[&stay.record.series]].history;
            history.ended_stays.push(stay);
        }
        places
    }
}

/// The position of each series' group, by the number of the series.
fn positions_by_series(groups: &[ReadGroup]) -> HashMap<i64, usize> {
    let mut positions = HashMap::new();
    for (position, group) in groups.iter().enumerate() {
        positions.extend(group.series.iter().map(|series| (series.seq, position)));
    }
    positions
}
