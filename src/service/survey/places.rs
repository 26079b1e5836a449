//! Workloads with each place where they were tried.

use super::Survey;
use std::{collections::HashMap, sync::Arc};

use crate::{
    model::{Device, DeviceFilter, Revision, Search, Status, Workload, WorkloadId},
    service::{Result, WorkloadRef},
    store::{Series, SeriesCounts},
};

/// The series of a workload that share one best record: a device and a set of target options.
#[derive(Debug)]
pub struct PlaceSummary {
    /// At least one.
    pub series: Vec<Arc<Series>>,
    pub records: u64,
    pub failures: u64,
    /// Unset if no record is timed.
    pub best_cost: Option<f64>,
}

impl PlaceSummary {
    pub fn device(&self) -> Option<&Device> {
        self.series[0].device.as_ref()
    }
}

#[derive(Debug)]
pub struct Tried {
    pub workload: Workload,
    /// Those with the most records first.
    pub places: Vec<PlaceSummary>,
}

impl Survey {
    pub async fn tried(&self, reference: &WorkloadRef, revision: Revision) -> Result<Tried> {
        let workload = crate::service::naming::named_workload(&self.store, reference).await?;
        Ok(self
            .with_places(vec![workload], &DeviceFilter::Any, revision)
            .await?
            .remove(0))
    }

    /// Up to `limit` workloads after the number `after`, and the number to go on from if there are more.
    pub async fn search_workloads(
        &self,
        search: &Search,
        only_failed: bool,
        (after, limit): (i64, usize),
        revision: Revision,
    ) -> Result<(Vec<Tried>, Option<i64>)> {
        let found = self
            .store
            .search_workloads(search, only_failed, after, limit + 1)
            .await?;
        let next = (found.len() > limit).then(|| found[limit - 1].seq);
        let workloads = found
            .into_iter()
            .take(limit)
            .map(|stored| stored.workload)
            .collect();
        Ok((
            self.with_places(workloads, &search.device, revision)
                .await?,
            next,
        ))
    }

    async fn with_places(
        &self,
        workloads: Vec<Workload>,
        device: &DeviceFilter,
        revision: Revision,
    ) -> Result<Vec<Tried>> {
        let (ids, lookups): (Vec<_>, Vec<_>) = workloads
            .iter()
            .map(|one| (one.id, one.key.lookup_hash()))
            .unzip();
        let standings = self.best.workload_bests(&lookups, revision).await?;
        let leaders = standings
            .values()
            .flat_map(|entry| &entry.bests.series_bests);
        let costs: HashMap<i64, f64> = leaders
            .filter(|leader| leader.reference.status == Status::Timed)
            .map(|leader| (leader.reference.series, leader.reference.cost))
            .collect();

        let mut places: HashMap<WorkloadId, Vec<PlaceSummary>> = HashMap::new();
        for SeriesCounts {
            series,
            records,
            failures,
        } in self.store.series_counts(&ids, device, revision).await?
        {
            let known = places.entry(series.setup.workload.id).or_default();
            let index = known
                .iter()
                .position(|place| {
                    crate::service::winners::place_of(&place.series[0])
                        == crate::service::winners::place_of(&series)
                })
                .unwrap_or_else(|| {
                    known.push(PlaceSummary {
                        series: Vec::new(),
                        records: 0,
                        failures: 0,
                        best_cost: None,
                    });
                    known.len() - 1
                });
            let place = &mut known[index];
            place.records += records;
            place.failures += failures;
            place.best_cost = place
                .best_cost
                .into_iter()
                .chain(costs.get(&series.seq).copied())
                .reduce(f64::min);
            place.series.push(series);
        }
        let tried = |workload: Workload| {
            let mut places = places.remove(&workload.id).unwrap_or_default();
            places.sort_by_key(|place| std::cmp::Reverse(place.records));
            Tried { workload, places }
        };
        Ok(workloads.into_iter().map(tried).collect())
    }
}
