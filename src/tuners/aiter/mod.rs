//! AMD's aiter, which keeps a CSV table of winners for each family of GEMM or MoE kernels.

mod cells;
mod columns;
mod csv_file;
mod device;
mod family;
mod outcome;
mod read;
mod table;
mod untuned;
mod workload;
mod write;
mod written_row;

use itertools::Itertools;
use serde_json::Value;

use super::{
    format::FormatRef,
    tuner::{Needs, Tuner},
    untuned::UntunedWriter,
};
use crate::{
    model::{Invalid, Workload},
    text::display::without_punctuation,
};

pub struct Aiter;

impl Tuner for Aiter {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&csv_file::CsvFile]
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

    fn error_name(&self, number: i32) -> Option<&'static str> {
        outcome::error_name(number)
    }

    /// The kernels' names come last, since they are long and a table may cut them.
    fn brief_config(&self, config: &Value) -> Option<String> {
        let members = config.as_object()?.iter();
        let in_order = members.sorted_by_key(|(name, _)| columns::is_kernel_name(name));
        let mut knobs =
            in_order.map(|(name, value)| format!("{name}={}", without_punctuation(value)));
        Some(knobs.join(" "))
    }

    fn keeps_own_device(&self) -> bool {
        true
    }

    fn untuned_writer(&self) -> Option<UntunedWriter> {
        Some(untuned::write)
    }
}
