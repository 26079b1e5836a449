//! The best that each series can offer, as far as one query has found out.
//!
//! At first that is the status of its best record. It is lowered when the rules turn out to bar the
//! series' configs, and the policy then decides again.

use crate::model::{SeriesBest, Status};

#[derive(Default)]
pub struct Statuses {
    /// By the number of the series. A later entry replaces an earlier one.
    lowered: Vec<(i64, Status)>,
}

impl Statuses {
    pub fn of(&self, series: &SeriesBest) -> Status {
        let mut lowered = self.lowered.iter();
        let entry = lowered.rfind(|(seq, _)| *seq == series.reference.series);
        entry.map_or(series.reference.status, |&(_, status)| status)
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
                self.lowered.push((series.reference.series, status));
            }
        }
    }
}
