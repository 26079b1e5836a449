//! One config's standing as its records come and go, without going through all of them each time.
//!
//! It gives what `Field::standing` would. Rank `Stable` asks after every revision, and a leading
//! config may have been timed again in each.

use std::collections::{BTreeMap, HashSet};

use super::standing::{FAILURES_IN_A_ROW, Field, Median, Standing, measuring_order};
use crate::model::{RankKey, RecordRef, Repeats, Status};

/// To go through this many records is as quick as to keep totals of them.
const FEW_RECORDS: usize = 16;

#[derive(Default)]
pub struct RunningStanding {
    records: Vec<RecordRef>,
    /// Of the first few of the records. It is made once they are many.
    totals: Option<Box<Totals>>,
}

#[derive(Default)]
struct Totals {
    /// How many of the records have been added.
    added: usize,
    has_untimed: bool,
    /// By place and toolchain.
    runs: BTreeMap<(usize, usize), Run>,
    /// The last trial in each place.
    last_trials: BTreeMap<usize, RecordRef>,
}

/// The trials in one place under one toolchain.
#[derive(Default)]
struct Run {
    /// The positions of the timed ones among the records, the fastest first.
    timed: Vec<usize>,
    first_timed_seq: Option<i64>,
    failed: u64,
    /// As many as it takes to tell whether the config is failing.
    last_trials: Vec<RecordRef>,
}

impl RunningStanding {
    pub fn add(&mut self, record: RecordRef) {
        self.records.push(record);
    }

    pub fn remove(&mut self, seqs: &HashSet<i64>) {
        if !seqs.is_empty() {
            self.records.retain(|record| !seqs.contains(&record.seq));
            self.totals = None;
        }
    }

    pub fn standing(&mut self, field: &Field) -> Option<Standing> {
        let records = &self.records;
        if records.len() <= FEW_RECORDS {
            return field.standing(records);
        }
        let totals = self.totals.get_or_insert_default();
        totals.catch_up(field, records);

        let mut counted = Vec::new();
        for last in totals.last_trials.values() {
            let run = &totals.runs[&field.run_of(last)];
            match (field.is_barred_by(&run.last_trials), field.is_witness(last)) {
                (true, true) => return None,
                (false, false) => counted.push(run),
                _ => {}
            }
        }
        match (counted.as_slice(), totals.has_untimed) {
            ([], false) => None,
            ([run], false) => run.standing(records),
            // Untimed records are few, and a config is seldom timed often in several places.
            _ => field.standing(records),
        }
    }
}

impl Totals {
    fn catch_up(&mut self, field: &Field, records: &[RecordRef]) {
        for (position, record) in records.iter().enumerate().skip(self.added) {
            if record.status == Status::Untimed {
                self.has_untimed = true;
                continue;
            }
            let run = field.run_of(record);
            self.runs.entry(run).or_default().add(records, position);
            let (place, _) = run;
            let last = self.last_trials.entry(place).or_insert(*record);
            if measuring_order(record, last).is_gt() {
                *last = *record;
            }
        }
        self.added = records.len();
    }
}

impl Run {
    fn add(&mut self, records: &[RecordRef], position: usize) {
        let record = records[position];
        self.last_trials.push(record);
        self.last_trials.sort_by(|a, b| measuring_order(b, a));
        self.last_trials.truncate(FAILURES_IN_A_ROW as usize);
        if record.status == Status::Failed {
            self.failed += 1;
            return;
        }
        let is_faster = |&other: &usize| records[other].rank_key() < record.rank_key();
        self.timed
            .insert(self.timed.partition_point(is_faster), position);
        let first = self.first_timed_seq.unwrap_or(record.seq);
        self.first_timed_seq = Some(first.min(record.seq));
    }

    fn standing(&self, records: &[RecordRef]) -> Option<Standing> {
        let first_seq = self.first_timed_seq?;
        let ranked = |rank: usize| records[self.timed[rank]];
        let count = self.timed.len();
        let (lower, upper) = (ranked((count - 1) / 2).cost, ranked(count / 2).cost);
        let faster = self
            .timed
            .partition_point(|&other| records[other].cost < lower);
        let rank = RankKey {
            status: Status::Timed,
            cost: lower.midpoint(upper),
            seq: first_seq,
        };
        Some(Standing {
            fastest: Some(ranked(0)),
            median: Some(Median {
                rank,
                nearest: ranked(faster),
            }),
            untimed: Vec::new(),
            repeats: Repeats {
                timed: count as u64,
                failed: self.failed,
            },
        })
    }
}
