//! Ranks configs worth measuring, from other devices' records of a workload and from its other shapes.

use std::collections::{HashMap, HashSet};

use super::{
    knobs,
    likeness::weight,
    portfolio,
    refit::Refitter,
    regression::{self, Observation, Point},
    timings::{MAX_CONFIGS, Timings},
};
use crate::model::{ConfigId, Record, Workload};

/// The log slowdown that not knowing costs: a config unmeasured on a device is taken to be twice as far off there.
const UNMEASURED: f64 = std::f64::consts::LN_2;
/// A failure counts as the device's slowest config, and as at least ten times its best.
const FAILURE: f64 = std::f64::consts::LN_10;
/// The log slowdown expected for each doubling between two shapes.
const PER_DOUBLING: f64 = 0.05;
/// What each pick from a shape adds to its next one, so that the list draws on several.
const PER_REPEAT: f64 = 0.1;
pub const CONFIGS_PER_SHAPE: usize = 256;
const MIN_TRIALS: usize = 3;
const MAX_TRIALS: usize = 256;

/// One device's records of one shape, and how far they are from what is asked.
#[derive(Debug, Default)]
pub struct Donor {
    pub timings: Timings,
    /// In doublings; 0 for the workload itself.
    pub shape_distance: f64,
    /// As [`super::likeness`] measures it; 0 for the device itself.
    pub device_distance: Option<f64>,
    pub same_arch: bool,
    /// Whether it is the asking device, under the asking toolchain.
    pub is_own: bool,
}

pub struct Evidence {
    /// What the asking device measured for this workload.
    pub own: Timings,
    /// Every config that it tried, which may be more than `own` holds.
    pub tried: HashSet<ConfigId>,
    /// Other devices' records of this workload.
    pub devices: Vec<Donor>,
    /// Other shapes of its operator, nearest first.
    pub shapes: Vec<Donor>,
}

#[derive(Debug, Clone)]
pub struct Suggestion {
    pub config: String,
    /// The record that it comes from.
    pub record: Record,
    /// That record's cost over the lowest of its own shape and device.
    pub slowdown: Option<f64>,
    pub shape_distance: f64,
    pub device_distance: Option<f64>,
    pub is_own: bool,
    /// A split's extent could not be found, so it may not fit.
    pub unfitted: bool,
    /// Seconds on the asking device, once its own trials allow a prediction.
    pub predicted_cost: Option<f64>,
}

struct Candidate<'a> {
    id: ConfigId,
    /// Set when the record's config was refitted.
    config: Option<String>,
    unfitted: bool,
    donor: &'a Donor,
    record: &'a Record,
    /// The log slowdown expected before any trial.
    expected: f64,
    /// Its log slowdown on each other device; empty for another shape's config.
    slowdowns: Vec<f64>,
}

impl<'a> Candidate<'a> {
    fn new(donor: &'a Donor, record: &'a Record, expected: f64) -> Self {
        Self {
            id: record.config_id,
            config: None,
            unfitted: false,
            donor,
            record,
            expected,
            slowdowns: Vec::new(),
        }
    }

    fn config(&self) -> &str {
        self.config.as_deref().unwrap_or(&self.record.trial.config)
    }

    fn point(&self) -> Point<'_> {
        let features =
            knobs::features(&self.record.setup.workload.tuner, self.config()).unwrap_or_default();
        Point {
            expected: self.expected,
            slowdowns: &self.slowdowns,
            features,
        }
    }

    fn suggestion(&self, predicted_cost: Option<f64>) -> Suggestion {
        let Donor {
            timings,
            shape_distance,
            device_distance,
            is_own,
            ..
        } = self.donor;
        Suggestion {
            config: self.config().into(),
            record: self.record.clone(),
            slowdown: self
                .record
                .trial
                .mean_cost()
                .zip(timings.lowest())
                .map(|(cost, lowest)| cost / lowest),
            shape_distance: *shape_distance,
            device_distance: *device_distance,
            is_own: *is_own,
            unfitted: self.unfitted,
            predicted_cost,
        }
    }
}

