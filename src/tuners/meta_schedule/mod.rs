//! MetaSchedule, TVM's tuner whose configs are traces of scheduling instructions.

mod database;
mod graph;
mod json;
mod knobs;
mod module;
mod read;
mod shape;
mod write;

use super::{
    format::FormatRef,
    tuner::{Needs, Tuner},
};
use crate::{
    learning::{knobs::KnobReader, shape::WorkloadShape, splits::SplitSyntax},
    model::{Context, Workload},
    text::FormatError,
};

pub struct MetaSchedule;

impl Tuner for MetaSchedule {
    fn name(&self) -> &'static str {
        json::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&database::Database]
    }

    fn needs(&self) -> Needs {
        Needs {
            device_label: false,
            module: true,
            ..Needs::default()
        }
    }

    fn describe_module(&self, module: &Context, variant: &str) -> Result<Workload, FormatError> {
        module::workload(module, variant)
    }

    /// A variant is `VERSION/MODE`, and a module loads only in the TVM version that saved it.
    fn required_toolchain<'a>(&self, workload: &'a Workload) -> Option<&'a str> {
        let (version, _mode) = workload.variant.split_once('/')?;
        Some(version)
    }

    /// `JSONDatabase` gives a workload's fastest record, whatever its target.
    fn looks_up_by_target(&self) -> bool {
        false
    }

    fn knobs(&self) -> &'static dyn KnobReader {
        &knobs::Decisions
    }

    fn splits(&self) -> Option<&'static dyn SplitSyntax> {
        Some(&knobs::Decisions)
    }

    fn shape(&self, workload: &Workload) -> WorkloadShape {
        shape::of_tensors(workload)
    }

    /// The name is that of one block, so it does not show what is fused with it.
    fn title(&self, workload: &Workload) -> Option<String> {
        Some(graph::with_fused_blocks(&workload.name, &workload.family))
    }
}
