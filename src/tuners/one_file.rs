//! For the formats whose file holds one workload on one device, or one entry for each config.

use std::collections::HashMap;

use super::Summary;
use crate::{
    model::{Device, Record, Status, limits::HELD_BYTES},
    text::FormatError,
};

/// Refuses a second value of something that a file has once. `flag` is the option that chooses one.
pub fn same(what: &str, flag: &str, first: &str, other: &str) -> Result<(), FormatError> {
    if first == other {
        return Ok(());
    }
    let [first, other] = [first, other].map(|value| if value.is_empty() { "none" } else { value });
    Err(format!("one file holds one {what}, but these records have {first} and {other}; choose one with {flag}").into())
}

pub fn same_device(first: &Record, other: &Record) -> Result<(), FormatError> {
    if first.device != other.device {
        same(
            "device",
            "--device",
            device_name(first.device.as_ref()),
            device_name(other.device.as_ref()),
        )?;
    }
    Ok(())
}

pub fn same_workload_and_device(first: &Record, other: &Record) -> Result<(), FormatError> {
    let [one, another] = [first, other].map(|record| &record.setup.workload);
    if one.id != another.id {
        same(
            "workload",
            "--workload",
            &format!("{} ({})", one.id, one.name),
            &format!("{} ({})", another.id, another.name),
        )?;
    }
    same_device(first, other)
}

pub fn device_name(device: Option<&Device>) -> &str {
    device.map_or("", Device::name)
}

/// The first record of a file that cannot be empty.
pub fn required(first: Option<Record>) -> Result<Record, FormatError> {
    first.ok_or_else(|| "no record was chosen, and a file of this format cannot be empty".into())
}

/// The entry of the best record under each name, in the order in which the names came.
#[derive(Default)]
pub struct Winners {
    places: HashMap<String, usize>,
    entries: Vec<((Status, Option<f64>), String)>,
    bytes: usize,
    left_out: u64,
}

impl Winners {
    pub fn offer(
        &mut self,
        name: String,
        record: &Record,
        entry: String,
    ) -> Result<(), FormatError> {
        let rank = (record.trial.status(), record.trial.mean_cost());
        self.bytes += entry.len();
        if let Some(&place) = self.places.get(&name) {
            self.left_out += 1;
            let kept = &mut self.entries[place];
            let loser = if rank < kept.0 {
                std::mem::replace(kept, (rank, entry)).1
            } else {
                entry
            };
            self.bytes -= loser.len();
        } else {
            self.places.insert(name, self.entries.len());
            self.entries.push((rank, entry));
        }
        if self.bytes > HELD_BYTES {
            return Err(format!(
                "the file would be over the limit of {HELD_BYTES} bytes; choose fewer records"
            )
            .into());
        }
        Ok(())
    }

    /// `what` is the thing that the file has one entry for.
    pub fn joined(self, separator: &str, what: &str, summary: &mut Summary) -> String {
        if self.left_out > 0 {
            let count = self.left_out;
            summary.left_out += count;
            summary.warnings.push(format!(
                "the file has one entry for each {what}, the best, so {count} of the records are left out"
            ));
        }
        self.entries
            .into_iter()
            .map(|entry| entry.1)
            .collect::<Vec<_>>()
            .join(separator)
    }
}