/// At most `count` distinct configs that the device has not tried, the most promising first.
pub fn suggest(workload: &Workload, evidence: &Evidence, count: usize) -> Vec<Suggestion> {
    let weights: Vec<f64> = evidence
        .devices
        .iter()
        .map(|donor| weight(donor.device_distance, donor.same_arch))
        .collect();
    let from_devices = evidence.rank(
        &device_candidates(&evidence.devices, &weights),
        count,
        |untried| {
            portfolio::pick(
                &untried
                    .iter()
                    .map(|candidate| &*candidate.slowdowns)
                    .collect::<Vec<_>>(),
                &weights,
                count,
            )
        },
    );
    let from_shapes = evidence.rank(
        &shape_candidates(workload, &evidence.shapes),
        count,
        |untried| spread(untried, count),
    );

    // Other devices' records and this device's other shapes take turns, since neither is known to be the better.
    // A near shape goes first. What is of both another device and another shape only fills the list up.
    let (own_shapes, foreign_shapes): (Vec<_>, Vec<_>) =
        from_shapes.into_iter().partition(|(_, one)| one.is_own);
    let is_near = own_shapes
        .first()
        .is_some_and(|(_, one)| one.shape_distance <= 1.0);
    let mut lists = [from_devices.into_iter(), own_shapes.into_iter()];
    let turns = (0..2 * count)
        .filter_map(|turn| lists[(turn + usize::from(is_near)) % 2].next())
        .chain(foreign_shapes);
    let mut seen = HashSet::new();
    turns
        .filter(|(id, _)| seen.insert(*id))
        .map(|(_, suggestion)| suggestion)
        .take(count)
        .collect()
}

fn lendable(donor: &Donor) -> impl Iterator<Item = (&Record, f64)> {
    donor
        .timings
        .slowdowns()
        .filter(|(record, _)| !knobs::is_empty(&record.setup.workload.tuner, &record.trial.config))
}

fn device_candidates<'a>(donors: &'a [Donor], weights: &[f64]) -> Vec<Candidate<'a>> {
    let mut positions = HashMap::new();
    let mut found: Vec<(Candidate, Vec<Option<f64>>)> = Vec::new();
    let mut worst = vec![FAILURE; donors.len()];
    for (column, donor) in donors.iter().enumerate() {
        for (record, slowdown) in lendable(donor) {
            let position = *positions.entry(record.config_id).or_insert(found.len());
            if position == found.len() {
                found.push((
                    Candidate::new(donor, record, slowdown),
                    vec![None; donors.len()],
                ));
            } else if slowdown < found[position].0.expected {
                // A config is credited to the device where it does best.
                found[position].0 = Candidate::new(donor, record, slowdown);
            }
            found[position].1[column] = Some(slowdown);
            worst[column] = worst[column].max(slowdown);
        }
    }
    found.sort_by(|(a, _), (b, _)| a.expected.total_cmp(&b.expected));
    found.truncate(MAX_CONFIGS);

    let complete = |(candidate, measured): (Candidate<'a>, Vec<Option<f64>>)| {
        let usual =
            measured.iter().flatten().sum::<f64>() / measured.iter().flatten().count() as f64;
        let stand_in = |column: usize| {
            if donors[column].timings.has(candidate.id) {
                worst[column]
            } else {
                usual + UNMEASURED
            }
        };
        let slowdowns: Vec<f64> = (0..donors.len())
            .map(|column| measured[column].unwrap_or_else(|| stand_in(column)))
            .collect();
        let weighted: f64 = slowdowns
            .iter()
            .zip(weights)
            .map(|(slowdown, weight)| slowdown * weight)
            .sum();
        Candidate {
            expected: weighted / weights.iter().sum::<f64>(),
            slowdowns,
            ..candidate
        }
    };
    found.into_iter().map(complete).collect()
}

