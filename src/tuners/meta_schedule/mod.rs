//! MetaSchedule, TVM's tuner whose configs are traces of scheduling instructions.

mod graph;
pub mod read;
pub mod write;

use super::tuner::{Needs, Tuner};
use crate::{
    model::{Context, Workload},
    text::FormatError,
};

pub struct MetaSchedule;

impl Tuner for MetaSchedule {
    fn name(&self) -> &'static str {
        "meta_schedule"
    }

    fn needs(&self) -> Needs {
        Needs {
            device_label: false,
            module: true,
            ..Needs::default()
        }
    }

    fn describe_module(&self, module: &Context, variant: &str) -> Result<Workload, FormatError> {
        read::module_workload(module, variant)
    }

    /// A variant is `VERSION/MODE`, and a module loads only in the TVM version that saved it.
    fn required_toolchain<'a>(&self, workload: &'a Workload) -> Option<&'a str> {
        let (version, _mode) = workload.variant.split_once('/')?;
        Some(version)
    }
}
