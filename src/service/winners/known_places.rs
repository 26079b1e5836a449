//! Sorts the series of some workloads into their places, so that no place has to search them all.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{Group, Wanted, of_competing_code, place_of};
use crate::{
    model::{Device, Place, SeriesBest, WorkloadId},
    store::{Series, SeriesCounts, WorkloadBests},
};

#[derive(Default)]
pub struct KnownPlaces<'a> {
    by_device: HashMap<(WorkloadId, Option<Device>), Vec<&'a SeriesBest>>,
    /// The series that compete in each place where one of them has worked.
    competing: HashMap<Place, Vec<Arc<Series>>>,
    /// How many records each series has, by its number.
    counts: HashMap<i64, u64>,
}

impl<'a> KnownPlaces<'a> {
    /// Only the series of the wanted code and toolchain compete. `counts` has those of them all.
    pub fn of(workloads: &[&'a WorkloadBests], counts: &[SeriesCounts], wanted: Wanted) -> Self {
        let counts = counts.iter().map(|one| (one.series.seq, one.records));
        let mut known = Self {
            counts: counts.collect(),
            ..Self::default()
        };
        for workload in workloads {
            known.add(workload, wanted);
        }
        known
    }

    /// The series that compete in the place of this one. It gives each place once.
    pub fn take_place(&mut self, series: &Series) -> Option<Group> {
        let series = self.competing.remove(&place_of(series))?;
        let counts = series.iter().filter_map(|one| self.counts.get(&one.seq));
        Some(Group {
            count: counts.sum(),
            series,
            records: None,
        })
    }

    /// Every series of the same workload and device. No other has a say in a winner's caveats.
    pub fn beside(&self, series: &Series) -> &[&'a SeriesBest] {
        let found = self.by_device.get(&workload_and_device(series));
        found.map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, workload: &'a WorkloadBests, wanted: Wanted) {
        let series_of = |best: &SeriesBest| {
            let series = workload.series(best.reference.series);
            series.expect("a workload has the series of its bests")
        };
        let has_toolchain = |best: &&SeriesBest| {
            wanted.toolchain.is_empty() || wanted.toolchain == best.record.setup.toolchain
        };
        let bests = workload.series_bests.iter();
        let by_device = bests.into_group_map_by(|best| workload_and_device(series_of(best)));
        for on_device in by_device.values() {
            let competing = of_competing_code(on_device, wanted).into_iter();
            let competing = competing.filter(has_toolchain);
            for (place, here) in competing.into_group_map_by(|best| place_of(series_of(best))) {
                if here.iter().any(|best| best.has_worked()) {
                    let series = here.into_iter().map(series_of).cloned();
                    self.competing.insert(place, series.collect());
                }
            }
        }
        self.by_device.extend(by_device);
    }
}

fn workload_and_device(series: &Series) -> (WorkloadId, Option<Device>) {
    (series.setup.workload.joined_id(), series.device.clone())
}
