//! Reads the ways in which a request names workloads, targets and records.
//!
//! Each message is taken apart field by field, so a new field cannot compile while it is ignored.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    json::{InexactNumbers, to_json},
    pb::{self, workload_ref::By},
};
use crate::{
    model::{
        Device, DeviceFilter, Filter, Invalid, Key, Status, Suite, Target, TargetFilter, Token,
        checked_text, id_rules,
        limits::{FILTER_IDS, NAME_BYTES, SOURCE_BYTES, TOOLCHAIN_BYTES},
    },
    service::{IdOrKey, RecordQuery, WorkloadRef},
};

/// Reads the field `target`.
pub fn target(text: &str) -> Result<Arc<Target>, Invalid> {
    Target::parse_cached(text)
}

/// Reads the field `toolchain`.
pub fn toolchain(text: &str) -> Result<String, Invalid> {
    Ok(checked_text("toolchain", text, TOOLCHAIN_BYTES)?.into())
}

/// Reads the field `code`.
pub fn code(text: &str) -> Result<String, Invalid> {
    Ok(checked_text("code", text, NAME_BYTES)?.into())
}

/// Reads an enum. A newer client may send a value that this server must not guess at.
pub fn enum_value<E: TryFrom<i32>>(field: &str, number: i32) -> Result<E, Invalid> {
    E::try_from(number).map_err(|_| {
        let cause = format!("{number} is not a value that this server knows");
        Invalid::new(field, cause)
    })
}

/// Reads the required field `workload`.
pub fn workload(reference: Option<&pb::WorkloadRef>) -> Result<WorkloadRef, Invalid> {
    let Some(pb::WorkloadRef {
        by: Some(by),
        tuner,
        variant,
    }) = reference
    else {
        let cause = "is required, with one of id, key and key_json";
        return Err(Invalid::new("workload", cause));
    };
    workload_fields(by, tuner, variant.as_deref()).map_err(|invalid| invalid.within("workload"))
}

fn workload_fields(by: &By, tuner: &str, variant: Option<&str>) -> Result<WorkloadRef, Invalid> {
    let by = id_or_key(by)?;
    let variant = match variant {
        Some(text) => Some(checked_text("variant", text, NAME_BYTES)?.to_owned()),
        None => None,
    };
    let tuner = id_rules::checked_tuner_name(tuner)?;
    Ok(WorkloadRef { by, tuner, variant })
}

fn id_or_key(by: &By) -> Result<IdOrKey, Invalid> {
    let key = match by {
        By::Id(id) => return IdOrKey::id_prefix(id),
        By::Key(value) => {
            let json = to_json(value, InexactNumbers::Refuse)
                .map_err(|error| Invalid::new("key", error))?;
            Key::parse(&json.to_string())?
        }
        By::KeyJson(text) => {
            Key::parse(text).map_err(|invalid| Invalid::new("key_json", invalid.cause))?
        }
    };
    Ok(IdOrKey::Key(key))
}

/// Reads the optional field `filter`.
pub fn record_query(filter: Option<&pb::RecordFilter>) -> Result<RecordQuery, Invalid> {
    match filter {
        Some(filter) => query_of(filter).map_err(|invalid| invalid.within("filter")),
        None => Ok(RecordQuery::default()),
    }
}

/// Reads the field `filter` of a call that changes records. It must not choose all of them.
pub fn narrowing_query(filter: Option<&pb::RecordFilter>) -> Result<RecordQuery, Invalid> {
    let query = record_query(filter)?;
    let RecordQuery {
        workload,
        suite,
        filter,
    } = &query;
    if workload.is_none() && suite.is_empty() && filter.chooses_all() {
        let cause = "is required: name at least a source, device, workload, id or time";
        return Err(Invalid::new("filter", cause));
    }
    Ok(query)
}

/// Reads a filter whose fields stand in the request itself, so its errors name them alone.
pub fn query_of(message: &pb::RecordFilter) -> Result<RecordQuery, Invalid> {
    let pb::RecordFilter {
        workload: workload_ref,
        tuner,
        name,
        target: target_text,
        device,
        unnamed,
        exact,
        toolchain: toolchain_text,
        source,
        worker,
        ids,
        status,
        since,
        until,
        token_id,
        code: code_text,
        suite,
    } = message;

    let target = target(target_text)?;
    let device = device_filter(device, &target, *unnamed, *exact)?;
    Invalid::check_limit("ids", ids.len(), FILTER_IDS, "ids")?;
    let filter = Filter {
        // The service fills this in, once it has looked up the query's workload and suite.
        workloads: None,
        tuner: id_rules::checked_tuner_name(tuner)?,
        name: checked_text("name", name, NAME_BYTES)?.into(),
        target: target_filter(target, *exact),
        device,
        toolchain: toolchain(toolchain_text)?,
        code: code(code_text)?,
        source: checked_text("source", source, SOURCE_BYTES)?.into(),
        worker: checked_text("worker", worker, NAME_BYTES)?.into(),
        token_id: optional_token_id(token_id)?,
        ids: ids.iter().map(|id| id.parse()).try_collect()?,
        status: optional_status(*status)?,
        since: optional_time("since", *since)?,
        until: optional_time("until", *until)?,
        // It is a field of the request that lists records, and not of its filter.
        retracted: false,
    };
    let workload = match workload_ref {
        Some(reference) => Some(workload(Some(reference))?),
        None => None,
    };
    Ok(RecordQuery {
        workload,
        suite: optional_suite(suite)?,
        filter,
    })
}

fn target_filter(target: Arc<Target>, exact: bool) -> Option<TargetFilter> {
    if exact {
        Some(TargetFilter::Exactly(target))
    } else if target.is_empty() {
        None
    } else {
        Some(TargetFilter::Having(target))
    }
}

fn device_filter(
    name: &str,
    target: &Target,
    unnamed: bool,
    exact: bool,
) -> Result<DeviceFilter, Invalid> {
    let label = Device::parse(name)?;
    if let Some(device) = target.device_for(label.as_ref()) {
        if unnamed {
            let cause = "cannot go with a device or a target's model";
            return Err(Invalid::new("unnamed", cause));
        }
        return Ok(DeviceFilter::Named(device.clone()));
    }
    // The placeholder `unknown` names no device, but it asks for the records that have none.
    let is_placeholder = !name.is_empty();
    if unnamed || exact || is_placeholder {
        Ok(DeviceFilter::Unnamed)
    } else {
        Ok(DeviceFilter::Any)
    }
}

/// A name of only spaces is refused, since to take it for no condition would choose everything.
fn optional_suite(text: &str) -> Result<String, Invalid> {
    match text {
        "" => Ok(String::new()),
        name => Suite::parse_name("suite", name),
    }
}

fn optional_token_id(text: &str) -> Result<String, Invalid> {
    match text.trim() {
        "" => Ok(String::new()),
        id => Token::parse_id("token_id", id),
    }
}

fn optional_status(number: i32) -> Result<Option<Status>, Invalid> {
    Ok(match enum_value("status", number)? {
        pb::Status::Unspecified => None,
        pb::Status::Timed => Some(Status::Timed),
        pb::Status::Untimed => Some(Status::Untimed),
        pb::Status::Failed => Some(Status::Failed),
    })
}

fn optional_time(field: &str, time: Option<f64>) -> Result<Option<f64>, Invalid> {
    if time.is_some_and(f64::is_nan) {
        return Err(Invalid::new(field, "is NaN"));
    }
    Ok(time)
}
