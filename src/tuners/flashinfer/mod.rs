//! FlashInfer's autotuner, and its cache in both layouts.
//!
//! Layout v1 is one file. Layout v2 is a folder with a manifest, and a file for each entry. An
//! entry is the winner of one search: a runner, and a tactic that is an index into its kernels.

mod cache;
mod context;
mod entry;
mod environment;
mod json;
mod location;
mod placement;
mod workload;
mod write;

use serde_json::Value;

use super::{
    format::FormatRef,
    tuner::{Needs, Tuner},
};
use crate::{
    learning::{
        knobs::{Knob, KnobReader, MemberKnobs, part_name},
        shape::WorkloadShape,
    },
    model::{Invalid, Workload},
};

pub struct Flashinfer;

impl Tuner for Flashinfer {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&cache::AutotuneCache]
    }

    fn needs(&self) -> Needs {
        Needs {
            same_toolchain: true,
            ..Needs::default()
        }
    }

    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        workload::describe(workload)
    }

    fn knobs(&self) -> &'static dyn KnobReader {
        &TacticKnobs
    }

    fn shape(&self, workload: &Workload) -> WorkloadShape {
        workload::shape(workload)
    }

    /// A near tie goes to the earlier tactic on purpose, so a lower time is not a better entry.
    fn replaces_winners(&self, workload: &Workload) -> bool {
        workload::key_text(workload).is_some()
    }
}

/// Each part of a tactic such as `[16, 460]` is a choice of its own.
struct TacticKnobs;

impl KnobReader for TacticKnobs {
    fn knobs(&self, config: &Value) -> Vec<Knob> {
        let split = |knob: Knob| match knob.value {
            Value::Array(parts) => (0..)
                .zip(parts)
                .map(|(position, part)| Knob::new(&part_name(&knob.name, position), part))
                .collect(),
            _ => vec![knob],
        };
        MemberKnobs
            .knobs(config)
            .into_iter()
            .flat_map(split)
            .collect()
    }
}
