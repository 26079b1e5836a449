//! AutoTVM, TVM's tuner for hand-written templates.

pub mod log;
pub mod pickle_log;
pub mod tensors;

use std::borrow::Cow;

use serde_json::Value;

use super::{
    tuner::{Needs, Tuner},
    tvm,
};
use crate::model::{Invalid, Setup, Workload};

pub struct Autotvm;

impl Tuner for Autotvm {
    fn name(&self) -> &'static str {
        "autotvm"
    }

    fn needs(&self) -> Needs {
        Needs {
            device_label: false,
            ..Needs::default()
        }
    }

    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        log::described(workload)
    }

    fn error_name(&self, number: i32) -> Option<&'static str> {
        tvm::error_name(number)
    }

    fn brief_argument(&self, argument: &Value) -> Option<String> {
        tvm::brief_tensor(argument)
    }

    fn brief_config(&self, config: &Value) -> Option<String> {
        let mut knobs = Vec::new();
        // Each knob is `[name, kind, value]`.
        for knob in config.get("entity")?.as_array()? {
            knobs.push(format!("{}={}", knob[0].as_str()?, knob.get(2)?));
        }
        Some(knobs.join(" "))
    }

    fn loads(&self, setup: &Setup) -> bool {
        setup.format_version != "0.1"
    }

    fn loaded_model<'a>(&self, model: &'a str) -> Cow<'a, str> {
        // AutoTVM's reader renames `-target` wherever it stands, even inside a model's name.
        Cow::Owned(model.replace("-target", "-mtriple"))
    }
}
