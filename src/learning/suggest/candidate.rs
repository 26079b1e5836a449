//! A config that a donor lends: a candidate while it is ranked, and a suggestion once it is chosen.

use std::borrow::Cow;

use super::evidence::Donor;
use crate::model::{ConfigId, Record};

pub struct Candidate<'a> {
    /// The id of `config`.
    pub id: ConfigId,
    /// The record's config, with its splits refitted if it is from another shape.
    pub config: Cow<'a, str>,
    /// Whether it may not fit the workload.
    pub unfitted: bool,
    pub donor: &'a Donor,
    pub record: &'a Record,
    /// The log slowdown that is expected on the asking machine, before any trial there.
    pub expected: f64,
    /// Its log slowdown on each other machine. It is empty for another shape's config.
    pub log_slowdowns: Vec<f64>,
}

#[derive(Debug, Clone)]
pub struct Suggestion {
    /// JSON text.
    pub config: String,
    pub(super) config_id: ConfigId,
    /// The record that it comes from.
    pub record: Record,
    /// That record's cost over the best cost of its own shape and machine.
    pub slowdown: Option<f64>,
    /// How many doublings that record's shape is from the one asked for.
    pub shape_distance: f64,
    /// How differently that record's machine orders configs, if that could be measured.
    pub device_distance: Option<f64>,
    /// Whether that record is from the asking machine.
    pub is_own: bool,
    /// Whether it may not fit: a split's extent could not be found, or it is another hash's.
    pub unfitted: bool,
    /// Seconds on the asking machine, once its own trials allow a prediction.
    pub predicted_cost: Option<f64>,
}

impl<'a> Candidate<'a> {
    /// The record's config as it is.
    pub fn new(donor: &'a Donor, record: &'a Record, expected: f64) -> Self {
        Self {
            id: record.config_id,
            config: Cow::Borrowed(&record.trial.config),
            unfitted: false,
            donor,
            record,
            expected,
            log_slowdowns: Vec::new(),
        }
    }

    pub fn suggestion(&self, predicted_cost: Option<f64>) -> Suggestion {
        let cost = self.record.trial.mean_cost();
        let best_cost = self.donor.timings.best_cost();
        Suggestion {
            config: self.config.to_string(),
            config_id: self.id,
            record: self.record.clone(),
            slowdown: cost.zip(best_cost).map(|(cost, best)| cost / best),
            shape_distance: self.donor.shape_distance,
            device_distance: self.donor.likeness.distance,
            is_own: self.donor.is_own,
            unfitted: self.unfitted,
            predicted_cost,
        }
    }
}
