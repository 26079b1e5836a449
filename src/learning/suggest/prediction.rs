//! Predicts candidates' times from the asking machine's own trials.
//!
//! It chooses the trials to learn from and describes the configs. `regression` does the rest.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    candidate::Candidate,
    regression::{self, Observation, Point},
};
use crate::{
    learning::{
        knobs::{Feature, KnobReader, parse_config},
        timings::Timings,
    },
    model::{ConfigId, RankKey, Record},
};

const MIN_TIMED_TRIALS: usize = 3;
/// The work grows with the cube of the number of trials.
const MAX_TRIALS: usize = 256;

/// The logarithm of the seconds that each of `untried` is predicted to take.
///
/// It is `None` while the machine has too few timed trials. `candidates` holds the tried ones too.
pub fn log_costs(
    own: &Timings,
    candidates: &[Candidate],
    untried: &[&Candidate],
    reader: &dyn KnobReader,
) -> Option<Vec<f64>> {
    let trials = observations(own, candidates, reader);
    let timed = trials.iter().filter(|trial| trial.log_cost.is_some());
    if timed.count() < MIN_TIMED_TRIALS {
        return None;
    }
    let points = untried.iter().map(|candidate| point(candidate, reader));
    Some(regression::predict(&trials, &points.collect_vec()))
}

/// The trials to learn from. If there are too many, candidates are kept first, then the fastest.
fn observations<'a>(
    own: &Timings,
    candidates: &'a [Candidate],
    reader: &dyn KnobReader,
) -> Vec<Observation<'a>> {
    let Some(median_candidate) = candidates.get(candidates.len() / 2) else {
        return Vec::new();
    };
    let by_id: HashMap<ConfigId, &Candidate> = candidates
        .iter()
        .map(|candidate| (candidate.id, candidate))
        .collect();

    let mut trials = own.records().collect_vec();
    trials.sort_by_cached_key(|record| {
        let is_unknown = !by_id.contains_key(&record.config_id);
        (is_unknown, RankKey::of(record))
    });
    trials.truncate(MAX_TRIALS);

    let observation = |record: &Record| {
        let candidate = by_id.get(&record.config_id);
        let point = match candidate {
            Some(candidate) => point(candidate, reader),
            // No donor has this config, so a middling candidate stands in for what is expected.
            None => Point {
                expected: median_candidate.expected,
                log_slowdowns: &median_candidate.log_slowdowns,
                features: features(&record.trial.config, reader),
            },
        };
        Observation {
            point,
            log_cost: record.trial.mean_cost().map(f64::ln),
            expectation_is_guessed: candidate.is_none(),
        }
    };
    trials.into_iter().map(observation).collect()
}

fn point<'a>(candidate: &'a Candidate, reader: &dyn KnobReader) -> Point<'a> {
    Point {
        expected: candidate.expected,
        log_slowdowns: &candidate.log_slowdowns,
        features: features(&candidate.config, reader),
    }
}

fn features(config_json: &str, reader: &dyn KnobReader) -> Vec<Feature> {
    let config = parse_config(config_json);
    reader.features(&config).unwrap_or_default()
}
