//! Measures how alike machines are, on the workloads that both have timed.
//!
//! Suggestions weigh their donors by it, and policy `closest` picks its donor by it. It reads a
//! bounded number of records, and remembers each distance for the revision that it was measured at.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
};

use itertools::Itertools;
use quick_cache::sync::Cache;

use super::Result;
use crate::{
    learning::likeness::{ConfigCosts, Likeness, MachineComparison},
    model::{Device, DeviceFilter, Filter, Machine, Revision, Status, WorkloadId},
    store::{ScanOrder, Selection, Series, SeriesCounts, Store},
    tuners,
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
    /// By the number of the first of the series that they are from.
    own_costs: HashMap<i64, ConfigCosts>,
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
        for (_, series) in shared {
            let (own_series, other_series) = self.compared_series(other, series).await?;
            let ours = match self.own_costs.entry(own_series[0].seq) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    unknown.insert(costs(self.store, &own_series, self.revision).await?)
                }
            };
            let theirs = costs(self.store, &other_series, self.revision).await?;
            comparison.add_workload(ours, &theirs);
        }
        Ok(comparison.distance())
    }

    /// The series of one version of a workload on this machine, and of one on `other`.
    ///
    /// It is a version that both have run if there is one, and otherwise the latest of each.
    async fn compared_series(
        &self,
        other: &Machine,
        all: &[SeriesCounts],
    ) -> Result<(SeriesList, SeriesList)> {
        let mut ours = self.versions(self.machine, all).await?;
        let mut theirs = self.versions(other, all).await?;
        let mut pairs = (0..ours.len()).cartesian_product(0..theirs.len());
        let shared = pairs.find(|&(a, b)| version(&ours[a][0]) == version(&theirs[b][0]));
        let (own_position, other_position) = shared.unwrap_or((0, 0));
        Ok((
            ours.swap_remove(own_position),
            theirs.swap_remove(other_position),
        ))
    }

    /// The working series of a machine that has run the workload, by version. The latest is first.
    async fn versions(&self, machine: &Machine, all: &[SeriesCounts]) -> Result<Vec<SeriesList>> {
        let series = working_series(machine, all).cloned().collect_vec();
        let has_one_version = series.iter().map(|series| version(series)).all_equal();
        if has_one_version || self.store.rules(self.revision).await?.is_release_1() {
            return Ok(vec![series]);
        }
        let recency = self.store.recency(&series, self.revision).await?;
        let last_turn = |series: &Arc<Series>| recency.get(&series.seq).map(|latest| latest.turn);
        let by_version = series.iter().into_group_map_by(|series| version(series));
        let versions = by_version.into_values();
        let mut versions = versions
            .map(|group| group.into_iter().cloned().collect_vec())
            .collect_vec();
        versions.sort_by_key(|group| Reverse(group.iter().map(last_turn).max()));
        Ok(versions)
    }
}

/// At least one.
type SeriesList = Vec<Arc<Series>>;

/// The code, and the toolchain if configs depend on it. The times of two versions are never pooled.
fn version(series: &Series) -> (&str, Option<&str>) {
    let setup = &series.setup;
    let needs = tuners::named(&setup.workload.tuner).needs();
    (
        &setup.code,
        needs.same_toolchain.then_some(&setup.toolchain),
    )
}

/// Whether the machine has a record in these series that did not fail.
fn has_run(machine: &Machine, all: &[SeriesCounts]) -> bool {
    working_series(machine, all).next().is_some()
}

fn working_series<'a>(
    machine: &Machine,
    all: &'a [SeriesCounts],
) -> impl Iterator<Item = &'a Arc<Series>> {
    let working = all.iter().filter(|counts| counts.records > counts.failures);
    working
        .map(|counts| &counts.series)
        .filter(|series| *machine == series.machine())
}

/// The costs of the fastest records among these series.
async fn costs(store: &Store, series: &[Arc<Series>], revision: Revision) -> Result<ConfigCosts> {
    let selection = Selection::of_series(series.iter().map(Arc::as_ref), revision);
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