fn shape_candidates<'a>(workload: &Workload, donors: &'a [Donor]) -> Vec<Candidate<'a>> {
    let refitter = Refitter::learn(workload, donors.iter().map(|donor| &donor.timings));
    let mut candidates = Vec::new();
    // The donors' order is the tuner's own idea of nearness, which their distances need not follow.
    let mut distance = 0.0_f64;
    for donor in donors {
        distance = distance.max(donor.shape_distance);
        let mut fastest: Vec<(&Record, f64)> = lendable(donor).collect();
        fastest.sort_by(|a, b| a.1.total_cmp(&b.1));
        for (record, slowdown) in fastest.into_iter().take(CONFIGS_PER_SHAPE) {
            let mut candidate = Candidate::new(donor, record, slowdown + PER_DOUBLING * distance);
            if let Some((config, fitted)) = refitter
                .as_ref()
                .map(|refitter| refitter.refit(&record.trial.config))
            {
                let Ok(id) = ConfigId::of(&workload.tuner, &config) else {
                    continue;
                };
                candidate = Candidate {
                    id,
                    config: Some(config),
                    unfitted: !fitted,
                    ..candidate
                };
            }
            candidates.push(candidate);
        }
    }
    candidates.sort_by(|a, b| a.expected.total_cmp(&b.expected));
    let mut seen = HashSet::new();
    candidates.retain(|candidate| seen.insert(candidate.id));
    candidates
}

/// Orders candidates, which come best first, so that no one shape fills the list.
fn spread(candidates: &[&Candidate], count: usize) -> Vec<usize> {
    let mut taken = HashMap::new();
    let score = |(position, candidate): (usize, &&Candidate)| {
        let repeats: f64 = *taken
            .entry(candidate.record.id.workload)
            .and_modify(|count| *count += 1.0)
            .or_default();
        (position, candidate.expected + PER_REPEAT * repeats)
    };
    lowest_first(candidates.iter().enumerate().map(score).collect(), count)
        .map(|(position, _)| position)
        .collect()
}

fn lowest_first(mut scored: Vec<(usize, f64)>, count: usize) -> impl Iterator<Item = (usize, f64)> {
    scored.sort_by(|a, b| a.1.total_cmp(&b.1));
    scored.into_iter().take(count)
}

impl Evidence {
    /// Ranks the untried candidates by regression on the device's own trials, or by `untaught` while it has too few.
    fn rank(
        &self,
        candidates: &[Candidate],
        count: usize,
        untaught: impl Fn(&[&Candidate]) -> Vec<usize>,
    ) -> Vec<(ConfigId, Suggestion)> {
        let untried: Vec<&Candidate> = candidates
            .iter()
            .filter(|candidate| !self.tried.contains(&candidate.id))
            .collect();
        let chosen =
            |position: usize, cost| (untried[position].id, untried[position].suggestion(cost));
        let trials = self.observations(candidates);
        if trials
            .iter()
            .filter(|trial| trial.log_cost.is_some())
            .count()
            < MIN_TRIALS
        {
            return untaught(&untried)
                .into_iter()
                .map(|position| chosen(position, None))
                .collect();
        }
        let predicted = regression::predict(
            &trials,
            &untried.iter().map(|one| one.point()).collect::<Vec<_>>(),
        );
        let ranked = lowest_first(predicted.into_iter().enumerate().collect(), count);
        ranked
            .map(|(position, log_cost)| chosen(position, Some(log_cost.exp())))
            .collect()
    }

    /// The device's trials. Of too many, those that a candidate foresaw come first, then the fastest.
    fn observations<'a>(&self, candidates: &'a [Candidate]) -> Vec<Observation<'a>> {
        let Some(typical) = candidates.get(candidates.len() / 2) else {
            return Vec::new();
        };
        let by_id: HashMap<ConfigId, &Candidate> =
            candidates.iter().map(|one| (one.id, one)).collect();
        let mut trials: Vec<&Record> = self.own.records().collect();
        let cost_bits = |record: &Record| {
            self.own
                .cost(record.config_id)
                .map_or(u64::MAX, f64::to_bits)
        };
        trials.sort_by_cached_key(|record| {
            (!by_id.contains_key(&record.config_id), cost_bits(record))
        });
        let observe = |record: &Record| {
            let foreseen = by_id.get(&record.config_id);
            let point = foreseen
                .map(|candidate| candidate.point())
                .unwrap_or_else(|| {
                    let features =
                        knobs::features(&record.setup.workload.tuner, &record.trial.config)
                            .unwrap_or_default();
                    Point {
                        features,
                        ..typical.point()
                    }
                });
            Observation {
                point,
                log_cost: self.own.cost(record.config_id).map(f64::ln),
                foreseen: foreseen.is_some(),
            }
        };
        trials.into_iter().take(MAX_TRIALS).map(observe).collect()
    }
}

#[cfg(test)]
#[path = "suggest_tests.rs"]
mod tests;
