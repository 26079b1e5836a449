//! Works out how a revision changed winners, by comparing them just before it and just after.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    RecordQuery, Result, scan,
    winners::{Contenders, Rank, Winner, place_of, winners},
};
use crate::{
    model::{Place, Record, RecordRef, Revision},
    store::{FeedPosition, FeedSeries, Series, Store},
};

/// The winner of one place became another record. At least one of the two records is set.
#[derive(Debug)]
pub struct BestChange<R = Record> {
    pub revision: Revision,
    /// `None` if the place has lost its last winner.
    pub record: Option<R>,
    /// `None` if this is the place's first winner.
    pub previous: Option<R>,
}

impl BestChange<RecordRef> {
    /// Whether it gave the place its first winner, or a better one.
    pub fn is_improvement(&self) -> bool {
        match (self.record, self.previous) {
            (Some(record), Some(previous)) => record.rank_key() < previous.rank_key(),
            (Some(_), None) => true,
            (None, _) => false,
        }
    }

    /// Reads the whole of both records.
    pub async fn with_records(self, store: &Store) -> Result<BestChange> {
        Ok(BestChange {
            revision: self.revision,
            record: read_if_set(store, self.record).await?,
            previous: read_if_set(store, self.previous).await?,
        })
    }
}

async fn read_if_set(store: &Store, reference: Option<RecordRef>) -> Result<Option<Record>> {
    match reference {
        Some(reference) => Ok(Some(scan::whole_record(store, reference).await?)),
        None => Ok(None),
    }
}

/// The changes that one revision made to one workload's winners, among the series of the query.
pub async fn best_changes(
    store: &Store,
    query: &RecordQuery,
    rank: Rank,
    position: FeedPosition,
) -> Result<Vec<BestChange<RecordRef>>> {
    let revision = position.revision;
    let all_series = store.series_at(position).await?;
    let rules_before = store.rules(revision - 1).await?;

    let mut seen_after = Vec::new();
    let mut seen_before = Vec::new();
    for series in on_changed_devices(&all_series) {
        seen_before.push(series.seen_by(&rules_before)?);
        seen_after.push(series.clone());
    }
    let after = chosen_winners(store, query, rank, &seen_after, revision).await?;
    let before = chosen_winners(store, query, rank, &seen_before, revision - 1).await?;

    let places_before = before
        .iter()
        .map(|winner| (winner.record.series, winner.record));
    let mut previous_by_series: HashMap<i64, RecordRef> = places_before.collect();
    let mut by_place: IndexMap<Place, Succession> = IndexMap::new();
    for series in &seen_after {
        let succession = by_place.entry(place_of(series).across_codes()).or_default();
        succession
            .previous
            .extend(previous_by_series.remove(&series.seq));
    }
    for winner in after {
        by_place[&winner.place().across_codes()].record = Some(winner.record);
    }
    let changes = by_place.into_values();
    Ok(changes
        .filter_map(|place| place.change(rank, revision))
        .collect())
}

/// The winner of one place, whatever its code, and those before it.
#[derive(Default)]
struct Succession {
    record: Option<RecordRef>,
    /// There are several if the revision joined places, as an alias does.
    previous: Vec<RecordRef>,
}

impl Succession {
    fn change(self, rank: Rank, revision: Revision) -> Option<BestChange<RecordRef>> {
        let is_still_winner = |previous: &RecordRef| {
            self.record.is_some_and(|record| {
                // Under a median, the record that stands for a config changes with most timings.
                let is_same_choice =
                    record.config == previous.config && record.series == previous.series;
                record.seq == previous.seq || (rank != Rank::Lowest && is_same_choice)
            })
        };
        let replaced = self
            .previous
            .iter()
            .copied()
            .filter(|previous| !is_still_winner(previous));
        let previous = replaced.min_by_key(RecordRef::rank_key);
        let is_first_winner = self.record.is_some() && self.previous.is_empty();
        (previous.is_some() || is_first_winner).then_some(BestChange {
            revision,
            record: self.record,
            previous,
        })
    }
}

/// Only these can have a new winner. New code in one series puts out the device's other series.
fn on_changed_devices(all_series: &[FeedSeries]) -> impl Iterator<Item = &Arc<Series>> {
    let changed = all_series.iter().filter(|entry| entry.changed);
    let has_codes = all_series
        .iter()
        .any(|entry| !entry.series.setup.code.is_empty());
    let places: HashSet<Place> = changed
        .clone()
        .map(|entry| place_of(&entry.series))
        .collect();
    let devices: HashSet<_> = changed.map(|entry| &entry.series.device).collect();
    let all_series = all_series.iter().map(|entry| &entry.series);
    all_series.filter(move |series| {
        devices.contains(&series.device) && (has_codes || places.contains(&place_of(series)))
    })
}

async fn chosen_winners(
    store: &Store,
    query: &RecordQuery,
    rank: Rank,
    series: &[Arc<Series>],
    revision: Revision,
) -> Result<Vec<Winner>> {
    let mut query = query.clone();
    if let Some(target) = &mut query.filter.target {
        *target = target.seen_by(&store.rules(revision).await?);
    }
    let chosen = series.iter().filter(|series| chooses(&query, series));
    let contenders = Contenders::of_series(store, &chosen.cloned().collect_vec(), revision).await?;
    winners(store, &contenders.latest_code_only(), rank).await
}

/// Applies the parts of a query that differ between the series of a workload.
fn chooses(query: &RecordQuery, series: &Series) -> bool {
    let has_workload = match &query.workload {
        Some(reference) => reference.names(&series.setup.workload),
        None => true,
    };
    let conditions = query.filter.parts().series;
    has_workload && conditions.accepts(&series.setup, series.device.as_ref())
}
