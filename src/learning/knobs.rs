//! A config as named choices, and those as numbers.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::shorten;

const NAME_BYTES: usize = 120;

/// AutoTVM's annotations, in the order of its one-hot columns.
const ANNOTATIONS: [&str; 11] = [
    "none",
    "vec",
    "unroll",
    "blockIdx.x",
    "blockIdx.y",
    "blockIdx.z",
    "threadIdx.x",
    "threadIdx.y",
    "threadIdx.z",
    "vthread",
    "fuse",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// AutoTVM's: the first factor is whatever the others leave of the extent.
    Split,
    Reorder,
    Annotate,
    Other,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Knob {
    pub name: String,
    pub kind: Kind,
    pub value: Value,
}

fn other(name: &str, value: &Value) -> Knob {
    Knob {
        name: shorten(name, NAME_BYTES).into(),
        kind: Kind::Other,
        value: value.clone(),
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The part of a config that holds its choices.
fn body<'a>(tuner: &str, config: &'a Value) -> &'a Value {
    match tuner {
        "autotvm" => config.get("entity").unwrap_or(config),
        "meta_schedule" => config.get(0).unwrap_or(config),
        _ => config,
    }
}

/// Whether a config chooses nothing, as those of AutoTVM's template-less tasks do.
pub fn is_empty(tuner: &str, config_json: &str) -> bool {
    match body(
        tuner,
        &serde_json::from_str(config_json).unwrap_or_default(),
    ) {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items
            .iter()
            .all(|item| item.as_array().is_some_and(Vec::is_empty)),
        Value::Object(members) => members.is_empty(),
        _ => false,
    }
}

/// A config's knobs: AutoTVM's entities, the sampled decisions of TVM's other tuners, or else its members.
pub fn knobs(tuner: &str, config_json: &str) -> Vec<Knob> {
    let config: Value = serde_json::from_str(config_json).unwrap_or_default();
    match tuner {
        "autotvm" => items(body(tuner, &config)).iter().map(entity).collect(),
        "meta_schedule" => numbered(
            items(&config[1])
                .iter()
                .filter_map(|choice| decision(&config[0], choice)),
        ),
        "auto_scheduler" => numbered(items(&config).iter().filter_map(step)),
        _ => {
            let mut knobs = Vec::new();
            members("", &config, &mut knobs);
            knobs
        }
    }
}

fn entity(entity: &Value) -> Knob {
    let kind = match entity[1].as_str() {
        Some("sp") => Kind::Split,
        Some("re") => Kind::Reorder,
        Some("an") => Kind::Annotate,
        _ => Kind::Other,
    };
    Knob {
        kind,
        ..other(entity[0].as_str().unwrap_or_default(), &entity[2])
    }
}

fn decision<'a>(instructions: &'a Value, decision: &Value) -> Option<(&'a str, Value)> {
    let instruction = instructions.get(decision[0].as_u64()? as usize)?;
    let name = instruction[0].as_str()?;
    // A categorical decision is a position among the candidates, which differ between targets.
    let candidate = decision[1]
        .as_u64()
        .and_then(|position| instruction[2][0].get(position as usize));
    Some((
        name,
        candidate
            .filter(|_| name == "SampleCategorical")
            .unwrap_or(&decision[1])
            .clone(),
    ))
}

/// The steps that auto_scheduler's search varies; the others follow from its sketch.
fn step(step: &Value) -> Option<(&str, Value)> {
    match step[0].as_str()? {
        "SP" => Some(("split", step[4].clone())),
        "CA" => Some(("compute_at", step[3].clone())),
        "PR" => {
            let (name, value) = step[3].as_str()?.split_once('$')?;
            Some((name, value.parse::<i64>().ok()?.into()))
        }
        _ => None,
    }
}

/// Names choices by their kind and their place among those of that kind.
fn numbered<'a>(choices: impl Iterator<Item = (&'a str, Value)>) -> Vec<Knob> {
    let mut counts = HashMap::new();
    let name = |(kind, value)| {
        let place: usize = *counts
            .entry(kind)
            .and_modify(|count| *count += 1)
            .or_default();
        other(&format!("{kind}_{place}"), &value)
    };
    choices.map(name).collect()
}

fn members(path: &str, value: &Value, knobs: &mut Vec<Knob>) {
    let Value::Object(object) = value else {
        return knobs.push(other(if path.is_empty() { "config" } else { path }, value));
    };
    for (name, member) in object {
        members(
            &if path.is_empty() {
                name.clone()
            } else {
                format!("{path}.{name}")
            },
            member,
            knobs,
        );
    }
}

