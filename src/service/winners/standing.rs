//! Which of one config's records count, and what they add up to. These are pure functions.
//!
//! The rules on toolchains, on failures and on replaced winners have their home here.

use std::{cmp::Ordering, collections::HashMap, sync::Arc};

use indexmap::IndexSet;
use itertools::Itertools;

use super::place_of;
use crate::{
    model::{RankKey, RecordRef, Repeats, Status, last_untimed},
    store::Series,
    tuners,
};

/// A config stops winning when this many of its trials in a row have failed.
pub const FAILURES_IN_A_ROW: u64 = 2;

/// The series whose records are judged together.
pub struct Field {
    seats: HashMap<i64, Seat>,
    /// If not, every record counts, as in TVM and in release 1.
    follows_evidence: bool,
}

struct Seat {
    series: Arc<Series>,
    /// Equal for the series of one place.
    place: usize,
    /// Equal for the series of one toolchain.
    toolchain: usize,
    /// A witness has no say but to bar the configs that fail in it.
    is_witness: bool,
}

/// What the records of one config add up to.
pub struct Standing {
    pub fastest: Option<RecordRef>,
    pub median: Option<Median>,
    pub untimed: Vec<RecordRef>,
    pub repeats: Repeats,
}

#[derive(Clone, Copy)]
pub struct Median {
    /// The median time, and for a tie the number of the config's first timed record.
    pub rank: RankKey,
    /// The record that stands for the config. Of the two in the middle, it is the faster.
    pub nearest: RecordRef,
}

impl Field {
    pub fn new(series: &[Arc<Series>], witnesses: &[Arc<Series>], follows_evidence: bool) -> Self {
        let mut places = IndexSet::new();
        let mut toolchains = IndexSet::new();
        let mut seats = HashMap::new();
        for (list, is_witness) in [(series, false), (witnesses, true)] {
            for series in list {
                let (place, _) = places.insert_full((place_of(series), is_witness));
                let (toolchain, _) = toolchains.insert_full(&series.setup.toolchain);
                let seat = Seat {
                    series: series.clone(),
                    place,
                    toolchain,
                    is_witness,
                };
                seats.insert(series.seq, seat);
            }
        }
        Self {
            seats,
            follows_evidence,
        }
    }

    pub fn series_of(&self, record: &RecordRef) -> &Arc<Series> {
        &self.seat_of(record).series
    }

    pub fn toolchain_of(&self, record: &RecordRef) -> &str {
        &self.series_of(record).setup.toolchain
    }

    pub fn is_witness(&self, record: &RecordRef) -> bool {
        self.seat_of(record).is_witness
    }

    /// The place of a record, and its toolchain. Where every record counts, all have the same.
    pub fn run_of(&self, record: &RecordRef) -> (usize, usize) {
        let seat = self.seat_of(record);
        if self.follows_evidence {
            (seat.place, seat.toolchain)
        } else {
            (0, 0)
        }
    }

    /// Whether a config cannot win where these are its last trials.
    pub fn is_barred_by(&self, last_trials: &[RecordRef]) -> bool {
        self.follows_evidence && is_failing(last_trials)
    }

    /// Given all the records of one config. It is `None` if the config cannot win.
    pub fn standing(&self, records: &[RecordRef]) -> Option<Standing> {
        if !self.follows_evidence {
            return Standing::of(records);
        }
        let mut counted = Vec::with_capacity(records.len());
        let seats = records.iter().map(|record| self.seat_of(record));
        for seat in seats.unique_by(|seat| seat.place) {
            let is_here = |record: &&RecordRef| self.seat_of(record).place == seat.place;
            let here = self.under_last_toolchain(records.iter().filter(is_here).copied().collect());
            match (is_failing(&here), seat.is_witness) {
                (true, true) => return None,
                (false, false) => counted.extend(here),
                _ => {}
            }
        }
        Standing::of(&counted)
    }

    /// Drops the trials that were not made under the toolchain of the last one.
    pub fn under_last_toolchain(&self, mut records: Vec<RecordRef>) -> Vec<RecordRef> {
        if let Some(last) = trials(&records).max_by(measuring_order) {
            let toolchain = self.toolchain_of(&last);
            records.retain(|record| !is_trial(record) || self.toolchain_of(record) == toolchain);
        }
        records
    }

    /// Whether the record is a winner that a later one replaces, and not one trial of many.
    pub fn is_choice(&self, record: &RecordRef) -> bool {
        match record.status {
            Status::Timed => replaces_winners(self.series_of(record)),
            Status::Untimed => true,
            Status::Failed => false,
        }
    }

    /// The choice that has replaced the others.
    pub fn last_choice(&self, choices: &[RecordRef]) -> Option<RecordRef> {
        if choices.iter().any(is_trial) {
            return choices.iter().copied().max_by(measuring_order);
        }
        let arrival = |record: &RecordRef| (self.toolchain_of(record), record.turn);
        last_untimed(choices.iter().map(arrival)).map(|position| choices[position])
    }

    fn seat_of(&self, record: &RecordRef) -> &Seat {
        &self.seats[&record.series]
    }
}

pub fn replaces_winners(series: &Series) -> bool {
    let workload = &series.setup.workload;
    tuners::named(&workload.tuner).replaces_winners(workload)
}

pub fn is_failing(records: &[RecordRef]) -> bool {
    let last = trials(records).k_largest_by(FAILURES_IN_A_ROW as usize, measuring_order);
    let failures = last.filter(|trial| trial.status == Status::Failed).count();
    failures as u64 == FAILURES_IN_A_ROW
}

/// An untimed record tells of a choice, and not of a run.
fn is_trial(record: &RecordRef) -> bool {
    record.status != Status::Untimed
}

fn trials(records: &[RecordRef]) -> impl Iterator<Item = RecordRef> {
    records.iter().copied().filter(is_trial)
}

/// By time, so that an old log does not become news by being imported late.
pub fn measuring_order(a: &RecordRef, b: &RecordRef) -> Ordering {
    a.time.total_cmp(&b.time).then(a.seq.cmp(&b.seq))
}

impl Standing {
    /// Given the records that count. It is `None` if all of them failed.
    pub fn of(records: &[RecordRef]) -> Option<Self> {
        let having = |status| {
            let all = records.iter().copied();
            all.filter(move |record| record.status == status)
        };
        let mut timed = having(Status::Timed).collect_vec();
        let untimed = having(Status::Untimed).collect_vec();
        if timed.is_empty() && untimed.is_empty() {
            return None;
        }
        Some(Self {
            fastest: timed.iter().copied().min_by_key(RecordRef::rank_key),
            repeats: Repeats {
                timed: timed.len() as u64,
                failed: having(Status::Failed).count() as u64,
            },
            median: Median::of(&mut timed),
            untimed,
        })
    }
}

impl Median {
    fn of(timed: &mut [RecordRef]) -> Option<Self> {
        let first_seq = timed.iter().map(|record| record.seq).min()?;
        let count = timed.len();
        let mut cost_at = |position: usize| {
            let (_, record, _) = timed.select_nth_unstable_by_key(position, RecordRef::rank_key);
            record.cost
        };
        let lower = cost_at((count - 1) / 2);
        let upper = cost_at(count / 2);

        let as_fast = timed.iter().filter(|record| record.cost == lower);
        Some(Self {
            rank: RankKey {
                status: Status::Timed,
                cost: lower.midpoint(upper),
                seq: first_seq,
            },
            nearest: *as_fast.min_by_key(|record| record.seq)?,
        })
    }
}
