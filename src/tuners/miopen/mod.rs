//! MIOpen, AMD's library of convolutions, and its two user databases.
//!
//! One has the time of each solver for a problem, and the other each solver's tuned parameters.
//! A line is `key=solver:values;solver:values`, and each solver's item is a record.

mod convolution;
mod database;
mod file_name;
mod item;
mod knobs;
mod read;
mod workload;
mod write;

use super::{
    format::FormatRef,
    tuner::{Needs, Tuner},
};
use crate::{
    learning::{dataset::Labelling, knobs::KnobReader, shape::WorkloadShape},
    model::{Invalid, Workload},
};

pub struct Miopen;

impl Tuner for Miopen {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&database::UserDatabase]
    }

    /// Parameters hold indexes into one build's kernels, and each build reads only its own files.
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
        &knobs::SolverKnobs
    }

    fn shape(&self, workload: &Workload) -> WorkloadShape {
        match workload::convolution_of(workload) {
            Some(convolution) => WorkloadShape::of_json(&convolution.sizes()),
            None => WorkloadShape::of_key(workload),
        }
    }

    fn labelling(&self, workload: &Workload) -> Labelling {
        Labelling {
            flop: workload::convolution_of(workload).map(|convolution| convolution.flop()),
            ..Labelling::default()
        }
    }
}
