//! The knobs and splits of an AutoTVM config.
//!
//! A config is `{"index": ..., "entity": [...]}`, or only that list. Each item of the list is
//! `[name, tag, value]`, and the tag is one of these:
//!
//! | Tag | Meaning | Value |
//! |---|---|---|
//! | `sp` | A split | `[outer, factors...]`, where -1 is an outer size that takes what is left |
//! | `re` | A reordering of loops | A permutation |
//! | `an` | Annotations | A word for each loop, such as `unroll` |
//! | `ot` | Any other option | Anything |
//!
//! The features are exactly AutoTVM's own "knob" features, so that a model can be used with both.

use serde::Deserialize;
use serde_json::Value;

use super::{config::KnobTag, geometry::convolution_extents};
use crate::{
    learning::{
        knobs::{ColumnRule, Feature, Knob, KnobReader, is_blank, part_name},
        shape::WorkloadShape,
        splits::{Split, SplitSyntax},
    },
    model::Workload,
    tuners::tvm::knobs::{items, sizes_of_split, split_of_sizes},
};

const ENTITIES: &str = "entity";
/// The outer size of a split that leaves it to follow from the extent.
const REST_OF_EXTENT: i64 = -1;
/// The index of a config that is not from the template's space, as TVM's own fallbacks have it.
const NO_INDEX: i64 = -1;

/// In the order of AutoTVM's one-hot columns.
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

/// Reads and writes the list of entities, as AutoTVM calls its knobs.
pub struct Entities;

impl KnobReader for Entities {
    fn knobs(&self, config: &Value) -> Vec<Knob> {
        items(entities(config)).iter().map(knob).collect()
    }

    /// Old logs spell out a split's outer size, which is no choice: it follows from the factors.
    fn choices(&self, config: &Value) -> Vec<Knob> {
        let choice = |entity: &Value| {
            let mut knob = knob(entity);
            if tag_of(entity) == KnobTag::Split
                && let Some(outer) = knob.value.get_mut(0)
            {
                *outer = REST_OF_EXTENT.into();
            }
            knob
        };
        items(entities(config)).iter().map(choice).collect()
    }

    /// A task that has no template has no entities.
    fn is_empty(&self, config: &Value) -> bool {
        is_blank(entities(config))
    }

    /// `None` where AutoTVM could not make features either.
    fn features(&self, config: &Value) -> Option<Vec<Feature>> {
        let mut features = Vec::new();
        for entity in items(entities(config)) {
            let Knob { name, value } = knob(entity);
            match tag_of(entity) {
                KnobTag::Annotate => add_annotations(&name, &value, &mut features)?,
                KnobTag::Other if value.is_array() => return None,
                _ => add_numbers(name, &value, &mut features)?,
            }
        }
        Some(features)
    }

    fn column_rule(&self) -> ColumnRule {
        ColumnRule::ByPosition
    }
}

impl SplitSyntax for Entities {
    fn read(&self, config: &Value) -> Vec<Split> {
        let mut splits = Vec::new();
        for (position, entity) in items(entities(config)).iter().enumerate() {
            if tag_of(entity) == KnobTag::Split {
                splits.extend(split_of_sizes(entity[0].to_string(), position, &entity[2]));
            }
        }
        splits
    }

    fn write(&self, config: &mut Value, splits: &[Split]) {
        // The index is a position in the old shape's space of configs.
        if let Some(index) = config.get_mut("index") {
            *index = NO_INDEX.into();
        }
        let entities = if config.get(ENTITIES).is_some() {
            &mut config[ENTITIES]
        } else {
            config
        };
        for split in splits {
            entities[split.position][2] = sizes_of_split(split, REST_OF_EXTENT);
        }
    }

    fn extents(&self, workload: &Workload) -> Vec<i64> {
        convolution_extents(workload).unwrap_or_else(|| WorkloadShape::of_key(workload).integers())
    }
}

/// Spells a whole config for people, as in `tile_x=[-1,8] unroll=true`.
pub fn brief(config: &Value) -> Option<String> {
    let mut knobs = Vec::new();
    for entity in config.get(ENTITIES)?.as_array()? {
        let name = entity[0].as_str()?;
        let value = entity.get(2)?;
        knobs.push(format!("{name}={value}"));
    }
    Some(knobs.join(" "))
}

fn entities(config: &Value) -> &Value {
    config.get(ENTITIES).unwrap_or(config)
}

/// A tag that AutoTVM does not have counts as any other option.
fn tag_of(entity: &Value) -> KnobTag {
    match &entity[1] {
        tag @ Value::String(_) => KnobTag::deserialize(tag).unwrap_or(KnobTag::Other),
        _ => KnobTag::Other,
    }
}

fn knob(entity: &Value) -> Knob {
    Knob::new(entity[0].as_str().unwrap_or_default(), entity[2].clone())
}

/// Each loop gets a feature for every annotation: 1 for the chosen one, and 0 for the others.
fn add_annotations(name: &str, value: &Value, features: &mut Vec<Feature>) -> Option<()> {
    for (position, chosen) in items(value).iter().enumerate() {
        let chosen = chosen.as_str().filter(|word| ANNOTATIONS.contains(word))?;
        for annotation in ANNOTATIONS {
            features.push(Feature {
                name: format!("{name}.{position}={annotation}"),
                value: if annotation == chosen { 1.0 } else { 0.0 },
            });
        }
    }
    Some(())
}

/// Converts as NumPy does when it makes an array of floats, and is `None` where that would fail.
fn add_numbers(name: String, value: &Value, features: &mut Vec<Feature>) -> Option<()> {
    let value = match value {
        Value::Null => f64::NAN,
        Value::Bool(flag) => f64::from(*flag),
        Value::Number(number) => number.as_f64()?,
        Value::String(text) => text.trim().parse().ok()?,
        Value::Array(items) => {
            for (position, item) in items.iter().enumerate() {
                add_numbers(part_name(&name, position), item, features)?;
            }
            return Some(());
        }
        Value::Object(_) => return None,
    };
    features.push(Feature { name, value });
    Some(())
}
