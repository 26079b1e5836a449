//! AutoTVM, TVM's tuner for hand-written templates.

mod config;
mod formats;
mod geometry;
mod json_line;
mod knobs;
mod pickle_classes;
mod pickle_read;
mod pickle_write;
mod task;
pub mod tensors;
mod usual_line;
mod workload;
mod writer;

use std::borrow::Cow;

use serde_json::Value;

use super::{
    format::FormatRef,
    tuner::{Needs, Tuner},
    tvm,
};
use crate::{
    learning::{
        dataset::{LabelKind, Labelling},
        knobs::KnobReader,
        splits::SplitSyntax,
    },
    model::{Invalid, Setup, Workload},
};

pub struct Autotvm;

impl Tuner for Autotvm {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&formats::JsonLog, &formats::PickleLog]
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

    fn error_name(&self, number: i32) -> Option<&'static str> {
        tvm::error_name(number)
    }

    fn brief_config(&self, config: &Value) -> Option<String> {
        knobs::brief(config)
    }

    fn loads(&self, setup: &Setup) -> bool {
        setup.format_version != task::OLD_VERSION
    }

    fn loaded_model<'a>(&self, model: &'a str) -> Cow<'a, str> {
        // AutoTVM's reader renames `-target` wherever it stands, even inside a model's name.
        Cow::Owned(model.replace("-target", "-mtriple"))
    }

    fn knobs(&self) -> &'static dyn KnobReader {
        &knobs::Entities
    }

    fn splits(&self) -> Option<&'static dyn SplitSyntax> {
        Some(&knobs::Entities)
    }

    fn labelling(&self, workload: &Workload) -> Labelling {
        Labelling {
            usual: LabelKind::Throughput,
            flop: geometry::flop(workload),
        }
    }
}
