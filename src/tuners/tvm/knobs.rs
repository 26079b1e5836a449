//! What the configs of TVM's tuners have in common: they are lists, and splits are lists of sizes.

use std::{collections::HashMap, iter};

use serde_json::Value;

use crate::learning::{knobs::Knob, splits::Split};

/// The items of a list. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A choice in a config whose choices have no names of their own.
pub struct UnnamedKnob<'a> {
    pub kind: &'a str,
    pub value: Value,
}

/// Names each knob by its kind and its number among those of that kind, as in `split_0`.
pub fn numbered<'a>(unnamed: impl Iterator<Item = UnnamedKnob<'a>>) -> Vec<Knob> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut knobs = Vec::new();
    for UnnamedKnob { kind, value } in unnamed {
        let count = counts.entry(kind).or_default();
        knobs.push(Knob::new(&format!("{kind}_{count}"), value));
        *count += 1;
    }
    knobs
}

/// A whole number above 0, as every extent and factor is.
pub fn size(value: &Value) -> Option<u64> {
    value.as_u64().filter(|size| *size > 0)
}

/// Reads a split that is written as `[outer, factors...]`.
///
/// It states its extent only if its outer size is a real one, and not a placeholder such as -1.
pub fn split_of_sizes(name: String, position: usize, sizes: &Value) -> Option<Split> {
    let (outer, factors) = items(sizes).split_first()?;
    let mut split = Split {
        name,
        position,
        factors: factors.iter().map(size).collect::<Option<_>>()?,
        extent: None,
    };
    split.extent = size(outer).map(|outer| outer.saturating_mul(split.product()));
    Some(split)
}

/// Writes a split as `[outer, factors...]`. If its extent is not known, `placeholder` leads.
pub fn sizes_of_split(split: &Split, placeholder: i64) -> Value {
    let outer = match split.extent {
        Some(extent) => Value::from(extent / split.product()),
        None => Value::from(placeholder),
    };
    let factors = split.factors.iter().map(|&factor| Value::from(factor));
    iter::once(outer).chain(factors).collect()
}
