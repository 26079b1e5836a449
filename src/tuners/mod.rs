//! Everything that is particular to a tuner, and the only list of tuners.
//!
//! A record keeps its original text. That text, its format and its context are enough to write it
//! back, so an export repeats what came in. Only a record that has no text in the wanted format is
//! written from its values.
//!
//! To add a tuner, implement [`Tuner`], and [`Format`] for each kind of file that it writes, in a
//! file or folder of its own. Then add it to `TUNERS`.

// The traits, and what tuners build on. These use no tuner and not the list.
mod contexts;
mod format;
mod header;
mod held;
mod leftovers;
mod one_file;
mod reader;
mod setups;
mod summary;
mod tuner;
mod tvm;
mod untuned;
mod versions;
mod writer;

// The tuners, and tunedb's own format. These use only the modules above.
mod aiter;
mod auto_scheduler;
mod autotvm;
mod flashinfer;
mod helion;
mod kernel_tuner;
mod meta_schedule;
mod miopen;
mod native;
mod triton;
mod tunableop;
mod vllm_moe;

// Importing and exporting. These reach the tuners only through the list.
mod detect;
mod document;
mod export;
pub mod folder;
mod header_file;
pub mod layout;
mod line;
pub mod pairs;
mod read;
mod report;
pub mod samples;
pub mod unread;

#[cfg(test)]
mod tests;

pub use detect::{growth, has_independent_lines};
pub use export::Exporter;
pub use format::{Format, FormatRef, Growth, Hints};
pub use line::LineReader;
pub use read::read;
pub use reader::Entry;
pub use report::Event;
pub use summary::{arguments_of, brief_arguments, brief_config};
pub use tuner::Tuner;
pub use untuned::{UntunedList, UntunedWriter};
pub use versions::{VersionFiller, Versions};
pub use writer::{Output, SideFile, Summary, Usage, WriteOptions};

use itertools::Itertools;

use crate::model::{Device, Invalid, Key, Place, Setup, Workload, excerpt};

static TUNERS: &[&dyn Tuner] = &[
    &autotvm::Autotvm,
    &auto_scheduler::AutoScheduler,
    &meta_schedule::MetaSchedule,
    &kernel_tuner::KernelTuner,
    &tunableop::Tunableop,
    &triton::Triton,
    &vllm_moe::VllmMoe,
    &helion::Helion,
    &aiter::Aiter,
    &flashinfer::Flashinfer,
    &miopen::Miopen,
    #[cfg(test)]
    &tests::toy::Toy,
];

/// The one format that belongs to no tuner. It holds any tuner's records, so it is given the means
/// to ask about them.
static NATIVE: native::Native = native::Native {
    workload,
    format_named,
};

/// Stands for every tuner that is not in the list.
struct Generic;

impl Tuner for Generic {
    fn name(&self) -> &'static str {
        ""
    }
}

/// Every tuner that has formats or rules of its own.
pub fn all() -> impl Iterator<Item = &'static dyn Tuner> {
    TUNERS.iter().copied()
}

/// The tuner with this name, in lower case. Any name is a tuner: an unknown one has the defaults.
pub fn named(name: &str) -> &'static dyn Tuner {
    all().find(|tuner| tuner.name() == name).unwrap_or(&Generic)
}

/// Every format, in the order in which users see them listed.
pub fn formats() -> impl Iterator<Item = FormatRef> {
    let of_tuners = all().flat_map(|tuner| tuner.formats()).copied();
    of_tuners.chain([&NATIVE as FormatRef])
}

/// The names of all formats, for a message.
fn format_names() -> String {
    formats().map(Format::name).join(", ")
}

/// The format that a user names, in any letter case.
pub fn format_named(name: &str) -> Result<FormatRef, Invalid> {
    let wanted = name.trim().replace('-', "_");
    let is_wanted = |name: &str| name.eq_ignore_ascii_case(&wanted);
    let found = formats().find(|format| {
        is_wanted(format.name()) || format.other_names().iter().copied().any(is_wanted)
    });
    found.ok_or_else(|| {
        let cause = format!("{} is not one of {}", excerpt(name), format_names());
        Invalid::new("format", cause)
    })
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

/// Whether a label that is given for a whole file or batch applies to the records of this setup.
pub fn takes_label(setup: &Setup) -> bool {
    setup.file_device.is_none() || !named(&setup.workload.tuner).keeps_own_device()
}

/// The formats whose tuners take a list of shapes to tune.
pub fn untuned_formats() -> impl Iterator<Item = (FormatRef, UntunedWriter)> {
    formats().filter_map(|format| Some((format, named(format.tuner()?).untuned_writer()?)))
}
