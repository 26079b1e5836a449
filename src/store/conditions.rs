//! The parts of a filter as SQL conditions. Each is `TRUE` if nothing is asked.
//!
//! Every function names all the fields of its part, so that a new field cannot be ignored.

use std::ops::RangeInclusive;

use super::{
    device_names::device_condition,
    sql::{Sql, SqlText, sql},
    targets::AcceptedTargets,
};
use crate::model::{
    DeviceFilter, Filter, FilterParts, RecordConditions, Rules, SeriesConditions,
    WorkloadConditions,
};

/// The conditions on the workload `w`.
pub(super) fn workload_conditions(wanted: WorkloadConditions) -> Sql {
    let WorkloadConditions {
        ids,
        record_ids,
        tuner,
        name,
    } = wanted;
    let mut conditions = Vec::new();
    if let Some(ids) = ids {
        let ids = Sql::list(ids.iter().copied());
        conditions.push(sql!("w.id IN {ids}", ids));
    }
    if !record_ids.is_empty() {
        let ids = Sql::list(record_ids.iter().map(|id| id.workload));
        conditions.push(sql!("w.id IN {ids}", ids));
    }
    if !tuner.is_empty() {
        conditions.push(sql!("w.tuner = {tuner}", tuner));
    }
    if !name.is_empty() {
        let pattern = pattern_containing(&name.to_lowercase());
        conditions.push(sql!("w.name_folded LIKE {pattern} ESCAPE '!'", pattern));
    }
    Sql::all(conditions)
}

/// The conditions on the series `s` and its setup `u`.
///
/// SQL cannot compare targets, so the caller gives the stored spellings that the filter accepts.
pub(super) fn series_conditions(
    wanted: SeriesConditions,
    accepted_targets: &AcceptedTargets,
    rules: &Rules,
) -> Sql {
    let SeriesConditions {
        target,
        device,
        toolchain,
        code,
    } = wanted;
    let mut conditions = vec![device_condition(device, rules)];
    if target.is_some() {
        conditions.push(accepted_targets.condition());
    }
    if !toolchain.is_empty() {
        conditions.push(sql!("u.toolchain = {toolchain}", toolchain));
    }
    if !code.is_empty() {
        conditions.push(sql!("u.code = {code}", code));
    }
    Sql::all(conditions)
}

/// The conditions on the values of the record `r`.
pub(super) fn record_conditions(wanted: RecordConditions) -> Sql {
    let RecordConditions {
        ids,
        status,
        since,
        until,
    } = wanted;
    let mut conditions = Vec::new();
    if !ids.is_empty() {
        let hashes = Sql::list(ids.iter().map(|id| id.hash.cast_signed()));
        conditions.push(sql!("r.hash IN {hashes}", hashes));
    }
    if let Some(status) = status {
        // Adding zero to a column keeps both engines from using its index.
        conditions.push(sql!("r.status + 0 = {status}", status));
    }
    if let Some(since) = since {
        conditions.push(sql!("r.time >= {since}", since));
    }
    if let Some(until) = until {
        conditions.push(sql!("r.time < {until}", until));
    }
    Sql::all(conditions)
}

/// The parts of a filter that a statement can test without reading setups or records.
pub(super) struct WorkloadAndDevice<'a> {
    /// On the workload `w`.
    pub workload: Sql,
    /// The caller makes it a condition, since that depends on the revisions that are read.
    pub device: &'a DeviceFilter,
}

impl<'a> WorkloadAndDevice<'a> {
    /// Leaves out the rest of the filter, which the caller must either test or not offer.
    pub fn of(filter: &'a Filter) -> Self {
        let FilterParts {
            workload,
            series,
            source: _,
            record: _,
            retracted: _,
        } = filter.parts();
        let SeriesConditions {
            target: _,
            device,
            toolchain: _,
            code: _,
        } = series;
        Self {
            workload: workload_conditions(workload),
            device,
        }
    }
}

/// Holds if `column` is a workload id in the range, which must not cross 2^63.
pub(super) fn id_in_range(column: SqlText, ids: &RangeInclusive<u64>) -> Sql {
    sql!(
        "{column} BETWEEN {first} AND {last}",
        column,
        first = ids.start().cast_signed(),
        last = ids.end().cast_signed(),
    )
}

/// Holds if the SQL expression `text` contains `word`, in any letter case.
pub(super) fn contains(text: impl Into<Sql>, word: &str) -> Sql {
    sql!(
        "lower({text}) LIKE lower({pattern}) ESCAPE '!'",
        text = text.into(),
        pattern = pattern_containing(word),
    )
}

/// A pattern for `LIKE ... ESCAPE '!'` in which `word` has no wildcards.
fn pattern_containing(word: &str) -> String {
    let escaped = word
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    format!("%{escaped}%")
}
