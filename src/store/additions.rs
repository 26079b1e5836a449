//! Tells a write that only added records from one that may have done more.

use itertools::Itertools;

use super::{IngestOutcome, NewRecord};
use crate::model::{Device, Status};

/// The devices of the records that were added, unless one that was stored already may have changed.
pub(super) fn only_added_to(
    records: &[&NewRecord],
    outcomes: &[IngestOutcome],
) -> Option<Vec<Option<Device>>> {
    let mut devices = Vec::new();
    for (record, outcome) in records.iter().zip(outcomes) {
        let trial = &record.measurement.trial;
        match outcome {
            IngestOutcome::Added(_) => devices.push(record.device()),
            // It may have been renewed.
            IngestOutcome::Duplicate(_) if trial.status() == Status::Untimed => {
                return None;
            }
            IngestOutcome::Relabelled(_) => return None,
            IngestOutcome::Duplicate(_) | IngestOutcome::Conflict(..) => {}
        }
    }
    Some(
        devices
            .into_iter()
            .dedup()
            .map(Option::<&Device>::cloned)
            .collect(),
    )
}
