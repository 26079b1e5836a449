//! The tuned tables of vLLM and SGLang. The tuner is named after the first kind that was read.

mod choice;
mod configs;
mod engine;
mod entry;
mod file_name;
mod knobs;
mod placement;
mod read;
mod shape;
mod table;
mod version;
mod warnings;
mod workload;
mod write;

use super::{format::FormatRef, tuner::Tuner};
use crate::{
    learning::{dataset::Labelling, knobs::KnobReader, shape::WorkloadShape},
    model::{Invalid, Workload},
};

pub struct VllmMoe;

impl Tuner for VllmMoe {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&configs::ConfigsFile]
    }

    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        workload::describe(workload)
    }

    fn knobs(&self) -> &'static dyn KnobReader {
        &knobs::EntryKnobs
    }

    fn shape(&self, workload: &Workload) -> WorkloadShape {
        shape::of_key(workload)
    }

    fn labelling(&self, workload: &Workload) -> Labelling {
        Labelling {
            flop: workload::flop(workload),
            ..Labelling::default()
        }
    }
}
