//! auto_scheduler (Ansor), TVM's tuner that needs no templates.

mod knobs;
mod log;
mod read;
mod workload;
mod write;

use super::{
    format::FormatRef,
    tuner::{Needs, Tuner},
    tvm,
};
use crate::{
    learning::{knobs::KnobReader, splits::SplitSyntax},
    model::{Invalid, Key, Workload},
};

pub struct AutoScheduler;

impl Tuner for AutoScheduler {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&log::StepsLog]
    }

    fn needs(&self) -> Needs {
        Needs {
            device_label: false,
            ..Needs::default()
        }
    }

    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        workload::describe(workload)
    }

    fn key_under_hash(&self, workload: &Workload, hash: &str) -> Option<Key> {
        workload::key_under_hash(workload, hash)
    }

    fn error_name(&self, number: i32) -> Option<&'static str> {
        tvm::error_name(number)
    }

    fn knobs(&self) -> &'static dyn KnobReader {
        &knobs::Steps
    }

    fn splits(&self) -> Option<&'static dyn SplitSyntax> {
        Some(&knobs::Steps)
    }
}
