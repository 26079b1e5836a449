//! Lists places with their leading configs, for whoever confirms winners. It counts no miss.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{
    RecordQuery, Result,
    best::Best,
    scan,
    selections::Selections,
    winners::{
        Caveat, GroupReader, KnownPlaces, PlaceWinners, Rank, Ruling, Wanted, chosen_series,
        place_of,
    },
};
use crate::{
    model::{DeviceFilter, RecordId, RecordRef, Revision, fleet::Need, memory::READING},
    store::{Selection, Series, SeriesOutline, Store},
    tuners,
};

/// About how many series are looked at together.
const SERIES_AT_ONCE: usize = 128;
/// A page ends after about this many, so that no call takes long to find that few are wanted.
const SERIES_PER_PAGE: usize = 512;

#[derive(Debug, Clone)]
pub struct LeadersQuery {
    /// It chooses the places that have one of its records.
    pub records: RecordQuery,
    /// Whether a place is wanted only if a winner is in doubt.
    pub only_doubtful: bool,
    /// The most configs of each place.
    pub top: u32,
    /// What they will be timed under. Empty for each machine's latest.
    pub toolchain: String,
}

/// Where a place stands in the list: the numbers of its workload and of its first chosen series.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlacePosition {
    pub workload: i64,
    pub series: i64,
}

pub struct PlaceLeaders {
    pub position: PlacePosition,
    /// The place, with the toolchain to time its configs under.
    pub need: Need,
    /// One of each config, in the order of their turns.
    pub records: Vec<RecordId>,
    pub doubts: Vec<Caveat>,
}

#[derive(Default)]
pub struct LeadersPage {
    pub places: Vec<PlaceLeaders>,
    /// Where to go on, if the page has ended before its limit and before the list's end.
    pub cut_at: Option<PlacePosition>,
}

pub struct Leaders {
    store: Store,
    selections: Arc<Selections>,
    best: Arc<Best>,
}

impl Leaders {
    pub fn new(store: &Store, selections: &Arc<Selections>, best: &Arc<Best>) -> Self {
        Self {
            store: store.clone(),
            selections: selections.clone(),
            best: best.clone(),
        }
    }

    /// Up to `limit` places that come after `after`. The caller must be bulk work.
    pub async fn list(
        &self,
        query: &LeadersQuery,
        after: PlacePosition,
        limit: usize,
        revision: Revision,
    ) -> Result<LeadersPage> {
        let store = &self.store;
        let is_first_page = after.workload == 0;
        let selecting = self
            .selections
            .for_page(&query.records, revision, is_first_page);
        let selection = selecting.await?;
        let mut page = LeadersPage::default();
        let mut series_seen = 0;
        // The page before may have ended among the places of a workload.
        let mut last_workload = after.workload.saturating_sub(1);
        while series_seen < SERIES_PER_PAGE {
            let outlining = store.series_after(&selection, last_workload, SERIES_AT_ONCE);
            let outlines = outlining.await?;
            let Some(last) = outlines.last() else {
                return Ok(page);
            };
            series_seen += outlines.len();
            last_workload = last.workload;

            let bytes: i64 = outlines.iter().map(|series| series.bytes).sum();
            let _workspace = READING.take(bytes as usize).await;
            let mut places = self.chosen_places(&selection, &outlines).await?;
            places.retain(|(position, _)| *position > after);
            let room = limit - page.places.len();
            let wanted = self.wanted_places(query, &places, room, revision).await?;
            page.places.extend(wanted);
            if page.places.len() >= limit {
                return Ok(page);
            }
        }
        page.cut_at = Some(PlacePosition {
            workload: last_workload + 1,
            series: 0,
        });
        Ok(page)
    }

    /// The first chosen series of each place, in order.
    async fn chosen_places(
        &self,
        selection: &Selection,
        outlines: &[SeriesOutline],
    ) -> Result<Vec<(PlacePosition, Arc<Series>)>> {
        let chosen = chosen_series(&self.store, selection, outlines).await?;
        let chosen = chosen.into_iter().map(|series| (series.seq, series));
        let mut by_seq: HashMap<i64, Arc<Series>> = chosen.collect();
        let positioned = outlines.iter().filter_map(|outline| {
            let position = PlacePosition {
                workload: outline.workload,
                series: outline.seq,
            };
            Some((position, by_seq.remove(&outline.seq)?))
        });
        let in_order = positioned.sorted_by_key(|(position, _)| *position);
        Ok(in_order.unique_by(|(_, series)| place_of(series)).collect())
    }

