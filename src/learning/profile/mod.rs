//! Finds the knobs and tensor dimensions that stay the same over an operator's near-best records.
//!
//! A knob that has one value in all of them can be frozen to it, which shortens the next search.
//! Which record is the best is not decided here: the caller gives each record's time to beat.

mod operator;
mod options;
mod tensor;

use std::collections::BTreeMap;

pub use self::{
    operator::OperatorProfile,
    options::{NEAR_BEST, ProfileOptions},
    tensor::{DimensionProfile, TensorProfile},
};
use super::knobs::{KnobReader, parse_config};
use crate::model::{Invalid, Record, SetAsideRecords};

const MAX_OPERATORS: usize = 1000;
const MAX_KNOBS: usize = 10_000;

/// Takes records one at a time, and keeps a profile for each operator.
#[derive(Debug)]
pub struct Profiler {
    options: ProfileOptions,
    /// These are not near the best, whatever their times.
    set_aside: SetAsideRecords,
    /// Of all operators together.
    knob_count: usize,
    /// By tuner and family.
    pub operators: BTreeMap<(String, String), OperatorProfile>,
}

impl Profiler {
    pub fn new(options: ProfileOptions, set_aside: SetAsideRecords) -> Self {
        Self {
            options,
            set_aside,
            knob_count: 0,
            operators: BTreeMap::new(),
        }
    }

    /// `best_cost` is the time of the winner of the record's place, if that winner is timed.
    ///
    /// An error means that there are too many operators or knobs. The record is added even then.
    pub fn add(
        &mut self,
        record: &Record,
        best_cost: Option<f64>,
        reader: &dyn KnobReader,
    ) -> Result<(), Invalid> {
        let workload = &record.setup.workload;
        let knobs = reader.choices(&parse_config(&record.trial.config));
        let key = (workload.tuner.clone(), workload.family.clone());
        let operator = self.operators.entry(key);
        let operator = operator.or_insert_with(|| OperatorProfile::named(&workload.name));

        let knobs_before = operator.knobs.len();
        let is_set_aside = self.set_aside.contains_key(&record.seq);
        if !is_set_aside && self.options.watches(record, best_cost) {
            operator.add_watched(workload, knobs, &self.options);
        } else {
            operator.add_unwatched(knobs, &self.options);
        }
        self.knob_count += operator.knobs.len() - knobs_before;

        let operators = self.operators.len();
        Invalid::check_limit("filter", operators, MAX_OPERATORS, "or more operators")?;
        Invalid::check_limit("filter", self.knob_count, MAX_KNOBS, "or more knobs")
    }
}
