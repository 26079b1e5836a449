//! The knobs and splits of a MetaSchedule config, which is a trace: `[instructions, decisions]`.
//!
//! An instruction is `[kind, inputs, attributes, outputs]`. Some instructions sample a value, and
//! each decision is `[position of its instruction, the value sampled]`. The decisions are the
//! knobs. One whose value is a list of sizes, `[outer, factors...]`, is a split.

use serde_json::Value;

use super::shape;
use crate::{
    learning::{
        knobs::{Knob, KnobReader, is_blank},
        splits::{Split, SplitSyntax},
    },
    model::Workload,
    tuners::tvm::knobs::{UnnamedKnob, items, numbered, sizes_of_split, split_of_sizes},
};

// Positions in a trace, in an instruction and in a decision.
const INSTRUCTIONS: usize = 0;
const DECISIONS: usize = 1;
const ATTRIBUTES: usize = 2;
const SAMPLED: usize = 1;

/// Any outer size will do if the extent is not known, since TVM works it out again on replay.
const ANY_OUTER_SIZE: i64 = 1;

/// Reads and writes a trace's decisions.
pub struct Decisions;

impl KnobReader for Decisions {
    fn knobs(&self, trace: &Value) -> Vec<Knob> {
        let decisions = items(&trace[DECISIONS]).iter();
        numbered(decisions.filter_map(|decision| knob(&trace[INSTRUCTIONS], decision)))
    }

    /// A trace with instructions but no decisions is still a schedule.
    fn is_empty(&self, trace: &Value) -> bool {
        is_blank(trace.get(INSTRUCTIONS).unwrap_or(trace))
    }
}

impl SplitSyntax for Decisions {
    fn read(&self, trace: &Value) -> Vec<Split> {
        let mut splits = Vec::new();
        for (position, decision) in items(&trace[DECISIONS]).iter().enumerate() {
            // A split has no name, so it goes by its number among the trace's splits.
            let name = splits.len().to_string();
            splits.extend(split_of_sizes(name, position, &decision[SAMPLED]));
        }
        splits
    }

    fn write(&self, trace: &mut Value, splits: &[Split]) {
        for split in splits {
            trace[DECISIONS][split.position][SAMPLED] = sizes_of_split(split, ANY_OUTER_SIZE);
        }
    }

    fn extents(&self, workload: &Workload) -> Vec<i64> {
        shape::of_tensors(workload).integers()
    }
}

fn knob<'a>(instructions: &'a Value, decision: &'a Value) -> Option<UnnamedKnob<'a>> {
    let instruction = instructions.get(decision[0].as_u64()? as usize)?;
    let kind = instruction[0].as_str()?;
    let sampled = &decision[SAMPLED];
    let value = match kind {
        "SampleCategorical" => chosen_candidate(instruction, sampled).unwrap_or(sampled),
        _ => sampled,
    };
    Some(UnnamedKnob {
        kind,
        value: value.clone(),
    })
}

/// A categorical decision is a position in a list of candidates, which differs between targets.
fn chosen_candidate<'a>(instruction: &'a Value, sampled: &Value) -> Option<&'a Value> {
    let candidates = &instruction[ATTRIBUTES][0];
    candidates.get(sampled.as_u64()? as usize)
}
