//! Works out how a revision changed winners, by comparing them just before it and just after.
//!
//! Where a purge has taken what was before, the winners are announced afresh.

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
    model::{
        ConfigId, Device, Place, Record, RecordId, RecordRef, Revision, Status, Trial, Verdict,
    },
    store::{FeedPosition, FeedSeries, NO_RECORD, Series, Store},
};

/// The winner of one place became another record. At least one of the two records is set.
#[derive(Debug, Clone, Copy)]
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

    /// Reads the whole of both records. One that has been purged is left out.
    pub async fn with_records(self, store: &Store) -> Result<BestChange> {
        let record = read_unless_purged(store, self.record).await?;
        let mut previous = read_unless_purged(store, self.previous).await?;
        if let (None, None, Some(purged)) = (&record, &previous, self.previous.or(self.record)) {
            previous = Some(stand_in(store, purged).await?);
        }
        Ok(BestChange {
            revision: self.revision,
            record,
            previous,
        })
    }
}

async fn read_unless_purged(store: &Store, reference: Option<RecordRef>) -> Result<Option<Record>> {
    let Some(reference) = reference else {
        return Ok(None);
    };
    match scan::whole_record(store, reference).await {
        Err(error) if error.is_purged() => Ok(None),
        record => record.map(Some),
    }
}

/// A record with no config and no time, which only says where a purged one stood.
async fn stand_in(store: &Store, purged: RecordRef) -> Result<Record> {
    let series = &store.series_for(&[purged]).await?[&purged.series];
    Ok(Record {
        seq: NO_RECORD,
        turn: NO_RECORD,
        id: RecordId {
            hash: 0,
            workload: series.setup.workload.id,
        },
        config_id: purged.config,
        setup: series.setup.clone(),
        device: series.device.clone(),
        trial: Trial {
            config: "null".into(),
            verdict: Verdict::Untimed,
            ..Trial::default()
        },
        source: Arc::default(),
        line: 0,
    })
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
    let affected = on_changed_devices(&all_series).cloned().collect_vec();
    match compare(store, query, rank, &affected, revision).await {
        Err(error) if error.is_purged() => {}
        changes => return changes,
    }

    // A gap hides its whole device until it ends, and the revision that ends it changes the device.
    let mut changes = Vec::new();
    for on_device in whole_devices(&affected, &all_series) {
        let found = match compare(store, query, rank, &on_device, revision).await {
            Err(error) if error.is_purged() => {
                announce(store, query, rank, &on_device, revision).await
            }
            found => found,
        };
        match found {
            Err(error) if error.is_purged() => {}
            found => changes.extend(found?),
        }
    }
    Ok(changes)
}

/// For each device of `some`, all its series.
fn whole_devices(some: &[Arc<Series>], all_series: &[FeedSeries]) -> Vec<Vec<Arc<Series>>> {
    let series_on = |device: &Option<Device>| {
        let all = all_series.iter().map(|entry| entry.series.clone());
        all.filter(|series| series.device == *device).collect()
    };
    let devices = some.iter().map(|series| &series.device).unique();
    devices.map(series_on).collect()
}

/// A change for each place of the series: that it has its winner, or that it has none.
async fn announce(
    store: &Store,
    query: &RecordQuery,
    rank: Rank,
    series: &[Arc<Series>],
    revision: Revision,
) -> Result<Vec<BestChange<RecordRef>>> {
    let mut by_place = IndexMap::new();
    for series in series.iter().filter(|series| chooses(query, series)) {
        let lost = BestChange {
            revision,
            record: None,
            previous: Some(unknown_record(series, revision - 1)),
        };
        by_place.insert(place_of(series).across_codes(), lost);
    }
    for winner in chosen_winners(store, query, rank, series, revision).await? {
        let change = &mut by_place[&winner.place().across_codes()];
        (change.record, change.previous) = (Some(winner.record), None);
    }
    Ok(by_place.into_values().collect())
}

/// Stands for whichever purged record won in the series at a revision.
fn unknown_record(series: &Series, read_at: Revision) -> RecordRef {
    RecordRef {
        seq: NO_RECORD,
        series: series.seq,
        since: read_at,
        read_at,
        turn: NO_RECORD,
        time: 0.0,
        config: ConfigId(0),
        status: Status::Untimed,
        cost: 0.0,
        bytes: 0,
    }
}

/// The changes among some series, as the revision sees them.
async fn compare(
    store: &Store,
    query: &RecordQuery,
    rank: Rank,
    seen_after: &[Arc<Series>],
    revision: Revision,
) -> Result<Vec<BestChange<RecordRef>>> {
    let rules_before = store.rules(revision - 1).await?;
    let mut seen_before = Vec::new();
    for series in seen_after {
        seen_before.push(series.seen_by(&rules_before)?);
    }
    let after = chosen_winners(store, query, rank, seen_after, revision).await?;
    let before = chosen_winners(store, query, rank, &seen_before, revision - 1).await?;

    let places_before = before
        .iter()
        .map(|winner| (winner.record.series, winner.record));
    let mut previous_by_series: HashMap<i64, RecordRef> = places_before.collect();
    let mut by_place: IndexMap<Place, Succession> = IndexMap::new();
    for series in seen_after {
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
