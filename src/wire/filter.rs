//! The ways in which a request names workloads, targets and records.

use std::sync::Arc;

use super::{
    json::{InexactNumbers, to_json},
    pb,
};
use crate::{
    model::{
        Device, DeviceFilter, Filter, Invalid, Key, Status, Target, TargetFilter, Token,
        checked_text, id_rules,
        limits::{FILTER_IDS, NAME_BYTES, SOURCE_BYTES, TOOLCHAIN_BYTES},
    },
    service::{IdOrKey, RecordQuery, WorkloadRef},
};

/// Reads the field `target`.
pub fn target(text: &str) -> Result<Arc<Target>, Invalid> {
    Target::parse_cached(text)
}

pub fn toolchain(text: &str) -> Result<String, Invalid> {
    Ok(checked_text("toolchain", text, TOOLCHAIN_BYTES)?.into())
}

pub fn enum_value<E: TryFrom<i32>>(field: &str, number: i32) -> Result<E, Invalid> {
    E::try_from(number).map_err(|_| {
        Invalid::new(
            field,
            format!("{number} is not a value that this server knows"),
        )
    })
}

/// Reads the required field `workload`.
pub fn workload(reference: Option<&pb::WorkloadRef>) -> Result<WorkloadRef, Invalid> {
    use pb::workload_ref::By as Wire;
    let missing = || Invalid::new("workload", "is required, with one of id, key and key_json");
    let pb::WorkloadRef { by, tuner, variant } = reference.ok_or_else(missing)?;
    let by = match by.as_ref().ok_or_else(missing)? {
        Wire::Id(id) => IdOrKey::id_prefix(id),
        Wire::Key(value) => to_json(value, InexactNumbers::Refuse)
            .map_err(|error| Invalid::new("key", error))
            .and_then(|json| Key::parse(&json.to_string()).map(IdOrKey::Key)),
        Wire::KeyJson(text) => Key::parse(text)
            .map(IdOrKey::Key)
            .map_err(|invalid| Invalid::new("key_json", invalid.cause)),
    };
    let read = |by| {
        let variant = variant
            .as_ref()
            .map(|variant| checked_text("variant", variant, NAME_BYTES))
            .transpose()?;
        Ok(WorkloadRef {
            by,
            tuner: id_rules::checked_tuner_name(tuner)?,
            variant: variant.map(str::to_owned),
        })
    };
    by.and_then(read)
        .map_err(|invalid| invalid.within("workload"))
}

/// Reads the optional field `filter`.
pub fn record_query(filter: Option<&pb::RecordFilter>) -> Result<RecordQuery, Invalid> {
    filter.map_or_else(
        || Ok(RecordQuery::default()),
        |filter| query_of(filter).map_err(|invalid| invalid.within("filter")),
    )
}

/// Reads the field `filter` of a call that changes records, where choosing all by mistake would do harm.
pub fn narrowing_query(filter: Option<&pb::RecordFilter>) -> Result<RecordQuery, Invalid> {
    let query = record_query(filter)?;
    if query.workload.is_none() && query.filter.chooses_all() {
        return Err(Invalid::new(
            "filter",
            "is required: name at least a source, device, workload, id or time",
        ));
    }
    Ok(query)
}

/// Reads a filter whose fields stand in the request itself.
pub fn query_of(wire: &pb::RecordFilter) -> Result<RecordQuery, Invalid> {
    let text = |field, text, limit| checked_text(field, text, limit).map(str::to_owned);
    let time = |field, time: Option<f64>| match time {
        Some(time) if time.is_nan() => Err(Invalid::new(field, "is NaN")),
        _ => Ok(time),
    };
    let target = target(&wire.target)?;
    let device = match Device::parse(&wire.device)?.or_else(|| target.device().cloned()) {
        Some(_) if wire.unnamed => {
            return Err(Invalid::new(
                "unnamed",
                "cannot go with a device or a target's model",
            ));
        }
        Some(device) => DeviceFilter::Named(device),
        // The placeholder `unknown` asks for the records that have no device, not for all.
        None if wire.unnamed || wire.exact || !wire.device.is_empty() => DeviceFilter::Unnamed,
        None => DeviceFilter::Any,
    };
    Invalid::check_limit("ids", wire.ids.len(), FILTER_IDS, "ids")?;
    let filter = Filter {
        workloads: None,
        tuner: id_rules::checked_tuner_name(&wire.tuner)?,
        name: text("name", &wire.name, NAME_BYTES)?,
        target: match wire.exact {
            true => Some(TargetFilter::Exactly(target)),
            false => (!target.is_empty()).then_some(TargetFilter::Having(target)),
        },
        device,
        toolchain: toolchain(&wire.toolchain)?,
        source: text("source", &wire.source, SOURCE_BYTES)?,
        worker: text("worker", &wire.worker, NAME_BYTES)?,
        token_id: match wire.token_id.trim() {
            "" => String::new(),
            id => Token::parse_id("token_id", id)?,
        },
        ids: wire
            .ids
            .iter()
            .map(|id| id.parse())
            .collect::<Result<_, _>>()?,
        status: match enum_value("status", wire.status)? {
            pb::Status::Unspecified => None,
            pb::Status::Timed => Some(Status::Timed),
            pb::Status::Untimed => Some(Status::Untimed),
            pb::Status::Failed => Some(Status::Failed),
        },
        since: time("since", wire.since)?,
        until: time("until", wire.until)?,
        retracted: false,
    };
    Ok(RecordQuery {
        workload: wire
            .workload
            .as_ref()
            .map(|reference| workload(Some(reference)))
            .transpose()?,
        filter,
    })
}
