//! What two winners of one workload show. These are pure functions.

use super::SideWinner;
use crate::learning::noise;

/// Rows are given in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Slower,
    Same,
    Faster,
    OnlyBefore,
    /// Both sides have a winner, but at least one of them has no time.
    Untimed,
    OnlyAfter,
}

impl Change {
    fn of_ratio(ratio: f64, threshold: f64) -> Self {
        if ratio > 1.0 + threshold {
            Self::Slower
        } else if ratio < 1.0 / (1.0 + threshold) {
            Self::Faster
        } else {
            Self::Same
        }
    }
}

/// One workload on one device and target. At least one side has a winner.
#[derive(Debug, Clone)]
pub struct ComparedRow {
    pub before: Option<SideWinner>,
    pub after: Option<SideWinner>,
    /// How often the suite calls the workload. 1 with no suite.
    pub count: u64,
    pub change: Change,
    /// The second side's cost over the first's.
    pub ratio: Option<f64>,
    /// The largest share by which the times could differ through their spread alone.
    pub noise: Option<f64>,
    pub within_noise: bool,
    pub winner_changed: bool,
}

impl ComparedRow {
    pub(super) fn new(
        before: Option<SideWinner>,
        after: Option<SideWinner>,
        count: u64,
        threshold: f64,
    ) -> Self {
        let both = before.as_ref().zip(after.as_ref());
        let ratio = both.and_then(|(before, after)| Some(after.cost? / before.cost?));
        let change = match (ratio, &before, &after) {
            (Some(ratio), _, _) => Change::of_ratio(ratio, threshold),
            (None, None, _) => Change::OnlyAfter,
            (None, _, None) => Change::OnlyBefore,
            (None, Some(_), Some(_)) => Change::Untimed,
        };
        let timed = both.filter(|_| ratio.is_some());
        let noise =
            timed.and_then(|(before, after)| noise::of_difference(before.spread, after.spread));
        // Like the threshold, noise bounds a ratio and its inverse alike.
        let is_explained = |(ratio, noise)| Change::of_ratio(ratio, noise) == Change::Same;
        Self {
            winner_changed: both.is_some_and(|(before, after)| before.config != after.config),
            within_noise: ratio.zip(noise).is_some_and(is_explained),
            before,
            after,
            count,
            change,
            ratio,
            noise,
        }
    }

    /// The second side's winner, or else the first's. Both are of the same workload.
    pub fn either(&self) -> &SideWinner {
        let winner = self.after.as_ref().or(self.before.as_ref());
        winner.expect("a row is made of at least one winner")
    }
}
