//! Which records a profile watches, and which knobs and dimensions it leaves out.

use std::collections::HashSet;

use crate::model::{Record, Status};

/// A record is near the best if it is at most this fraction slower than the winner of its place.
///
/// Those are the records that a profile watches, unless its caller chooses another fraction.
pub const NEAR_BEST: f64 = 0.05;

#[derive(Debug, Clone, Default)]
pub struct ProfileOptions {
    /// Only records that are at most this fraction slower than the winner of their place are
    /// watched. `None` watches every record.
    pub within: Option<f64>,
    /// The names of the knobs and dimensions whose profiles are disabled.
    pub disabled: HashSet<String>,
}

impl ProfileOptions {
    /// `best_cost` is the time of the winner of the record's place, if that winner is timed.
    pub(super) fn watches(&self, record: &Record, best_cost: Option<f64>) -> bool {
        let Some(within) = self.within else {
            return true;
        };
        match record.trial.mean_cost() {
            Some(cost) => best_cost.is_none_or(|best| cost <= best * (1.0 + within)),
            // Tuners leave out the times only of winners.
            None => record.trial.status() == Status::Untimed,
        }
    }

    pub(super) fn enables(&self, name: &str) -> bool {
        !self.disabled.contains(name)
    }
}
