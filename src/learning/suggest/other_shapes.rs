//! Candidates from other shapes of the same operator.
//!
//! A config is expected to be as far from the best as it was on its own shape, and a little
//! further for each doubling between the two shapes.

use std::collections::HashMap;

use itertools::Itertools;

use super::{candidate::Candidate, evidence::Donor, refit::Refitter};
use crate::{
    learning::{knobs::KnobReader, splits::SplitSyntax, timings::WorkingRecord},
    model::{ConfigId, Workload, WorkloadId},
};

/// A shape lends only this many of its fastest configs.
pub const CONFIGS_PER_SHAPE: usize = 256;
/// The log slowdown that is expected for each doubling between two shapes.
const SLOWDOWN_PER_DOUBLING: f64 = 0.05;
/// The log slowdown that is added to a config for each better one from its shape.
const PENALTY_PER_REPEAT: f64 = 0.1;

/// The donors' fastest configs, refitted to `workload`. They are distinct, and the best is first.
pub fn candidates<'a>(
    workload: &Workload,
    donors: &'a [Donor],
    reader: &dyn KnobReader,
    splits: Option<&dyn SplitSyntax>,
) -> Vec<Candidate<'a>> {
    let shapes = donors.iter().map(|donor| &donor.timings);
    let refitter = splits.map(|syntax| Refitter::learn(syntax, workload, shapes));

    let mut candidates = Vec::new();
    let mut distance = 0.0_f64;
    for donor in donors {
        // The donors are in the order in which the tuner itself would choose a neighbour, which
        // their distances need not follow. So none counts as nearer than one that comes before it.
        distance = distance.max(donor.shape_distance);
        for lent in fastest(donor, reader) {
            let expected = lent.log_slowdown + SLOWDOWN_PER_DOUBLING * distance;
            let candidate = Candidate::new(donor, lent.record, expected);
            match &refitter {
                Some(refitter) => candidates.extend(refitted(candidate, refitter, workload)),
                None => candidates.push(candidate),
            }
        }
    }

    candidates.sort_by(|a, b| a.expected.total_cmp(&b.expected));
    let distinct = candidates.into_iter().unique_by(|candidate| candidate.id);
    distinct.collect()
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
