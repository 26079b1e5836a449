//! Tuners' own files, read and written. Everything here is synchronous and streams.
//!
//! A record keeps its original text. That text, its format and its context are enough to write it back, so an
//! export repeats what came in; only a record that has no text in the wanted format is written from its values.

mod autotvm;
mod autotvm_tensors;
mod export;
mod format;
mod input;
mod lenient;
mod line;
mod old_options;
mod python;
mod read;
mod setups;

pub use export::{Exporter, Output, Summary};
pub use format::Format;
pub use line::LineReader;
pub use read::{Entry, Event, Hints, read};

use crate::model::{Invalid, Key, Workload, tuner};

/// The workload of a record that came as fields, with whatever name and tensors its key states.
pub fn workload(tuner: &str, key: Key, variant: &str) -> Result<Workload, Invalid> {
    let workload = Workload::new(tuner, key, variant)?;
    match workload.tuner.as_str() {
        tuner::AUTOTVM => autotvm::described(workload),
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
