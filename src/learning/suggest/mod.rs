//! Chooses the configs that are most worth measuring on a machine. `docs/learning.md` explains how.
//!
//! Candidates come from other machines' records of the workload (`other_machines`), and from other
//! shapes of its operator (`other_shapes`). Each source has its own way to order them until the
//! machine has timed a few configs. From then on both are ordered by `prediction`.
//!
//! Times from different machines or shapes cannot be compared, so the work is done in log
//! slowdowns: the logarithm of a record's cost over the best cost of its own machine and shape.

mod blend;
mod candidate;
mod evidence;
mod other_machines;
mod other_shapes;
mod portfolio;
mod prediction;
mod refit;
mod regression;
#[cfg(test)]
mod tests;

use itertools::{Itertools, interleave};

use self::candidate::Candidate;
pub use self::{
    candidate::Suggestion,
    evidence::{Donor, Evidence},
    other_shapes::CONFIGS_PER_SHAPE,
};
use super::{knobs::KnobReader, splits::SplitSyntax};
use crate::model::Workload;

/// A shape that is at most this many doublings away is a better start than another machine.
const NEAR_SHAPE: f64 = 1.0;

/// At most `count` distinct configs that the machine has not tried, the most promising first.
///
/// `reader` and `splits` are those of the workload's tuner.
pub fn suggest(
    workload: &Workload,
    evidence: &Evidence,
    reader: &dyn KnobReader,
    splits: Option<&dyn SplitSyntax>,
    count: usize,
) -> Vec<Suggestion> {
    let ranking = Ranking {
        evidence,
        reader,
        count,
    };

    let candidates = other_machines::candidates(&evidence.machines, reader);
    let from_machines = ranking.rank(&candidates, |untried| {
        other_machines::first_picks(untried, &evidence.machines, count)
    });

    let candidates = other_shapes::candidates(workload, &evidence.shapes, reader, splits);
    let from_shapes = ranking.rank(&candidates, |untried| {
        other_shapes::first_picks(untried, count)
    });

    // Another hash has the same extents, so there is nothing to refit. Its steps may still not
    // apply, so they only fill the list up.
    let mut candidates = other_shapes::candidates(workload, &evidence.other_hashes, reader, None);
    for candidate in &mut candidates {
        candidate.unfitted = true;
    }
    let from_hashes = ranking.rank(&candidates, |untried| {
        other_shapes::first_picks(untried, count)
    });

    merge(from_machines, from_shapes)
        .chain(from_hashes)
        .unique_by(|suggestion| suggestion.config_id)
        .take(count)
        .collect()
}

/// What the ranking of either source needs.
struct Ranking<'a> {
    evidence: &'a Evidence,
    reader: &'a dyn KnobReader,
    count: usize,
}

impl Ranking<'_> {
    /// The most promising of the candidates that the machine has not tried, and may.
    ///
    /// While it has too few trials to learn from, `first_picks` gives their positions.
    fn rank(
        &self,
        candidates: &[Candidate],
        first_picks: impl Fn(&[&Candidate]) -> Vec<usize>,
    ) -> Vec<Suggestion> {
        let is_untried = |candidate: &&Candidate| self.evidence.may_suggest(candidate.id);
        let untried = candidates.iter().filter(is_untried).collect_vec();

        let own = &self.evidence.own;
        let Some(log_costs) = prediction::log_costs(own, candidates, &untried, self.reader) else {
            let unpredicted = |position: usize| untried[position].suggestion(None);
            return first_picks(&untried).into_iter().map(unpredicted).collect();
        };
        let mut predicted = untried.into_iter().zip(log_costs).collect_vec();
        predicted.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        predicted.truncate(self.count);
        predicted
            .into_iter()
            .map(|(candidate, log_cost)| candidate.suggestion(Some(log_cost.exp())))
            .collect()
    }
}

/// Other machines and this machine's other shapes take turns, as neither is known to be better.
///
/// A config from both another machine and another shape only fills the list up.
fn merge(
    from_machines: Vec<Suggestion>,
    from_shapes: Vec<Suggestion>,
) -> impl Iterator<Item = Suggestion> {
    let (from_own_shapes, from_foreign_shapes): (Vec<_>, Vec<_>) = from_shapes
        .into_iter()
        .partition(|suggestion| suggestion.is_own);

    let is_near = |suggestion: &Suggestion| suggestion.shape_distance <= NEAR_SHAPE;
    let in_turns = if from_own_shapes.first().is_some_and(is_near) {
        interleave(from_own_shapes, from_machines)
    } else {
        interleave(from_machines, from_own_shapes)
    };
    in_turns.chain(from_foreign_shapes)
}
