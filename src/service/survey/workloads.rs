//! Workloads, each with the places where it was tried.

use std::{cmp::Reverse, collections::HashSet};

use itertools::Itertools;

use super::Survey;
use crate::{
    model::{DeviceFilter, Revision, Workload, split_page},
    service::{
        Result, WorkloadRef,
        naming::{ids_of, named_workload},
        place_summary::{PlaceSummary, summarize_places},
        winners::place_of,
    },
    store::{WorkloadColumn, WorkloadListing, WorkloadOrder},
};

/// How many workloads have their places read at a time.
pub(super) const WORKLOADS_AT_ONCE: usize = 100;
/// The most memory that the series of a list of winners may hold.
const WINNERS_BYTES: u64 = 16 << 20;

/// A workload, and where it was tried.
#[derive(Debug)]
pub struct Tried {
    pub workload: Workload,
    /// Those with the most records come first, but those of old code last.
    pub places: Vec<PlaceSummary>,
}

/// The places that have a winner and their machine's latest code.
#[derive(Debug, Default)]
pub struct Winners {
    /// Those of the workload that changed last come first.
    pub places: Vec<PlaceSummary>,
    /// How many workloads were looked at.
    pub workloads: usize,
    /// Whether the search finds more workloads than those.
    pub is_incomplete: bool,
}

impl Survey {
    pub async fn workload(&self, reference: &WorkloadRef) -> Result<Workload> {
        named_workload(&self.store, reference).await
    }

    pub async fn tried(&self, reference: &WorkloadRef, revision: Revision) -> Result<Tried> {
        let workload = self.workload(reference).await?;
        let mut tried = self
            .with_places(vec![workload], &DeviceFilter::Any, revision)
            .await?;
        Ok(tried.remove(0))
    }

    /// Up to `limit` workloads after the number `after`.
    ///
    /// If there are more, it also gives the number to go on from.
    pub async fn search_workloads(
        &self,
        listing: &WorkloadListing,
        after: i64,
        limit: usize,
        revision: Revision,
    ) -> Result<(Vec<Tried>, Option<i64>)> {
        let found = self
            .store
            .search_workloads(listing, after, limit + 1)
            .await?;
        let (page, last) = split_page(&found, limit);
        let next = last.map(|last| last.seq);
        let workloads = page.iter().map(|stored| stored.workload.clone()).collect();
        let tried = self
            .with_places(workloads, &listing.search.device, revision)
            .await?;
        Ok((tried, next))
    }

    /// Up to `limit` workloads, which follow the first `skipped` of the whole sorted list.
    pub async fn sorted_workloads(
        &self,
        listing: &WorkloadListing,
        order: WorkloadOrder,
        skipped: usize,
        limit: usize,
        revision: Revision,
    ) -> Result<Vec<Tried>> {
        let store = &self.store;
        let seqs = store.sort_workloads(listing, order, skipped, limit).await?;
        let workloads = store.workloads_numbered(&seqs).await?;
        self.with_places(workloads, &listing.search.device, revision)
            .await
    }

    /// The winners of up to `limit` of the listed workloads: the last to change.
    pub async fn winners(
        &self,
        listing: &WorkloadListing,
        limit: usize,
        revision: Revision,
    ) -> Result<Winners> {
        let latest_first = WorkloadOrder {
            by: WorkloadColumn::Changed,
            is_descending: true,
        };
        let store = &self.store;
        let sorting = store.sort_workloads(listing, latest_first, 0, limit + 1);
        let found = sorting.await?;
        let (wanted, _) = split_page(&found, limit);

        let mut winners = Winners::default();
        let mut seen = HashSet::new();
        let mut bytes = 0;
        for seqs in wanted.chunks(WORKLOADS_AT_ONCE) {
            if bytes > WINNERS_BYTES {
                break;
            }
            let mut workloads = store.workloads_numbered(seqs).await?;
            // Each spelling of a workload has the places of all of them.
            workloads.retain(|workload| seen.insert(workload.joined_id()));
            let tried = self.with_places(workloads, &listing.search.device, revision);
            for place in tried.await?.into_iter().flat_map(|tried| tried.places) {
                if place.winner.is_some() && !place.has_old_code {
                    bytes += place.series.iter().map(|one| one.weight()).sum::<u64>();
                    winners.places.push(place);
                }
            }
            winners.workloads += seqs.len();
        }
        winners.is_incomplete = winners.workloads < found.len();
        Ok(winners)
    }

    pub(super) async fn with_places(
        &self,
        workloads: Vec<Workload>,
        device: &DeviceFilter,
        revision: Revision,
    ) -> Result<Vec<Tried>> {
        let lookups = workloads
            .iter()
            .map(|workload| workload.key.lookup_hash())
            .collect_vec();
        let cached = self.best.workload_bests(&lookups, revision).await?;

        let rules = self.store.rules(revision).await?;
        let workloads = workloads
            .into_iter()
            .map(|workload| workload.seen_by(&rules));
        let workloads = workloads.collect_vec();
        let ids = ids_of(&workloads);
        let counts_by_workload = self
            .store
            .series_by_workload(&ids, device, revision)
            .await?;

        let mut tried = Vec::with_capacity(workloads.len());
        for (workload, lookup) in workloads.into_iter().zip(lookups) {
            let bests = &cached[&lookup].bests;
            let of_each_spelling = workload.ids().filter_map(|id| counts_by_workload.get(&id));
            let counts = of_each_spelling.flatten().cloned().collect_vec();
            let mut places = summarize_places(&self.store, bests, &counts, place_of).await?;
            places.sort_by_key(|place| (place.has_old_code, Reverse(place.records)));
            tried.push(Tried { workload, places });
        }
        Ok(tried)
    }
}
