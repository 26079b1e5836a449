//! Measures how alike machines are, on the workloads that both have timed.
//!
//! Suggestions weigh their donors by it, and policy `closest` picks its donor by it. It reads a
//! bounded number of records, and remembers each distance for the revision that it was measured at.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use itertools::Itertools;
use quick_cache::sync::Cache;

use super::Result;
use crate::{
    learning::likeness::{ConfigCosts, Likeness, MachineComparison},
    model::{Device, DeviceFilter, Filter, Machine, Revision, Status, WorkloadId},
    store::{ScanOrder, Selection, SeriesCounts, Store},
};

/// Only this many of a device's workloads are searched for ones that another machine has too.
const SEARCHED_WORKLOADS: usize = 500;
/// Only this many of the workloads that both have are compared.
const COMPARED_WORKLOADS: usize = 16;
/// Only the fastest records are compared, since the order of slow configs matters little.
const COMPARED_RECORDS: usize = 1024;
/// The distances to further machines are left unknown.
const COMPARED_MACHINES: usize = 32;
const CACHED_DISTANCES: usize = 4096;

pub struct Distances {
    store: Store,
    known: Cache<DistanceKey, Option<f64>>,
}

#[derive(PartialEq, Eq, Hash)]
struct DistanceKey {
    own: MachineName,
    other: MachineName,
    revision: Revision,
}

/// A machine as it was spelt, which unlike a `Machine` can be hashed.
#[derive(PartialEq, Eq, Hash)]
struct MachineName {
    target: String,
    device: Option<Device>,
}

impl MachineName {
    fn of(machine: &Machine) -> Self {
        Self {
            target: machine.target.text().into(),
            device: machine.device.clone(),
        }
    }
}

impl Distances {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            known: Cache::new(CACHED_DISTANCES),
        }
    }

    /// The position of the machine that is most like `own`. Of equally alike ones it is the first.
    pub async fn most_alike(
        &self,
        own: &Machine,
        others: &[Machine],
        revision: Revision,
    ) -> Result<usize> {
        if others.len() < 2 {
            return Ok(0);
        }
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
        let unmeasured = |other: &Machine| Likeness {
            distance: None,
            same_arch: own.target.same_arch(&other.target),
        };
        let mut likenesses = others.iter().map(unmeasured).collect_vec();
        // Records that name no device may be from any machine, and teach nothing about this one.
        let Some(device) = &own.device else {
            return Ok(likenesses);
        };

        // It is loaded only if some distance is not cached.
        let mut baseline = None;
        for (other, likeness) in others.iter().zip(&mut likenesses).take(COMPARED_MACHINES) {
            let key = DistanceKey {
                own: MachineName::of(own),
                other: MachineName::of(other),
                revision,
            };
            if let Some(distance) = self.known.get(&key) {
                likeness.distance = distance;
                continue;
            }
            let baseline = match &mut baseline {
                Some(loaded) => loaded,
                None => baseline.insert(Baseline::load(&self.store, own, device, revision).await?),
            };
            likeness.distance = baseline.distance_to(other).await?;
            self.known.insert(key, likeness.distance);
        }
        Ok(likenesses)
    }
}

/// The machine that others are compared with, and what has been read about it.
struct Baseline<'a> {
    store: &'a Store,
    machine: &'a Machine,
    revision: Revision,
    /// Every machine's series of the workloads that this machine's device has.
    workloads: BTreeMap<WorkloadId, Vec<SeriesCounts>>,
    own_costs: HashMap<WorkloadId, ConfigCosts>,
}

impl<'a> Baseline<'a> {
    async fn load(
        store: &'a Store,
        machine: &'a Machine,
        device: &Device,
        revision: Revision,
    ) -> Result<Self> {
        let filter = Filter {
            device: DeviceFilter::Named(device.clone()),
            ..Filter::default()
        };
        let workloads = store
            .workloads(&filter, revision, 0, SEARCHED_WORKLOADS)
            .await?;
        let ids = workloads
            .iter()
            .map(|stored| stored.workload.id)
            .collect_vec();
        Ok(Self {
            store,
            machine,
            revision,
            workloads: store
                .series_by_workload(&ids, &DeviceFilter::Any, revision)
                .await?,
            own_costs: HashMap::new(),
        })
    }

    async fn distance_to(&mut self, other: &Machine) -> Result<Option<f64>> {
        let shared = self
            .workloads
            .iter()
            .filter(|(_, series)| has_run(self.machine, series) && has_run(other, series))
            .take(COMPARED_WORKLOADS)
            .collect_vec();

        let mut comparison = MachineComparison::default();
        for (&workload, series) in shared {
            let ours = match self.own_costs.entry(workload) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    unknown.insert(costs(self.store, self.machine, series, self.revision).await?)
                }
            };
            let theirs = costs(self.store, other, series, self.revision).await?;
            comparison.add_workload(ours, &theirs);
        }
        Ok(comparison.distance())
    }
}

/// Whether the machine has a record in these series that did not fail.
fn has_run(machine: &Machine, series: &[SeriesCounts]) -> bool {
    let mut working = series
        .iter()
        .filter(|counts| counts.records > counts.failures);
    working.any(|counts| *machine == counts.series.machine())
}

/// The costs of the machine's fastest records among these series.
async fn costs(
    store: &Store,
    machine: &Machine,
    series: &[SeriesCounts],
    revision: Revision,
) -> Result<ConfigCosts> {
    let all_series = series.iter().map(|counts| &*counts.series);
    let own_series = all_series.filter(|series| *machine == series.machine());
    let selection = Selection::of_series(own_series, revision);
    let ranked = store
        .record_refs(&selection, ScanOrder::RANKED, COMPARED_RECORDS)
        .await?;

    let timed = ranked
        .iter()
        .filter(|record| record.status == Status::Timed);
    Ok(ConfigCosts::of_ranked(
        timed.map(|record| (record.config, record.cost)),
    ))
}
