//! The best that each series can offer, as far as one query has found out.
//!
//! At first that is the status of its best record. It is lowered when the rules turn out to bar the
//! series' configs, and the policy then decides again.

use std::collections::BTreeMap;

use crate::model::{SeriesBest, Status};

#[derive(Default)]
pub struct Statuses {
    /// By the number of the series.
    lowered: BTreeMap<i64, Status>,
}

impl Statuses {
    pub fn of(&self, series: &SeriesBest) -> Status {
        let lowered = self.lowered.get(&series.reference.series);
        lowered.copied().unwrap_or(series.reference.status)
    }

    pub fn any_has(&self, group: &[&SeriesBest], status: Status) -> bool {
        group.iter().any(|series| self.of(series) == status)
    }

    pub fn works(&self, series: &SeriesBest) -> bool {
        self.of(series) != Status::Failed
    }

    /// Notes that none of the series can offer anything better than `status`.
    pub fn lower(&mut self, group: &[&SeriesBest], status: Status) {
        for series in group {
            if self.of(series) < status {
                self.lowered.insert(series.reference.series, status);
            }
        }
    }
}
