//! Tuners' own files, read and written. Everything here is synchronous and streams.
//!
//! A record keeps its original text. That text, its format and its context are enough to write it back, so an
//! export repeats what came in; only a record that has no text in the wanted format is written from its values.

mod auto_scheduler;
mod autotvm;
mod autotvm_pickle;
mod autotvm_tensors;
mod document;
mod export;
mod format;
mod input;
mod kernel_tuner;
mod lenient;
mod line;
mod meta_schedule;
mod millis;
mod old_options;
mod one_file;
mod pickle;
mod python;
mod read;
mod report;
mod scanner;
mod setups;
mod spreadsheet;
mod t4;
#[cfg(test)]
pub mod tests;
mod triton;
mod tunableop;
mod tunedb;
mod vllm_moe;

pub use export::{Exporter, Output, Summary};
pub use format::Format;
pub use line::{Growth, LineReader};
pub use meta_schedule::{RECORD_FILE, WORKLOAD_FILE, pair_of};
pub use read::{Entry, Event, Hints, read};

use crate::model::{Invalid, Key, Workload, tuner};

/// The workload of a record that came as fields, with whatever name and tensors its key states.
pub fn workload(tuner: &str, key: Key, variant: &str) -> Result<Workload, Invalid> {
    let workload = Workload::new(tuner, key, variant)?;
    match workload.tuner.as_str() {
        tuner::AUTOTVM => autotvm::described(workload),
        tuner::AUTO_SCHEDULER => auto_scheduler::described(workload),
        tuner::TUNABLEOP => tunableop::described(workload),
        name if name == Format::VllmMoe.name() => Ok(vllm_moe::described(workload)),
        _ => Ok(workload),
    }
}

/// Why a record cannot be read or written, in words for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Fault(String);

impl<T: std::fmt::Display> From<T> for Fault {
    fn from(cause: T) -> Self {
        Self(cause.to_string())
    }
}
