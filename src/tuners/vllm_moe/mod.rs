//! vLLM's tuning script for its fused mixture-of-experts kernel.

mod choice;
mod configs;
mod file_name;
mod read;
mod shape;
mod version;
mod workload;
mod write;

use super::{format::FormatRef, tuner::Tuner};
use crate::{
    learning::shape::WorkloadShape,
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
        Ok(workload::describe(workload))
    }

    fn shape(&self, workload: &Workload) -> WorkloadShape {
        shape::of_key(workload)
    }
}
