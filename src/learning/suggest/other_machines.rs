//! Candidates from other machines' records of the same workload.
//!
//! Think of a table with a row for each config and a column for each machine, holding log
//! slowdowns. Its gaps are filled with pessimistic guesses. What is expected of a config on the
//! asking machine is then the mean of its row, in which machines that are more alike weigh more.

use std::f64::consts::LN_2;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{candidate::Candidate, evidence::Donor, portfolio};
use crate::{
    learning::{
        knobs::KnobReader,
        timings::{MAX_CONFIGS, WorkingRecord},
    },
    model::ConfigId,
};

/// Where a config was never tried, it is taken to be twice as slow as it is on average elsewhere.
const UNTRIED_PENALTY: f64 = LN_2;

/// One row of the table, with its gaps.
struct ConfigRow<'a> {
    /// The donor on which the config does best, and its record there. It is credited to that one.
    donor: &'a Donor,
    best: WorkingRecord<'a>,
    log_slowdowns: Vec<Option<f64>>,
}

struct SlowdownTable<'a> {
    donors: &'a [Donor],
    rows: Vec<ConfigRow<'a>>,
    /// For each donor, the log slowdown that a failure counts as.
    failure_slowdowns: Vec<f64>,
}

/// A candidate for each config that works on some donor.
///
/// They are in the order of their lowest slowdown on any donor, so the donors' winners come first.
pub fn candidates<'a>(donors: &'a [Donor], reader: &dyn KnobReader) -> Vec<Candidate<'a>> {
    let table = SlowdownTable::new(donors, reader);
    let weights = weights(donors);
    let candidate = |row: &ConfigRow<'a>| {
        let log_slowdowns = table.without_gaps(row);
        let expected = weighted_mean(&log_slowdowns, &weights);
        Candidate {
            log_slowdowns,
            ..Candidate::new(row.donor, row.best.record, expected)
        }
    };
    table.rows.iter().map(candidate).collect()
}

/// The positions of the candidates to measure first, on a machine about which nothing is known.
pub fn first_picks(candidates: &[&Candidate], donors: &[Donor], count: usize) -> Vec<usize> {
    let rows = candidates.iter().map(|candidate| &*candidate.log_slowdowns);
    portfolio::pick(&rows.collect_vec(), &weights(donors), count)
}

impl<'a> SlowdownTable<'a> {
    fn new(donors: &'a [Donor], reader: &dyn KnobReader) -> Self {
        let mut rows: IndexMap<ConfigId, ConfigRow> = IndexMap::new();
        for (column, donor) in donors.iter().enumerate() {
            for lent in donor.lendable(reader) {
                let new_row = || ConfigRow {
                    donor,
                    best: lent,
                    log_slowdowns: vec![None; donors.len()],
                };
                let row = rows.entry(lent.record.config_id).or_insert_with(new_row);
                row.log_slowdowns[column] = Some(lent.log_slowdown);
                if lent.log_slowdown < row.best.log_slowdown {
                    row.donor = donor;
                    row.best = lent;
                }
            }
        }

        // The sort is stable, so a donor's configs that tie stay in the order of their rank.
        let mut rows = rows.into_values().collect_vec();
        rows.sort_by(|a, b| a.best.log_slowdown.total_cmp(&b.best.log_slowdown));
        rows.truncate(MAX_CONFIGS);
        let failure_slowdowns = donors.iter().map(|donor| donor.failure_slowdown(reader));
        Self {
            donors,
            rows,
            failure_slowdowns: failure_slowdowns.collect(),
        }
    }

    /// The row's log slowdowns, with a guess for each donor where its config failed or was untried.
    fn without_gaps(&self, row: &ConfigRow) -> Vec<f64> {
        let measured = row.log_slowdowns.iter().flatten();
        let mean = measured.clone().sum::<f64>() / measured.count() as f64;
        let config = row.best.record.config_id;
        let cell = |column: usize| match row.log_slowdowns[column] {
            Some(log_slowdown) => log_slowdown,
            None if self.donors[column].timings.has(config) => self.failure_slowdowns[column],
            None => mean + UNTRIED_PENALTY,
        };
        (0..self.donors.len()).map(cell).collect()
    }
}

fn weights(donors: &[Donor]) -> Vec<f64> {
    donors.iter().map(|donor| donor.likeness.weight()).collect()
}

fn weighted_mean(values: &[f64], weights: &[f64]) -> f64 {
    let weighted = values
        .iter()
        .zip(weights)
        .map(|(value, weight)| value * weight);
    weighted.sum::<f64>() / weights.iter().sum::<f64>()
}
