//! Sorts series by the machine that measured them, since only times from one machine can be compared.

use std::sync::Arc;

use crate::{
    model::{Device, Revision, Target},
    store::{Selection, Series, Tally},
};

#[derive(Debug, Clone)]
pub struct Machine {
    pub target: Arc<Target>,
    pub device: Option<Device>,
}

impl Machine {
    pub fn of(series: &Series) -> Self {
        Self { target: series.setup.target.clone(), device: series.device.clone() }
    }

    /// Series that name no device are taken for one machine's only if their options agree.
    pub(super) fn measured(&self, series: &Series) -> bool {
        let target = &series.setup.target;
        self.device == series.device
            && if self.device.is_some() { self.target.same_kind(target) } else { self.target.same_options(target) }
    }
}

/// One machine's series of one workload.
pub struct Site {
    pub machine: Machine,
    pub series: Vec<Arc<Series>>,
    /// How many of its records did not fail.
    pub working: u64,
}

impl Site {
    /// Groups series that are all of one workload, in the order in which they come.
    pub fn all<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Vec<Self> {
        let mut sites: Vec<Self> = Vec::new();
        for Tally { series, records, failures } in tallies {
            let index = sites.iter().position(|site| site.machine.measured(series)).unwrap_or_else(|| {
                sites.push(Self { machine: Machine::of(series), series: Vec::new(), working: 0 });
                sites.len() - 1
            });
            sites[index].series.push(series.clone());
            sites[index].working += records - failures;
        }
        sites
    }

    pub fn selection(&self, revision: Revision) -> Selection {
        Selection::of_series(self.series.iter().map(|series| &**series), revision)
    }
}
