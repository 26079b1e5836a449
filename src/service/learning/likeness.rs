//! Measures how alike two devices are, on the workloads that both have timed. Suggestions weigh devices by it, and
//! policy `closest` picks its donor by it.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use super::Machine;
use crate::{
    learning::likeness::{Costs, Likeness, weight},
    model::{Device, DeviceFilter, Filter, Revision, Status, WorkloadId},
    service::{BestQuery, Result, Service},
    store::{Order, Selection, Series, Tally},
};

/// A device's first so many workloads are searched for ones that another has too, and so many of those compared.
const SEARCHED_WORKLOADS: usize = 500;
const COMPARED_WORKLOADS: usize = 16;
/// Only each device's fastest records are compared: how two devices rank slow configs matters little.
const COMPARED_RECORDS: usize = 1024;
/// Further machines are not measured.
const MACHINES: usize = 32;

type Name = (String, Option<Device>);
pub type Cache = quick_cache::sync::Cache<(Name, Name, Revision), Option<f64>>;

impl Service {
    /// The position of the donor whose machine is most like the query's. Of equally likely ones the first wins.
    pub(in crate::service) async fn most_alike(
        &self,
        query: &BestQuery,
        donors: &[&Series],
        revision: Revision,
    ) -> Result<usize> {
        let [first, _, ..] = donors else { return Ok(0) };
        let own = Machine {
            target: if query.target.is_empty() { &first.setup.target } else { &query.target }.clone(),
            device: query.label.as_ref().or(query.target.device()).cloned(),
        };
        let others: Vec<Machine> = donors.iter().copied().map(Machine::of).collect();
        let distances = self.distances(&own, &others, revision).await?.into_iter().zip(&others);
        let weights = distances.map(|(distance, other)| weight(distance, own.target.same_arch(&other.target)));
        Ok(weights.enumerate().min_by(|a, b| b.1.total_cmp(&a.1)).map_or(0, |(position, _)| position))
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
        let Some(device) = &own.device else { return Ok(distances) };
        let name = |machine: &Machine| (machine.target.text().to_owned(), machine.device.clone());
        let mut workloads = None;
        let mut own_costs = HashMap::new();
        for (other, distance) in others.iter().zip(&mut distances).take(MACHINES) {
            let key = (name(own), name(other), revision);
            if let Some(known) = self.learning.distances.get(&key) {
                *distance = known;
                continue;
            }
            let workloads = match &mut workloads {
                Some(workloads) => workloads,
                none => none.insert(self.tallies_beside(device, revision).await?),
            };
            let timed_by = |machine: &Machine, tallies: &[Tally]| {
                tallies.iter().any(|tally| tally.records > tally.failures && machine.measured(&tally.series))
            };
            let mut shared: Vec<_> =
                workloads.iter().filter(|(_, all)| timed_by(own, all) && timed_by(other, all)).collect();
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
            self.learning.distances.insert(key, *distance);
        }
        Ok(distances)
    }

    /// Every device's series of the workloads that `device` has.
    async fn tallies_beside(&self, device: &Device, revision: Revision) -> Result<BTreeMap<WorkloadId, Vec<Tally>>> {
        let filter = Filter { device: DeviceFilter::Named(device.clone()), ..Filter::default() };
        let workloads = self.store.workloads(&filter, revision, 0, SEARCHED_WORKLOADS).await?;
        let ids: Vec<WorkloadId> = workloads.iter().map(|(_, workload)| workload.id).collect();
        self.tallies_by_workload(&ids, revision).await
    }

    pub(super) async fn tallies_by_workload(
        &self,
        ids: &[WorkloadId],
        revision: Revision,
    ) -> Result<BTreeMap<WorkloadId, Vec<Tally>>> {
        let mut grouped: BTreeMap<WorkloadId, Vec<Tally>> = BTreeMap::new();
        for tally in self.store.tallies(ids, &DeviceFilter::Any, revision).await? {
            grouped.entry(tally.series.setup.workload.id).or_default().push(tally);
        }
        Ok(grouped)
    }

    async fn costs(&self, machine: &Machine, tallies: &[Tally], revision: Revision) -> Result<Costs> {
        let series = tallies.iter().map(|tally| &*tally.series).filter(|series| machine.measured(series));
        let selection = Selection::of_series(series, revision);
        let fastest = self.store.placed(&selection, Order::RANKED, COMPARED_RECORDS).await?;
        // Slowest first, so that a config's lowest cost is the one that stays.
        Ok(fastest.iter().rev().filter(|one| one.status == Status::Timed).map(|one| (one.config, one.cost)).collect())
    }
}