    /// The first `limit` of these places that have a winner that the query wants.
    async fn wanted_places(
        &self,
        query: &LeadersQuery,
        places: &[(PlacePosition, Arc<Series>)],
        limit: usize,
        revision: Revision,
    ) -> Result<Vec<PlaceLeaders>> {
        let store = &self.store;
        let workloads = || places.iter().map(|(_, series)| &series.setup.workload);
        let lookups = workloads().map(|workload| workload.key.lookup_hash());
        let lookups = lookups.unique().collect_vec();
        let cached = self.best.workload_bests(&lookups, revision).await?;
        let bests = cached.values().map(|cached| &cached.bests).collect_vec();
        let ids = workloads().flat_map(|workload| workload.ids()).unique();
        let ids = ids.collect_vec();
        let counts = store.series_counts(&ids, &DeviceFilter::Any, revision);
        let wanted = Wanted {
            code: &query.records.filter.code,
            toolchain: "",
        };
        let mut known = KnownPlaces::of(&bests, &counts.await?, wanted);
        let with_group = |(position, first): &(PlacePosition, Arc<Series>)| {
            Some((*position, known.take_place(first)?))
        };
        let (positions, groups): (Vec<_>, Vec<_>) = places.iter().filter_map(with_group).unzip();

        let ruling = Ruling::of(store.rules(revision).await?);
        let everything = Selection::everything(revision);
        let mut reader = GroupReader::new(store, &everything, groups, Rank::Stable);
        let mut positions = positions.into_iter();
        let mut found = Vec::new();
        while found.len() < limit
            && let Some(position) = positions.next()
            && let Some(place) = reader.next().await?
        {
            let beside = known.beside(&place.series[0]);
            let winners = PlaceWinners::of_place(store, ruling.clone(), place, beside).await?;
            if let Some(winners) = winners
                && !(query.only_doubtful && winners.doubts.is_empty())
                && let Some(need) = need_of(&winners, &query.toolchain)
            {
                let records = winners.leaders(store, query.top as usize).await?;
                let place = PlaceLeaders {
                    position,
                    need,
                    records: Vec::new(),
                    doubts: winners.doubts,
                };
                found.push((place, records));
            }
        }
        self.with_record_ids(found).await
    }

    /// Only a whole record has its id, so those of all the places are read together.
    async fn with_record_ids(
        &self,
        places: Vec<(PlaceLeaders, Vec<RecordRef>)>,
    ) -> Result<Vec<PlaceLeaders>> {
        let records = places.iter().flat_map(|(_, records)| records);
        let records = records.copied().collect_vec();
        let ids = scan::fold_records(&self.store, &records, Vec::new(), |ids, record| {
            ids.push(record.id);
            Ok(())
        });
        let mut ids = ids.await?.into_iter();
        let with_ids = |(place, records): (PlaceLeaders, Vec<RecordRef>)| PlaceLeaders {
            records: ids.by_ref().take(records.len()).collect(),
            ..place
        };
        Ok(places.into_iter().map(with_ids).collect())
    }
}

/// `None` if the place's configs mean nothing under the toolchain that they would be timed under.
fn need_of(winners: &PlaceWinners, asked_toolchain: &str) -> Option<Need> {
    let series = winners.leading_series();
    let setup = &series.setup;
    let toolchain = match asked_toolchain {
        "" => winners.latest_toolchain.as_str(),
        asked => asked,
    };
    let is_tied = tuners::named(&setup.workload.tuner).needs().same_toolchain;
    if is_tied && toolchain != setup.toolchain {
        return None;
    }
    Some(Need {
        workload: setup.workload.clone(),
        target: setup.target.clone(),
        device: series.device.clone(),
        toolchain: toolchain.to_owned(),
        code: setup.code.clone(),
    })
}
