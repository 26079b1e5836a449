//! Says how alike machines are, on the workloads that both have timed.
//!
//! Suggestions weigh their donors by it, and policy `closest` picks its donor by it. A distance is
//! always that of the revision that is read. It is remembered until either device changes.

mod measuring;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use itertools::Itertools;
use quick_cache::sync::Cache;
use tokio::sync::Mutex;

use self::measuring::Measuring;
use super::{
    Result,
    freshness::{Basis, Freshness},
    remembered::{Fresh, Remembered, Spelling},
};
use crate::{
    learning::likeness::Likeness,
    model::{Device, Machine, Revision},
    store::{DeviceWorkload, Store},
};

/// Only this many of a device's workloads are searched for ones that another machine has too.
const SEARCHED_WORKLOADS: usize = 500;
/// The distances to further machines are left unknown.
const COMPARED_MACHINES: usize = 32;
const DISTANCES_BYTES: u64 = 2 << 20;
const WORKLOAD_LISTS_BYTES: u64 = 2 << 20;
const DEVICES_WITH_TURNS: usize = 1024;

pub struct Distances {
    store: Store,
    measuring: Measuring,
    known: Remembered<Option<f64>>,
    /// The workloads that are searched for each device, in order of id.
    searched: Remembered<Arc<[DeviceWorkload]>>,
    /// Callers that ask about one device take turns, so that only the first has to measure.
    turns: Cache<Device, Arc<Mutex<()>>>,
}

impl Distances {
    pub fn new(store: &Store, freshness: &Arc<Freshness>) -> Self {
        Self {
            store: store.clone(),
            measuring: Measuring::new(store),
            known: Remembered::new(freshness, DISTANCES_BYTES),
            searched: Remembered::new(freshness, WORKLOAD_LISTS_BYTES),
            turns: Cache::new(DEVICES_WITH_TURNS),
        }
    }

    /// The devices whose records the likenesses of these machines depend on.
    pub fn devices_that_count<'a>(
        own: &'a Machine,
        others: &'a [Machine],
    ) -> impl Iterator<Item = Option<&'a Device>> {
        let compared = others.iter().take(COMPARED_MACHINES).chain([own]);
        compared.map(|machine| machine.device.as_ref())
    }

    /// The position of the machine that is most like `own`. Of equally alike ones it is the first.
    pub async fn most_alike(
        &self,
        own: &Machine,
        others: &[Machine],
        revision: Revision,
    ) -> Result<usize> {
        let likenesses = self.likenesses(own, others, revision).await?;
        let first_heaviest = likenesses
            .iter()
            .position_min_by(|a, b| a.most_alike_first(b));
        Ok(first_heaviest.unwrap_or(0))
    }

    /// How much each of `others` is like `own`.
    pub async fn likenesses(
        &self,
        own: &Machine,
        others: &[Machine],
        revision: Revision,
    ) -> Result<Vec<Likeness>> {
        let compared = &others[..others.len().min(COMPARED_MACHINES)];
        let distances = match &own.device {
            Some(device) => self.distances(own, device, compared, revision).await?,
            // Records that name no device may be from any machine, and teach nothing of this one.
            None => Vec::new(),
        };
        let likeness = |(position, other): (usize, &Machine)| Likeness {
            distance: distances.get(position).copied().flatten(),
            same_arch: own.target.same_arch(&other.target),
        };
        Ok(others.iter().enumerate().map(likeness).collect())
    }

    async fn distances(
        &self,
        own: &Machine,
        device: &Device,
        others: &[Machine],
        revision: Revision,
    ) -> Result<Vec<Option<f64>>> {
        let pair = |other: &Machine| Spelling::of([own, other].map(machine_name));
        let remembered = |other: &Machine| self.known.at(pair(other), revision);
        if let Some(all) = others.iter().map(remembered).collect() {
            return Ok(all);
        }

        let new_turns = || Ok::<_, super::Error>(Arc::default());
        let turns = self.turns.get_or_insert_with(device, new_turns)?;
        let _turn = turns.lock().await;
        let mut distances = others.iter().map(remembered).collect_vec();
        let unknown = distances.iter().positions(Option::is_none).collect_vec();
        if !unknown.is_empty() {
            let seen_before = self.known.seen();
            let workloads = self.searched_workloads(device, revision).await?;
            let machines = unknown.iter().map(|&index| &others[index]).collect_vec();
            let measured = self
                .measuring
                .distances(own, &machines, &workloads, revision);
            for (index, distance) in unknown.into_iter().zip(measured.await?) {
                let fresh = Fresh {
                    answer: distance,
                    bytes: 0,
                    basis: Basis::of_devices([Some(device), others[index].device.as_ref()]),
                    revision,
                    seen_before,
                };
                self.known.keep(pair(&others[index]), fresh);
                distances[index] = Some(distance);
            }
        }
        Ok(distances.into_iter().map(Option::flatten).collect())
    }

    async fn searched_workloads(
        &self,
        device: &Device,
        revision: Revision,
    ) -> Result<Arc<[DeviceWorkload]>> {
        let spelling = Spelling::of(device);
        if let Some(workloads) = self.searched.at(spelling, revision) {
            return Ok(workloads);
        }
        let seen_before = self.searched.seen();
        let first = self
            .store
            .first_workloads_of(device, revision, SEARCHED_WORKLOADS);
        let mut workloads = first.await?;
        workloads.sort_by_key(|workload| workload.id);
        let workloads: Arc<[DeviceWorkload]> = workloads.into();
        let fresh = Fresh {
            answer: workloads.clone(),
            bytes: size_of_val(&*workloads),
            basis: Basis::of_devices([Some(device)]),
            revision,
            seen_before,
        };
        self.searched.keep(spelling, fresh);
        Ok(workloads)
    }
}

fn machine_name(machine: &Machine) -> (&str, Option<&Device>) {
    (machine.target.text(), machine.device.as_ref())
}
