//! A config as named settings, called knobs, and as numbers, called features.
//!
//! Only a tuner knows how its configs are laid out, so each has a [`KnobReader`]. This file has the
//! one for plain JSON objects.

use std::fmt::Display;

use serde_json::Value;

use crate::model::shorten;

/// Names come from users' configs, so they are cut to this length.
const NAME_BYTES: usize = 120;

/// One setting in a config.
#[derive(Debug, Clone, PartialEq)]
pub struct Knob {
    pub name: String,
    pub value: Value,
}

impl Knob {
    pub fn new(name: &str, value: Value) -> Self {
        Self {
            name: shorten(name, NAME_BYTES).into(),
            value,
        }
    }
}

/// One number that describes a config to a cost model.
#[derive(Debug, Clone, PartialEq)]
pub struct Feature {
    pub name: String,
    pub value: f64,
}

/// Which features of different configs share a column of a dataset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnRule {
    /// Those that have the same name.
    ByName,
    /// Each config's first, then each config's second, and so on, whatever their names.
    ByPosition,
}

/// How one tuner's configs are read.
///
/// A config may be any JSON value, since anyone can submit one. No method may panic on one that is
/// not laid out as the tuner would have done it.
pub trait KnobReader: Sync {
    /// The config's knobs, with their values as written. One knob has one name in every config.
    fn knobs(&self, config: &Value) -> Vec<Knob>;

    /// The same knobs, spelt so that two values are equal if the tuner chose the same in both.
    ///
    /// They differ from `knobs` only if a value also holds something that follows from the shape.
    fn choices(&self, config: &Value) -> Vec<Knob> {
        self.knobs(config)
    }

    /// Whether the config chooses nothing. Such a config is never suggested.
    fn is_empty(&self, config: &Value) -> bool {
        is_blank(config)
    }

    /// The config as numbers, or `None` if it cannot be one of a dataset's rows.
    ///
    /// By default each number or boolean in a knob is a feature. A string is a feature with the
    /// value 1 that has the string in its name (a one-hot column), and null is no feature.
    fn features(&self, config: &Value) -> Option<Vec<Feature>> {
        let mut features = Vec::new();
        for knob in self.knobs(config) {
            add_features(knob.name, &knob.value, &mut features)?;
        }
        Some(features)
    }

    /// How a dataset lines up the features of different configs.
    fn column_rule(&self) -> ColumnRule {
        ColumnRule::ByName
    }
}

/// Reads each member of a JSON object as a knob.
///
/// A member of a nested object is named by its path, as in `kwargs.BLOCK`. A config that is not an
/// object is one knob, named `config`.
pub struct MemberKnobs;

impl KnobReader for MemberKnobs {
    fn knobs(&self, config: &Value) -> Vec<Knob> {
        let mut knobs = Vec::new();
        add_members("", config, &mut knobs);
        knobs
    }
}

/// A config's JSON. Text that is nested too deeply to parse is null, which has nothing to teach.
pub fn parse_config(config_json: &str) -> Value {
    serde_json::from_str(config_json).unwrap_or_default()
}

/// Whether a value holds nothing: null, `""`, `{}`, or a list that has only empty lists in it.
pub fn is_blank(value: &Value) -> bool {
    let is_empty_list = |item: &Value| item.as_array().is_some_and(Vec::is_empty);
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_empty_list),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The name of the feature for one item or member of a knob, as in `tile.0`.
pub fn part_name(name: &str, part: impl Display) -> String {
    shorten(&format!("{name}.{part}"), NAME_BYTES).into_owned()
}

fn add_members(path: &str, value: &Value, knobs: &mut Vec<Knob>) {
    let Value::Object(members) = value else {
        let name = if path.is_empty() { "config" } else { path };
        knobs.push(Knob::new(name, value.clone()));
        return;
    };
    for (name, member) in members {
        if path.is_empty() {
            add_members(name, member, knobs);
        } else {
            add_members(&format!("{path}.{name}"), member, knobs);
        }
    }
}

/// `None` if the value holds a number that is too large for a float.
fn add_features(name: String, value: &Value, features: &mut Vec<Feature>) -> Option<()> {
    match value {
        Value::Null => {}
        Value::Bool(flag) => {
            let value = f64::from(*flag);
            features.push(Feature { name, value });
        }
        Value::Number(number) => {
            let value = number.as_f64()?;
            features.push(Feature { name, value });
        }
        Value::String(text) => {
            let name = format!("{name}={}", shorten(text, NAME_BYTES));
            features.push(Feature { name, value: 1.0 });
        }
        Value::Array(items) => {
            for (position, item) in items.iter().enumerate() {
                add_features(part_name(&name, position), item, features)?;
            }
        }
        Value::Object(members) => {
            for (member, item) in members {
                add_features(part_name(&name, member), item, features)?;
            }
        }
    }
    Some(())
}
