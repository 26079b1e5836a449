//! Everything that is particular to a tuner, and the only list of tuners.
//!
//! A record keeps its original text. That text, its format and its context are enough to write it back, so an
//! export repeats what came in; only a record that has no text in the wanted format is written from its values.

mod auto_scheduler;
mod autotvm;
mod document;
mod export;
mod format;
mod kernel_tuner;
pub mod layout;
mod line;
mod meta_schedule;
mod native;
mod old_options;
mod one_file;
mod read;
mod report;
mod setups;
mod summary;
#[cfg(test)]
pub mod tests;
mod triton;
mod tunableop;
mod tuner;
mod tvm;
mod vllm_moe;

pub use export::{Exporter, Output, Summary};
pub use format::Format;
pub use line::{Growth, LineReader};
pub use meta_schedule::read::{RECORD_FILE, WORKLOAD_FILE, pair_of};
pub use read::{Entry, Event, Hints, read};
pub use summary::{brief_arguments, brief_config};
pub use tuner::Tuner;

use crate::model::{Device, Invalid, Key, Place, Setup, Workload};

static TUNERS: &[&dyn Tuner] = &[
    &autotvm::Autotvm,
    &auto_scheduler::AutoScheduler,
    &meta_schedule::MetaSchedule,
    &tunableop::Tunableop,
    &vllm_moe::VllmMoe,
];

/// Stands for every tuner that is not in the list.
struct Generic;

impl Tuner for Generic {
    fn name(&self) -> &'static str {
        ""
    }
}

pub type FormatRef = Format;

/// Every tuner that has rules of its own.
pub fn all() -> impl Iterator<Item = &'static dyn Tuner> {
    TUNERS.iter().copied()
}

/// The tuner with this name, in lower case. Any name is a tuner: an unknown one has the defaults.
pub fn named(name: &str) -> &'static dyn Tuner {
    all().find(|tuner| tuner.name() == name).unwrap_or(&Generic)
}

/// Every format, in the order in which users see them listed.
pub fn formats() -> impl Iterator<Item = FormatRef> {
    Format::ALL.into_iter()
}

/// The format that a user names, in any letter case.
pub fn format_named(name: &str) -> Result<FormatRef, Invalid> {
    name.parse()
}

/// The workload with this key, and with whatever name and tensors the key states.
pub fn workload(tuner: &str, key: Key, variant: &str) -> Result<Workload, Invalid> {
    let workload = Workload::new(tuner, key, variant)?;
    named(&workload.tuner).describe(workload)
}

/// Where the records that have this setup and device compete.
pub fn place(setup: &Setup, device: Option<&Device>) -> Place {
    let place = Place::across_toolchains(setup, device);
    if named(&setup.workload.tuner).needs().same_toolchain {
        place.under_toolchain(&setup.toolchain)
    } else {
        place
    }
}
