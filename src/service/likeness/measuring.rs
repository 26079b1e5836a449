//! Measures distances between machines from a bounded number of records.
//!
//! The times of each series are kept, so after a write only the series that it changed are read.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use quick_cache::{Weighter, sync::Cache};

use crate::{
    learning::likeness::{ConfigCosts, MachineComparison},
    model::{Machine, Revision, Status, WorkloadId},
    service::Result,
    store::{DeviceWorkload, ScanOrder, Selection, Series, Store, WorkingSeries},
    tuners,
};

/// Only this many of the workloads that both have are compared.
const COMPARED_WORKLOADS: usize = 16;
/// Only the fastest records are compared, since the order of slow configs matters little.
const COMPARED_RECORDS: usize = 1024;
/// The series of this many workloads are read at a time, after those of the first few.
const WORKLOADS_AT_ONCE: usize = 64;
/// Enough for all that one lookup compares.
const COSTS_BYTES: u64 = 12 << 20;
const EXPECTED_COSTS: usize = 2048;
const ENTRY_BYTES: usize = 200;

/// Series by number, and a revision that says which records they have.
type CostsKey = (Vec<i64>, Revision);

#[derive(Clone)]
struct ByMemory;

impl Weighter<CostsKey, Arc<ConfigCosts>> for ByMemory {
    fn weight(&self, (series, _): &CostsKey, costs: &Arc<ConfigCosts>) -> u64 {
        (ENTRY_BYTES + size_of_val(series.as_slice()) + costs.bytes()) as u64
    }
}

pub struct Measuring {
    store: Store,
    costs: Cache<CostsKey, Arc<ConfigCosts>, ByMemory>,
}

/// The code, and the toolchain if configs depend on it. The times of two versions are never pooled.
type Version<'a> = (&'a str, Option<&'a str>);
/// The series of one workload on one machine, by version. The latest is first.
type Versions<'a> = IndexMap<Version<'a>, Vec<&'a WorkingSeries>>;

/// How far the comparison with another machine has come.
struct Progress<'a> {
    other: &'a Machine,
    comparison: MachineComparison,
    workloads: usize,
}

impl Progress<'_> {
    fn is_open(&self) -> bool {
        self.workloads < COMPARED_WORKLOADS
    }
}

impl Measuring {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            costs: Cache::with_weighter(EXPECTED_COSTS, COSTS_BYTES, ByMemory),
        }
    }

    /// The distance to each of `others`, over the first of `workloads` that both have run.
    pub async fn distances(
        &self,
        own: &Machine,
        others: &[&Machine],
        mut workloads: &[DeviceWorkload],
        revision: Revision,
    ) -> Result<Vec<Option<f64>>> {
        let mut all = Vec::with_capacity(others.len());
        for &other in others {
            all.push(Progress {
                other,
                comparison: MachineComparison::default(),
                workloads: 0,
            });
        }
        let mut at_once = COMPARED_WORKLOADS;
        while !workloads.is_empty() && all.iter().any(Progress::is_open) {
            let (next, rest) = workloads.split_at(at_once.min(workloads.len()));
            self.compare_on(next, own, &mut all, revision).await?;
            (workloads, at_once) = (rest, WORKLOADS_AT_ONCE);
        }
        let distances = all.iter().map(|progress| progress.comparison.distance());
        Ok(distances.collect())
    }

    async fn compare_on(
        &self,
        workloads: &[DeviceWorkload],
        own: &Machine,
        all: &mut [Progress<'_>],
        revision: Revision,
    ) -> Result<()> {
        let mut devices = vec![own.device.as_ref()];
        let open = all.iter().filter(|progress| progress.is_open());
        devices.extend(open.map(|progress| progress.other.device.as_ref()));
        let series = self.store.working_series(workloads, &devices, revision);
        let series = series.await?;
        let versions = self.versions(&series, revision).await?;

        for workload in workloads {
            let Some(ours) = versions.get(&(workload.id, own.clone())) else {
                continue;
            };
            for progress in &mut *all {
                if progress.is_open()
                    && let Some(theirs) = versions.get(&(workload.id, progress.other.clone()))
                {
                    let (ours, theirs) = compared_series(ours, theirs);
                    let ours = self.costs(ours, revision).await?;
                    let theirs = self.costs(theirs, revision).await?;
                    progress.comparison.add_workload(&ours, &theirs);
                    progress.workloads += 1;
                }
            }
        }
        Ok(())
    }

    async fn versions<'a>(
        &self,
        series: &'a [WorkingSeries],
        revision: Revision,
    ) -> Result<HashMap<(WorkloadId, Machine), Versions<'a>>> {
        // Release 1 had no versions, and the revisions that it wrote keep its answers.
        let is_release_1 = self.store.rules(revision).await?.is_release_1();
        let mut grouped: HashMap<_, Versions> = HashMap::new();
        for working in series {
            let series = &working.series;
            let version = if is_release_1 {
                Version::default()
            } else {
                version(series)
            };
            let versions = grouped.entry((series.setup.workload.id, series.machine()));
            versions
                .or_default()
                .entry(version)
                .or_default()
                .push(working);
        }

        let mut unordered = Vec::new();
        for versions in grouped.values().filter(|versions| versions.len() > 1) {
            let series = versions.values().flatten();
            unordered.extend(series.map(|working| working.series.clone()));
        }
        if !unordered.is_empty() {
            let recency = self.store.recency(&unordered, revision).await?;
            let last_turn = |working: &&WorkingSeries| Some(recency.get(&working.series.seq)?.turn);
            for versions in grouped.values_mut() {
                versions.sort_by_cached_key(|_, all| Reverse(all.iter().map(last_turn).max()));
            }
        }
        Ok(grouped)
    }

    /// The costs of the fastest records among these series.
    async fn costs(&self, all: &[&WorkingSeries], revision: Revision) -> Result<Arc<ConfigCosts>> {
        let same_at = all.iter().map(|working| working.same_at).max();
        let seqs = all.iter().map(|working| working.series.seq).collect();
        let key = (seqs, same_at.unwrap_or(revision));
        if let Some(costs) = self.costs.get(&key) {
            return Ok(costs);
        }

        let selection = Selection::of_series(all.iter().map(|working| &*working.series), revision);
        let ranked = self
            .store
            .record_refs(&selection, ScanOrder::RANKED, COMPARED_RECORDS);
        let timed = ranked.await?.into_iter();
        let timed = timed.filter(|record| record.status == Status::Timed);
        let costs = ConfigCosts::of_ranked(timed.map(|record| (record.config, record.cost)));
        let costs = Arc::new(costs);
        self.costs.insert(key, costs.clone());
        Ok(costs)
    }
}

/// The series of a version that both have run if there is one, and otherwise of the latest of each.
fn compared_series<'a, 'b>(
    ours: &'b Versions<'a>,
    theirs: &'b Versions<'a>,
) -> (&'b [&'a WorkingSeries], &'b [&'a WorkingSeries]) {
    for (version, own_series) in ours {
        if let Some(other_series) = theirs.get(version) {
            return (own_series, other_series);
        }
    }
    (&ours[0], &theirs[0])
}

fn version(series: &Series) -> Version<'_> {
    let setup = &series.setup;
    let needs = tuners::named(&setup.workload.tuner).needs();
    (
        &setup.code,
        needs.same_toolchain.then_some(&setup.toolchain),
    )
}
