//! Picks winners. Whatever names a best record, or compares with its time, gets it from here.
//!
//! The records of one [`Place`] compete. First the rules of `docs/matching.md` choose which of them
//! count, and then a [`Rank`] orders their configs. A timed config beats an untimed one, and a tie
//! goes to the one that was stored first.

mod caveats;
mod codes;
mod contenders;
mod contest;
mod known;
mod known_places;
#[cfg(test)]
mod large_tests;
mod leaders;
#[cfg(test)]
mod page_tests;
mod pages;
mod running;
mod set_aside;
mod shipping;
mod shortlist;
mod sparing;
mod stable;
mod standing;
mod table;
mod tally;
mod timings;
mod together;

use std::sync::Arc;

pub use self::{
    caveats::Caveat,
    codes::{Wanted, of_competing_code},
    contenders::{Contenders, leads_outright, winners},
    known::KnownSeries,
    known_places::KnownPlaces,
    leaders::{PlaceWinners, chosen_series},
    pages::ContenderPages,
    set_aside::{failing_configs, histories, set_aside_among},
    shipping::Shipment,
    sparing::Sparing,
    table::STABLE_TIMINGS,
    timings::WinnerTimings,
    together::{Group, GroupReader, ReadGroup},
};
use crate::{
    model::{ConfigId, Place, RecordRef, Repeats, Revision, Rules, Span, Workload},
    store::Series,
    tuners,
};

/// How the timed records of a place are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rank {
    /// The fastest record wins.
    Lowest,
    /// The config with the lowest median wins, so that one lucky timing does not.
    Median,
    /// As `Median` among configs that were timed several times, and a near tie changes nothing.
    Stable,
}

/// The record that has won a place.
#[derive(Debug, Clone)]
pub struct Winner {
    pub record: RecordRef,
    pub series: Arc<Series>,
    /// The median of its config's times, if it won by that.
    pub median_cost: Option<f64>,
}

impl Winner {
    pub fn place(&self) -> Place {
        place_of(&self.series)
    }

    /// Its time in seconds, if it has one.
    pub fn cost(&self) -> Option<f64> {
        self.record.timed_cost()
    }
}

/// A winner, and how well it is supported.
#[derive(Debug, Clone)]
pub struct Assessment {
    pub winner: Winner,
    /// The trials of its config that counted.
    pub repeats: Repeats,
    /// By what share the runner-up is slower. `None` unless both are timed.
    pub margin: Option<f64>,
    /// The toolchains, beside the winner's own, under which its config was ever timed.
    also_timed_under: Vec<String>,
}

/// The rules under which winners are picked.
#[derive(Debug, Clone)]
pub struct Ruling {
    rules: Rules,
    /// Whether newer evidence wins. If not, every record competes for ever, and no ban counts.
    pub follows_evidence: bool,
}

impl Ruling {
    /// The usual one for the revision of `rules`.
    pub fn of(rules: Rules) -> Self {
        Self {
            follows_evidence: !rules.is_release_1(),
            rules,
        }
    }

    /// The one that gives TVM's own answers.
    pub fn like_tvm(self) -> Self {
        Self {
            follows_evidence: false,
            ..self
        }
    }

    fn is_banned(&self, workload: &Workload, config: ConfigId) -> bool {
        self.follows_evidence && self.rules.is_banned(workload, config)
    }

    /// When each of the workload's configs has been banned.
    fn ban_history(&self, workload: &Workload) -> Vec<(ConfigId, Span)> {
        if !self.follows_evidence {
            return Vec::new();
        }
        let bans = self.rules.past_and_present_bans_of(workload).into_iter();
        bans.map(|banned| (banned.config, banned.ban.span))
            .collect()
    }
}

/// Where the records of a series compete.
pub fn place_of(series: &Series) -> Place {
    tuners::place(&series.setup, series.device.as_ref())
}

/// Whether a config was banned at a revision, given [`Ruling::ban_history`].
fn is_banned_at(bans: &[(ConfigId, Span)], config: ConfigId, revision: Revision) -> bool {
    bans.iter()
        .any(|&(banned, span)| banned == config && span.contains(revision))
}

fn margin(winner_cost: f64, runner_up_cost: f64) -> f64 {
    runner_up_cost / winner_cost - 1.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Filter,
        store::{
            Store,
            tests::{ingest, on_both_engines, trial},
        },
    };

    async fn only_the_selected_records_count_under_either_rank(store: Store) {
        let timing = |tile: u32, cost: f64, source: &'static str| {
            let mut builder = trial(cost).with(|trial| trial.config = format!("[{tile}]"));
            builder.source = source;
            builder
        };
        let timings = [
            timing(1, 0.1, "chosen"),
            timing(1, 0.8, "chosen"),
            timing(1, 0.9, "chosen"),
            timing(2, 0.5, "chosen"),
            // With these, the first config would also have the lower median.
            timing(1, 0.01, "other"),
            timing(1, 0.02, "other"),
        ];
        let (_, revision) = ingest(&store, &timings).await;
        let filter = Filter {
            source: "chosen".into(),
            ..Filter::default()
        };
        let selection = store.select(filter, revision).await.unwrap();
        let mut pages = ContenderPages::new(&store, &selection);
        let contenders = pages.next().await.unwrap().unwrap();

        for (rank, cost) in [(Rank::Lowest, 0.1), (Rank::Median, 0.5)] {
            let found = winners(&store, &contenders, rank).await.unwrap();
            let costs: Vec<_> = found.iter().map(Winner::cost).collect();
            assert_eq!(costs, [Some(cost)], "{rank:?}");
        }
    }

    on_both_engines!(only_the_selected_records_count_under_either_rank);
}
