//! What a tuning run was after, and what it measured beside time. Only time is ranked.

use itertools::Itertools;
use serde_json::{Value, value::RawValue};

use crate::text::lenient_json::quoted;

/// A measurement that is not the kernel's time.
pub struct Score {
    pub name: String,
    pub json: String,
    /// Empty if the file states none.
    pub unit: String,
}

/// The names in a file's objective, which is one name or a list.
pub fn names(objective: Option<&RawValue>) -> Vec<String> {
    let value = objective.and_then(|json| serde_json::from_str(json.get()).ok());
    let items = match value {
        Some(Value::Array(items)) => items,
        other => Vec::from_iter(other),
    };
    let names = items.iter().filter_map(Value::as_str);
    names.map(String::from).collect()
}

/// The objectives other than the one named `time`, for a message. `None` if there are none.
pub fn other_than(time: &str, objectives: &[String]) -> Option<String> {
    let others = objectives.iter().filter(|name| *name != time);
    let listed = others.map(|name| quoted(name)).join(" and ");
    (!listed.is_empty()).then_some(listed)
}

/// A warning, if the tuner was after something other than the measurement named `time`.
pub fn warning(time: &str, objectives: &[String]) -> Option<String> {
    let others = other_than(time, objectives)?;
    Some(format!(
        "the objective {others} is kept with each record, but is not ranked: \
         records rank by time, and one with no time never wins"
    ))
}
