//! For writers whose file holds one workload on one device, or one entry for each config.

use std::ops::Range;

use indexmap::IndexMap;

use super::writer::{Output, Summary};
use crate::{
    model::{Device, Digest, RankKey, Record, Workload, limits::HELD_BYTES},
    text::{FormatError, spill::Spill},
};

/// The most memory that one file may take while it is written.
const HELD_MEMORY_BYTES: usize = 160 << 20;
/// About what is in memory for an entry whose text is not.
const ENTRY_BYTES: usize = 80;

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

/// The memory in which a writer holds a file until its end.
#[derive(Default)]
pub struct HeldMemory {
    pub bytes: usize,
}

impl HeldMemory {
    pub fn resize(&mut self, bytes: usize) -> Result<(), FormatError> {
        self.bytes = bytes;
        check_size(bytes, HELD_MEMORY_BYTES)
    }
}

pub fn check_size(bytes: usize, limit: usize) -> Result<(), FormatError> {
    if bytes > limit {
        return Err(FormatError(format!(
            "the file would be over the limit of {limit} bytes; choose fewer records"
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

/// Tells of the failed records, in a format whose tuner would run whatever is in the file.
pub fn note_failures(count: u64, summary: &mut Summary) {
    if count > 0 {
        summary.left_out += count;
        summary.warn(format!(
            "the format cannot mark a failure, so {count} failed records are left out"
        ));
    }
}

/// Keeps the entry of the best record under each name, in the order in which the names came.
///
/// The entries are in a temporary file.
#[derive(Default)]
pub struct BestEntries {
    /// By a hash of the name, which may be long.
    by_name: IndexMap<[u8; 16], RankedText>,
    texts: Spill,
    /// Of the texts that are kept.
    bytes: usize,
    pub memory: HeldMemory,
    left_out: u64,
}

struct RankedText {
    rank: RankKey,
    /// Where it is in the file.
    place: Range<u64>,
}

impl BestEntries {
    /// Keeps `text`, the entry of `record`, unless a better record has the same name.
    pub fn add(&mut self, name: String, record: &Record, text: String) -> Result<(), FormatError> {
        let name = Digest::new("entry").field(name).finish();
        let rank = RankKey::of(record);
        if let Some(kept) = self.by_name.get(&name) {
            self.left_out += 1;
            if rank >= kept.rank {
                return Ok(());
            }
            self.bytes -= (kept.place.end - kept.place.start) as usize;
        }
        self.bytes += text.len();
        check_size(self.bytes, HELD_BYTES)?;

        let start = self.texts.len();
        self.texts.push(text.as_bytes())?;
        let place = start..self.texts.len();
        self.by_name.insert(name, RankedText { rank, place });
        self.memory.resize(ENTRY_BYTES * self.by_name.len())
    }

    /// Writes the entries, and warns of those left out. The file has one entry for each `what`.
    pub fn write(
        self,
        separator: &str,
        what: &str,
        out: &mut Output,
        summary: &mut Summary,
    ) -> Result<(), FormatError> {
        note_outranked(self.left_out, what, summary);
        for (position, entry) in self.by_name.into_values().enumerate() {
            if position > 0 {
                out.text(separator);
            }
            out.data.extend(self.texts.read(entry.place)?);
            out.spill()?;
        }
        Ok(())
    }
}
