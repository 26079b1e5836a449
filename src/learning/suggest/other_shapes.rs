//! Candidates from other shapes of the same operator.
//!
//! Each config is refitted to the new shape, and its results on all the shapes are gathered.
//! `blend` then says what to expect of it.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    blend::{Blend, Outcome},
    candidate::Candidate,
    evidence::Donor,
    refit::Refitter,
};
use crate::{
    learning::{knobs::KnobReader, splits::SplitSyntax, timings::WorkingRecord},
    model::{ConfigId, Record, Status, Workload, WorkloadId},
};

/// A shape lends only this many of its fastest configs.
pub const CONFIGS_PER_SHAPE: usize = 256;
/// The log slowdown that is added to a config for each better one from its shape.
const PENALTY_PER_REPEAT: f64 = 0.1;

/// All that the shapes know of one refitted config.
#[derive(Default)]
struct ConfigHistory<'a> {
    /// From the record that it is credited to. It is `None` if the config only ever failed.
    candidate: Option<Candidate<'a>>,
    /// Its time or failure on each shape that has one, in the donors' order.
    outcomes: Vec<Outcome>,
    /// What is expected from the nearest shape on which it won without a time.
    as_untimed_winner: Option<f64>,
}

/// The donors' fastest configs, refitted to `workload`. They are distinct, and the best is first.
pub fn candidates<'a>(
    workload: &Workload,
    donors: &'a [Donor],
    reader: &dyn KnobReader,
    splits: Option<&dyn SplitSyntax>,
) -> Vec<Candidate<'a>> {
    let shapes = donors.iter().map(|donor| &donor.timings);
    let refitter = splits.map(|syntax| Refitter::learn(syntax, workload, shapes));
    let fitted = |candidate: Candidate<'a>| match &refitter {
        Some(refitter) => refitted(candidate, refitter, workload),
        None => Some(candidate),
    };

    let blend = Blend::new(donors);
    let mut histories: IndexMap<ConfigId, ConfigHistory> = IndexMap::new();
    for (shape, donor) in donors.iter().enumerate() {
        for (record, log_slowdown) in best_first(donor, reader) {
            let outcome = Outcome {
                shape,
                log_slowdown,
            };
            let candidate = Candidate::new(donor, record, blend.alone(&outcome));
            if let Some(candidate) = fitted(candidate) {
                let history = histories.entry(candidate.id).or_default();
                history.add(candidate, outcome);
            }
        }
    }

    let weighed = |history: ConfigHistory<'a>| history.into_candidate(&blend);
    let mut candidates = histories.into_values().filter_map(weighed).collect_vec();
    candidates.sort_by(|a, b| a.expected.total_cmp(&b.expected));
    candidates
}

impl<'a> ConfigHistory<'a> {
    /// Takes one record. They come shape by shape, and each shape's best comes first.
    fn add(&mut self, candidate: Candidate<'a>, outcome: Outcome) {
        let status = candidate.record.trial.status();
        // Several configs of one shape may be refitted to the same one. The best speaks for them.
        let is_repeat = self.outcomes.last().map(|last| last.shape) == Some(outcome.shape);
        if status == Status::Untimed {
            self.as_untimed_winner.get_or_insert(candidate.expected);
        } else if !is_repeat {
            self.outcomes.push(outcome);
        }

        // Other machines' shapes only fill a list up, so the asker's own record has the credit.
        let claim = |lent: &Candidate| (!lent.donor.is_own, lent.expected);
        let kept = self.candidate.as_ref();
        if status != Status::Failed && kept.is_none_or(|kept| claim(&candidate) < claim(kept)) {
            self.candidate = Some(candidate);
        }
    }

    fn into_candidate(self, blend: &Blend) -> Option<Candidate<'a>> {
        let candidate = self.candidate?;
        // An untimed winner does not say by how much it won, so it cannot be averaged. Among such
        // winners the nearest comes first, as it does for the tools that write them.
        let estimates = [self.as_untimed_winner, blend.together(&self.outcomes)];
        let expected = estimates.into_iter().flatten().reduce(f64::min)?;
        Some(Candidate {
            expected,
            ..candidate
        })
    }
}

/// The positions of the candidates to measure first, chosen so that no one shape fills the list.
///
/// `candidates` has the best first.
pub fn first_picks(candidates: &[&Candidate], count: usize) -> Vec<usize> {
    let mut seen_by_shape: HashMap<WorkloadId, u32> = HashMap::new();
    let mut scores = Vec::new();
    for candidate in candidates {
        let shape = candidate.record.id.workload;
        let repeats = seen_by_shape.entry(shape).or_default();
        scores.push(candidate.expected + PENALTY_PER_REPEAT * f64::from(*repeats));
        *repeats += 1;
    }

    let mut positions = (0..candidates.len()).collect_vec();
    positions.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    positions.truncate(count);
    positions
}

/// A shape's fastest records and then its failures, each with the log slowdown that it counts as.
fn best_first<'a>(donor: &'a Donor, reader: &dyn KnobReader) -> Vec<(&'a Record, f64)> {
    let working = fastest(donor, reader).into_iter();
    let working = working.map(|lent| (lent.record, lent.log_slowdown));

    let failure_slowdown = donor.failure_slowdown(reader);
    let has_failed = |record: &&Record| record.trial.status() == Status::Failed;
    let failed = donor.timings.records().filter(has_failed);
    let failed = failed.map(|record| (record, failure_slowdown));
    working.chain(failed).collect()
}

fn fastest<'a>(donor: &'a Donor, reader: &dyn KnobReader) -> Vec<WorkingRecord<'a>> {
    let mut lendable = donor.lendable(reader).collect_vec();
    // The sort is stable, so configs that tie stay in the order of their rank.
    lendable.sort_by(|a, b| a.log_slowdown.total_cmp(&b.log_slowdown));
    lendable.truncate(CONFIGS_PER_SHAPE);
    lendable
}

/// `None` if the refitted config is too long to be stored.
fn refitted<'a>(
    candidate: Candidate<'a>,
    refitter: &Refitter,
    workload: &Workload,
) -> Option<Candidate<'a>> {
    let refitted = refitter.refit(&candidate.config);
    Some(Candidate {
        id: ConfigId::of(&workload.tuner, &refitted.config).ok()?,
        config: refitted.config.into(),
        unfitted: !refitted.found_every_extent,
        ..candidate
    })
}
