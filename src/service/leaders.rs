//! Lists places with their leading configs, for whoever confirms winners. It counts no miss.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{
    RecordQuery, Result,
    best::Best,
    naming, scan,
    winners::{Caveat, PlaceWinners, Wanted, chosen_series, of_competing_code, place_of},
};
use crate::{
    model::{RecordId, Revision, SeriesBest, fleet::Need, memory::READING},
    store::{Selection, Series, SeriesOutline, Store, WorkloadBests},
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
    best: Arc<Best>,
}

impl Leaders {
    pub fn new(store: &Store, best: &Arc<Best>) -> Self {
        Self {
            store: store.clone(),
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
        let selection = naming::select(store, query.records.clone(), revision).await?;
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
            let lookup_of = |series: &Series| series.setup.workload.key.lookup_hash();
            let lookups = places.iter().map(|(_, series)| lookup_of(series));
            let lookups = lookups.unique().collect_vec();
            let workloads = self.best.workload_bests(&lookups, revision).await?;

            for (position, series) in places {
                let workload = &workloads[&lookup_of(&series)].bests;
                let wanted = self.of_place(query, workload, &series, position).await?;
                page.places.extend(wanted);
                if page.places.len() >= limit {
                    return Ok(page);
                }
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

    /// `None` if the place of `series` has no winner that the query wants.
    async fn of_place(
        &self,
        query: &LeadersQuery,
        workload: &WorkloadBests,
        series: &Series,
        position: PlacePosition,
    ) -> Result<Option<PlaceLeaders>> {
        let all_series = series_of_same_workload(workload, series);
        let wanted = Wanted {
            code: &query.records.filter.code,
            toolchain: "",
        };
        let place = place_of(series);
        let mut here = of_competing_code(&all_series, wanted);
        here.retain(|best| tuners::place(&best.record.setup, best.record.device.as_ref()) == place);
        if !here.iter().any(|best| best.has_worked()) {
            return Ok(None);
        }

        let winners = PlaceWinners::of_place(&self.store, workload, &here, &all_series);
        let Some(winners) = winners.await? else {
            return Ok(None);
        };
        if query.only_doubtful && winners.doubts.is_empty() {
            return Ok(None);
        }
        let Some(need) = need_of(&winners, &query.toolchain) else {
            return Ok(None);
        };

        let leaders = winners.leaders(&self.store, query.top as usize).await?;
        let records = scan::fold_records(&self.store, &leaders, Vec::new(), |ids, record| {
            ids.push(record.id);
            Ok(())
        });
        Ok(Some(PlaceLeaders {
            position,
            need,
            records: records.await?,
            doubts: winners.doubts,
        }))
    }
}

/// Other workloads may share a lookup hash with that of `series`.
fn series_of_same_workload<'a>(bests: &'a WorkloadBests, series: &Series) -> Vec<&'a SeriesBest> {
    let id = series.setup.workload.joined_id();
    let is_own = |best: &&SeriesBest| best.record.setup.workload.joined_id() == id;
    bests.series_bests.iter().filter(is_own).collect()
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
