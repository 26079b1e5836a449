//! For writers whose file holds one workload on one device, or one entry for each config.

use indexmap::{IndexMap, map::Entry};
use itertools::Itertools;

use super::writer::Summary;
use crate::{
    model::{Device, RankKey, Record, Workload, limits::HELD_BYTES},
    text::FormatError,
};

/// Refuses a second value of something that a file has once. `flag` is the option that picks one.
pub fn check_same(what: &str, flag: &str, first: &str, other: &str) -> Result<(), FormatError> {
    if first == other {
        return Ok(());
    }
    Err(two_values(what, flag, first, other))
}

/// The error of [`check_same`].
pub fn two_values(what: &str, flag: &str, first: &str, other: &str) -> FormatError {
    let first = if first.is_empty() { "none" } else { first };
    let other = if other.is_empty() { "none" } else { other };
    FormatError(format!(
        "one file holds one {what}, but these records have {first} and {other}; \
         choose one with {flag}"
    ))
}

pub fn check_same_device(first: &Record, other: &Record) -> Result<(), FormatError> {
    if first.device == other.device {
        return Ok(());
    }
    let first_name = device_name(first.device.as_ref());
    let other_name = device_name(other.device.as_ref());
    check_same("device", "--device", first_name, other_name)
}

pub fn check_same_workload_and_device(first: &Record, other: &Record) -> Result<(), FormatError> {
    if first.setup.workload.id == other.setup.workload.id {
        return check_same_device(first, other);
    }
    let shown = |workload: &Workload| format!("{} ({})", workload.id, workload.name);
    let first = shown(&first.setup.workload);
    let other = shown(&other.setup.workload);
    Err(two_values("workload", "--workload", &first, &other))
}

/// A device's name, which is empty if there is no device.
pub fn device_name(device: Option<&Device>) -> &str {
    device.map_or("", Device::name)
}

/// The first record of a file that cannot be empty.
pub fn required<T>(first: Option<T>) -> Result<T, FormatError> {
    first.ok_or_else(|| "no record was chosen, and a file of this format cannot be empty".into())
}

/// Refuses to hold more of a file than the limit.
pub fn check_held(bytes: usize) -> Result<(), FormatError> {
    if bytes > HELD_BYTES {
        return Err(FormatError(format!(
            "the file would be over the limit of {HELD_BYTES} bytes; choose fewer records"
        )));
    }
    Ok(())
}

/// Tells of the records that lost to a better one. The file has one entry for each `what`.
pub fn note_outranked(count: u64, what: &str, summary: &mut Summary) {
    if count > 0 {
        summary.left_out += count;
        summary.warn(format!(
            "the file has one entry for each {what}, the best, \
             so {count} of the records are left out"
        ));
    }
}

/// Keeps the entry of the best record under each name, in the order in which the names came.
#[derive(Default)]
pub struct BestEntries {
    by_name: IndexMap<String, RankedText>,
    bytes: usize,
    left_out: u64,
}

struct RankedText {
    rank: RankKey,
    text: String,
}

impl BestEntries {
    /// Keeps `text`, the entry of `record`, unless a better record has the same name.
    pub fn add(&mut self, name: String, record: &Record, text: String) -> Result<(), FormatError> {
        let rank = RankKey::of(record);
        match self.by_name.entry(name) {
            Entry::Vacant(vacant) => {
                self.bytes += text.len();
                vacant.insert(RankedText { rank, text });
            }
            Entry::Occupied(mut kept) => {
                self.left_out += 1;
                if rank < kept.get().rank {
                    self.bytes += text.len();
                    let loser = kept.insert(RankedText { rank, text });
                    self.bytes -= loser.text.len();
                }
            }
        }
        check_held(self.bytes)
    }

    /// Joins the entries, and warns of those left out. The file has one entry for each `what`.
    pub fn join(self, separator: &str, what: &str, summary: &mut Summary) -> String {
        note_outranked(self.left_out, what, summary);
        let entries = self.by_name.into_values();
        entries.map(|entry| entry.text).join(separator)
    }
}