/// A config's features, in order. AutoTVM's are its own "knob" features, and `None` where it could not make them.
/// For other tuners a string is a one-hot column, and null is no column.
pub fn features(tuner: &str, config_json: &str) -> Option<Vec<(String, f64)>> {
    let mut features = Vec::new();
    for Knob { name, kind, value } in knobs(tuner, config_json) {
        if kind == Kind::Annotate {
            for (place, chosen) in items(&value).iter().enumerate() {
                let chosen = ANNOTATIONS
                    .into_iter()
                    .find(|annotation| chosen == annotation)?;
                features.extend(
                    ANNOTATIONS
                        .map(|one| (format!("{name}.{place}={one}"), f64::from(one == chosen))),
                );
            }
        } else if tuner == "autotvm" && kind == Kind::Other && value.is_array() {
            return None;
        } else {
            flatten(name, &value, tuner == "autotvm", &mut features)?;
        }
    }
    Some(features)
}

fn flatten(
    name: String,
    value: &Value,
    autotvm: bool,
    features: &mut Vec<(String, f64)>,
) -> Option<()> {
    let part = |part: &str| shorten(&format!("{name}.{part}"), NAME_BYTES).into_owned();
    match value {
        Value::Number(number) => features.push((name, number.as_f64()?)),
        Value::Bool(flag) => features.push((name, f64::from(*flag))),
        Value::String(text) if autotvm => features.push((name, text.trim().parse().ok()?)),
        Value::String(text) => {
            features.push((format!("{name}={}", shorten(text, NAME_BYTES)), 1.0))
        }
        Value::Array(items) => {
            for (place, item) in items.iter().enumerate() {
                flatten(part(&place.to_string()), item, autotvm, features)?;
            }
        }
        Value::Null if autotvm => features.push((name, f64::NAN)),
        Value::Object(_) if autotvm => return None,
        Value::Object(object) => {
            for (member, item) in object {
                flatten(part(member), item, autotvm, features)?;
            }
        }
        Value::Null => {}
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(tuner: &str, config: &str) -> String {
        let features = features(tuner, config)
            .unwrap()
            .into_iter()
            .filter(|(_, value)| *value != 0.0);
        features
            .map(|(name, value)| format!("{name}:{value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn autotvm_has_its_own_knob_features() {
        let config = r#"{"index": 1, "entity": [["x", "sp", [-1, 8]], ["r", "re", [1, 0]],
            ["a", "an", ["vec", "fuse"]], ["u", "ot", true]]}"#;
        assert_eq!(
            shown("autotvm", config),
            "x.0:-1 x.1:8 r.0:1 a.0=vec:1 a.1=fuse:1 u:1"
        );
        assert_eq!(features("autotvm", config).unwrap().len(), 2 + 2 + 22 + 1);
        assert_eq!(features("autotvm", r#"[["a", "an", ["tensorize"]]]"#), None);
        assert_eq!(features("autotvm", r#"[["o", "ot", "wide"]]"#), None);
    }

    #[test]
    fn other_tuners_have_their_parameters_or_decisions() {
        let triton = r#"{"kwargs": {"BLOCK": 64}, "order": "row", "maxnreg": null}"#;
        assert_eq!(shown("triton", triton), "kwargs.BLOCK:64 order=row:1");
        let trace = r#"[[["SamplePerfectTile", [], [2, 64], []], ["SampleCategorical", [], [[0, 16, 64]], []]],
            [[0, [32, 4]], [1, 2]]]"#;
        assert_eq!(
            shown("meta_schedule", trace),
            "SamplePerfectTile_0.0:32 SamplePerfectTile_0.1:4 SampleCategorical_0:64"
        );
        let steps = r#"[["SP", 2, 0, 64, [4], 1], ["SP", 2, 4, 64, [8], 1], ["PR", 2, 0, "unroll$16"], ["CI", 1]]"#;
        assert_eq!(
            shown("auto_scheduler", steps),
            "split_0.0:4 split_1.0:8 unroll_0:16"
        );
    }

    #[test]
    fn a_config_that_chooses_nothing_is_empty() {
        assert!(is_empty("autotvm", r#"{"index": 0, "entity": []}"#));
        assert!(is_empty("meta_schedule", "[[], []]") && is_empty("mine", "{}"));
        assert!(!is_empty("mine", "0") && !is_empty("tunableop", r#""Default""#));
    }
}
