//! Measures how alike two devices are, on the workloads that both have timed. Suggestions weigh devices by it, and
//! policy `closest` picks its donor by it.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use crate::model::Machine;
use crate::store::Store;
use crate::{
    learning::likeness::{Costs, Likeness, weight},
    model::{Device, DeviceFilter, Filter, Revision, Status, WorkloadId},
    service::Result,
    store::{ScanOrder, Selection, SeriesCounts},
};

/// A device's first so many workloads are searched for ones that another has too, and so many of those compared.
const SEARCHED_WORKLOADS: usize = 500;
const COMPARED_WORKLOADS: usize = 16;
/// Only each device's fastest records are compared: how two devices rank slow configs matters little.
const COMPARED_RECORDS: usize = 1024;
/// Further machines are not measured.
const MACHINES: usize = 32;

type Name = (String, Option<Device>);
type Cache = quick_cache::sync::Cache<(Name, Name, Revision), Option<f64>>;

pub struct Distances {
    store: Store,
    known: Cache,
}

impl Distances {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            known: Cache::new(4096),
        }
    }

    /// The position of the donor whose machine is most like the query's. Of equally likely ones the first wins.
    pub(in crate::service) async fn most_alike(
        &self,
        own: &Machine,
        others: &[Machine],
        revision: Revision,
    ) -> Result<usize> {
        if others.len() < 2 {
            return Ok(0);
        }
        let distances = self
            .distances(own, others, revision)
            .await?
            .into_iter()
            .zip(others);
        let weights = distances
            .map(|(distance, other)| weight(distance, own.target.same_arch(&other.target)));
        Ok(weights
            .enumerate()
            .min_by(|a, b| b.1.total_cmp(&a.1))
            .map_or(0, |(position, _)| position))
    }

    /// How far each of `others` is from `own`, where they have enough in common to tell.
    pub(super) async fn distances(
        &self,
        own: &Machine,
        others: &[Machine],
        revision: Revision,
    ) -> Result<Vec<Option<f64>>> {
        let mut distances = vec![None; others.len()];
        // Records that name no device may be of any machine, and teach nothing about this one.
        let Some(device) = &own.device else {
            return Ok(distances);
        };
        let name = |machine: &Machine| (machine.target.text().to_owned(), machine.device.clone());
        let mut workloads = None;
        let mut own_costs = HashMap::new();
        for (other, distance) in others.iter().zip(&mut distances).take(MACHINES) {
            let key = (name(own), name(other), revision);
            if let Some(known) = self.known.get(&key) {
                *distance = known;
                continue;
            }
            let workloads = match &mut workloads {
                Some(workloads) => workloads,
                none => none.insert(self.tallies_beside(device, revision).await?),
            };
            let timed_by = |machine: &Machine, tallies: &[SeriesCounts]| {
                tallies.iter().any(|tally| {
                    tally.records > tally.failures && machine.eq(&tally.series.machine())
                })
            };
            let mut shared: Vec<_> = workloads
                .iter()
                .filter(|(_, all)| timed_by(own, all) && timed_by(other, all))
                .collect();
            shared.truncate(COMPARED_WORKLOADS);
            let mut likeness = Likeness::default();
            for (id, tallies) in shared {
                let ours = match own_costs.entry(*id) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.costs(own, tallies, revision).await?),
                };
                likeness.compare(ours, &self.costs(other, tallies, revision).await?);
            }
            *distance = likeness.distance();
            self.known.insert(key, *distance);
        }
        Ok(distances)
    }

    /// Every device's series of the workloads that `device` has.
    async fn tallies_beside(
        &self,
        device: &Device,
        revision: Revision,
    ) -> Result<BTreeMap<WorkloadId, Vec<SeriesCounts>>> {
        let filter = Filter {
            device: DeviceFilter::Named(device.clone()),
            ..Filter::default()
        };
        let workloads = self
            .store
            .workloads(&filter, revision, 0, SEARCHED_WORKLOADS)
            .await?;
        let ids: Vec<WorkloadId> = workloads.iter().map(|stored| stored.workload.id).collect();
        self.tallies_by_workload(&ids, revision).await
    }

    pub(super) async fn tallies_by_workload(
        &self,
        ids: &[WorkloadId],
        revision: Revision,
    ) -> Result<BTreeMap<WorkloadId, Vec<SeriesCounts>>> {
        let mut grouped: BTreeMap<WorkloadId, Vec<SeriesCounts>> = BTreeMap::new();
        for tally in self
            .store
            .series_counts(ids, &DeviceFilter::Any, revision)
            .await?
        {
            grouped
                .entry(tally.series.setup.workload.id)
                .or_default()
                .push(tally);
        }
        Ok(grouped)
    }

    async fn costs(
        &self,
        machine: &Machine,
        tallies: &[SeriesCounts],
        revision: Revision,
    ) -> Result<Costs> {
        let series = tallies
            .iter()
            .map(|tally| &*tally.series)
            .filter(|series| machine.eq(&series.machine()));
        let selection = Selection::of_series(series, revision);
        let fastest = self
            .store
            .record_refs(&selection, ScanOrder::RANKED, COMPARED_RECORDS)
            .await?;
        // Slowest first, so that a config's lowest cost is the one that stays.
        Ok(fastest
            .iter()
            .rev()
            .filter(|one| one.status == Status::Timed)
            .map(|one| (one.config, one.cost))
            .collect())
    }
}
