//! The knobs and splits of an auto_scheduler config, which is a list of scheduling steps.
//!
//! The search varies only three kinds of step. The others follow from its sketch, and are no knobs.
//!
//! | Step | Meaning |
//! |---|---|
//! | `["SP", stage, loop, extent, factors, _]` | A split. An extent of 0 is not known |
//! | `["CA", stage, other stage, loop]` | The loop of another stage in which this one is computed |
//! | `["PR", stage, loop, "name$number"]` | A pragma, such as how far to unroll |

use serde_json::Value;

use crate::{
    learning::{
        knobs::{Knob, KnobReader},
        shape::WorkloadShape,
        splits::{Split, SplitSyntax},
    },
    model::Workload,
    tuners::tvm::knobs::{UnnamedKnob, items, numbered, size},
};

// The positions of the parts of a split step.
const STAGE: usize = 1;
const LOOP: usize = 2;
const EXTENT: usize = 3;
const FACTORS: usize = 4;

const UNKNOWN_EXTENT: u64 = 0;

/// Reads and writes the list of steps.
pub struct Steps;

impl KnobReader for Steps {
    fn knobs(&self, config: &Value) -> Vec<Knob> {
        numbered(items(config).iter().filter_map(knob))
    }
}

impl SplitSyntax for Steps {
    fn read(&self, config: &Value) -> Vec<Split> {
        let steps = items(config).iter().enumerate();
        steps
            .filter_map(|(position, step)| split(position, step))
            .collect()
    }

    fn write(&self, config: &mut Value, splits: &[Split]) {
        for split in splits {
            let step = &mut config[split.position];
            step[EXTENT] = split.extent.unwrap_or(UNKNOWN_EXTENT).into();
            step[FACTORS] = split.factors.clone().into();
        }
    }

    fn extents(&self, workload: &Workload) -> Vec<i64> {
        WorkloadShape::of_key(workload).integers()
    }
}

fn knob(step: &Value) -> Option<UnnamedKnob<'_>> {
    let (kind, value) = match step[0].as_str()? {
        "SP" => ("split", step[FACTORS].clone()),
        "CA" => ("compute_at", step[3].clone()),
        "PR" => {
            let (name, number) = step[3].as_str()?.split_once('$')?;
            let number: i64 = number.parse().ok()?;
            (name, number.into())
        }
        _ => return None,
    };
    Some(UnnamedKnob { kind, value })
}

fn split(position: usize, step: &Value) -> Option<Split> {
    if step[0] != "SP" {
        return None;
    }
    let factors = step[FACTORS].as_array()?;
    Some(Split {
        name: format!("{}.{}", step[STAGE], step[LOOP]),
        position,
        factors: factors.iter().map(size).collect::<Option<_>>()?,
        extent: size(&step[EXTENT]),
    })
}
