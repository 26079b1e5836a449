//! Sorts series by the machine that measured them, since only times from one machine can be compared.

use crate::model::Machine;
use std::sync::Arc;

use crate::{
    model::Revision,
    store::{Selection, Series, SeriesCounts},
};

/// One machine's series of one workload.
pub struct Site {
    pub machine: Machine,
    pub series: Vec<Arc<Series>>,
    /// How many of its records did not fail.
    pub working: u64,
}

impl Site {
    /// Groups series that are all of one workload, in the order in which they come.
    pub fn all<'a>(tallies: impl IntoIterator<Item = &'a SeriesCounts>) -> Vec<Self> {
        let mut sites: Vec<Self> = Vec::new();
        for SeriesCounts {
            series,
            records,
            failures,
        } in tallies
        {
            let index = sites
                .iter()
                .position(|site| site.machine.eq(&series.machine()))
                .unwrap_or_else(|| {
                    sites.push(Self {
                        machine: series.machine(),
                        series: Vec::new(),
                        working: 0,
                    });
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
