//! Workloads, each with the places where it was tried.

use std::cmp::Reverse;

use itertools::Itertools;

use super::Survey;
use crate::{
    model::{DeviceFilter, Revision, Search, Workload, split_page},
    service::{
        Result, WorkloadRef,
        naming::{ids_of, named_workload},
        place_summary::{PlaceSummary, summarize_places},
        winners::place_of,
    },
};

/// A workload, and where it was tried.
#[derive(Debug)]
pub struct Tried {
    pub workload: Workload,
    /// Those with the most records come first, but those of old code last.
    pub places: Vec<PlaceSummary>,
}

impl Survey {
    pub async fn tried(&self, reference: &WorkloadRef, revision: Revision) -> Result<Tried> {
        let workload = named_workload(&self.store, reference).await?;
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
        search: &Search,
        only_failed: bool,
        after: i64,
        limit: usize,
        revision: Revision,
    ) -> Result<(Vec<Tried>, Option<i64>)> {
        let found = self
            .store
            .search_workloads(search, only_failed, after, limit + 1)
            .await?;
        let (page, last) = split_page(&found, limit);
        let next = last.map(|last| last.seq);
        let workloads = page.iter().map(|stored| stored.workload.clone()).collect();
        let tried = self
            .with_places(workloads, &search.device, revision)
            .await?;
        Ok((tried, next))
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
