//! What the lines of TVM's logs have in common, above all the result of a trial.

use serde_json::value::RawValue;

use crate::{
    model::{Status, Trial},
    text::{FormatError, lenient_json::Number},
    tuners::writer::{Summary, no_time},
};

/// What the tuners that are written in C++ log as the cost of a failure.
pub const FAILED_COST: f64 = 1e10;
/// The error number for a failure that has none.
const UNKNOWN_ERROR: i32 = 8;

/// A log line's `[costs, error_no, all_cost, timestamp]`.
pub type ResultJson = (Vec<Number>, i32, Option<Number>, Option<Number>);

/// Whether a JSON array starts with another array.
///
/// Two tuners write lines with the members `i`, `r` and `v`, and only this tells their `i` apart.
pub fn starts_with_array(array: &RawValue) -> bool {
    let inside = array.get().strip_prefix('[');
    inside.is_some_and(|inside| inside.trim_start().starts_with('['))
}

/// The trial of a log line.
pub fn trial(result: ResultJson, config: String, original: &str) -> Trial {
    let (costs, error_no, trial_time, timestamp) = result;
    Trial {
        config,
        costs: Number::all(costs),
        error_no,
        trial_time: trial_time.map(|time| time.0),
        timestamp: timestamp.map(|time| time.0),
        original: original.into(),
        ..Trial::default()
    }
}

/// Costs and an error number, which are all that a log has to tell a success from a failure.
pub struct LoggedResult {
    pub costs: Vec<f64>,
    pub error_no: i32,
}

impl LoggedResult {
    /// What to log so that the trial reads back with the same status.
    pub fn of(trial: &Trial, failed_cost: f64) -> Result<Self, FormatError> {
        let mut logged = Self {
            costs: trial.costs.clone(),
            error_no: trial.error_no,
        };
        match trial.status() {
            Status::Untimed => return Err(no_time()),
            Status::Timed if trial.costs.is_empty() => logged.costs.extend(trial.mean_cost()),
            Status::Failed if trial.costs.is_empty() && trial.error_no != 0 => {
                logged.costs.push(failed_cost);
            }
            Status::Failed if logged.reads_as_timed() => logged.error_no = UNKNOWN_ERROR,
            Status::Timed | Status::Failed => {}
        }
        Ok(logged)
    }

    fn reads_as_timed(&self) -> bool {
        let trial = Trial {
            costs: self.costs.clone(),
            error_no: self.error_no,
            ..Trial::default()
        };
        trial.status() == Status::Timed
    }
}

pub fn has_finite_costs(trial: &Trial) -> bool {
    trial.costs.iter().all(|cost| cost.is_finite())
}

/// Counts the trials with a cost of `inf` or `nan`, which the C++ tuners write but cannot load.
#[derive(Default)]
pub struct NonFiniteCosts {
    count: u64,
}

impl NonFiniteCosts {
    /// Whether the trial must be written with [`FAILED_COST`] in place of its costs.
    pub fn must_replace(&mut self, trial: &Trial) -> bool {
        if has_finite_costs(trial) {
            return false;
        }
        self.count += 1;
        true
    }

    pub fn warn(&self, summary: &mut Summary) {
        let count = self.count;
        if count > 0 {
            summary.warn(format!(
                "{count} of the records have a cost of inf or nan, which TVM cannot read; \
                 it is written as 1e10"
            ));
        }
    }
}
