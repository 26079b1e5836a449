//! Works out how a revision changed winners, by comparing them just before it and just after.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{
    RecordQuery, Result, scan,
    winners::{Contenders, Rank, place_of, winners},
};
use crate::{
    model::{Place, Record, RecordRef, Revision},
    store::{FeedPosition, Series, Store},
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

#[derive(Default)]
struct ChangedPlace {
    all_series: Vec<Arc<Series>>,
    changed_series: Vec<Arc<Series>>,
}

/// The changes that one revision made to one workload's winners, among the series of the query.
pub async fn best_changes(
    store: &Store,
    query: &RecordQuery,
    position: FeedPosition,
) -> Result<Vec<BestChange<RecordRef>>> {
    let mut all_series = store.series_at(position).await?;
    all_series.retain(|entry| chooses(query, &entry.series));

    // Only a place in which some series changed can have a new winner.
    let mut changed_places: IndexMap<Place, ChangedPlace> = IndexMap::new();
    for entry in all_series.iter().filter(|entry| entry.changed) {
        let place = changed_places.entry(place_of(&entry.series)).or_default();
        place.changed_series.push(entry.series.clone());
    }
    for entry in all_series {
        if let Some(place) = changed_places.get_mut(&place_of(&entry.series)) {
            place.all_series.push(entry.series);
        }
    }

    let revision = position.revision;
    let mut changes = Vec::new();
    for place in changed_places.values() {
        let after = Contenders::of_series(store, &place.all_series, revision).await?;
        let before = after.before(store, &place.changed_series).await?;
        let record = only_winner(store, &after).await?;
        let previous = only_winner(store, &before).await?;
        if record.map(|record| record.seq) != previous.map(|record| record.seq) {
            changes.push(BestChange {
                revision,
                record,
                previous,
            });
        }
    }
    Ok(changes)
}

/// The winner among the series of one place.
async fn only_winner(store: &Store, contenders: &Contenders) -> Result<Option<RecordRef>> {
    let winner = winners(store, contenders, Rank::Lowest).await?.pop();
    Ok(winner.map(|winner| winner.record))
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
