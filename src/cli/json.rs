//! Output for programs: one JSON object a line.
//!
//! Numbers are JSON numbers, and configs and keys are JSON values, not strings. What is unknown is
//! `null`, and so is a number that JSON cannot hold.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{model::json::compact, text::words::enum_word, wire::pb};

pub fn print(value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

pub fn print_each(values: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
    values.into_iter().try_for_each(|value| print(&value))
}

/// JSON text from the API, ready to be embedded with every digit kept.
pub fn raw(json_text: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(compact(json_text)).ok()
}

/// The API's empty string means "none", which prints as `null`.
pub fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// A record as every command prints it.
#[derive(Serialize)]
pub struct RecordJson<'a> {
    id: &'a str,
    workload_id: &'a str,
    tuner: &'a str,
    workload_name: &'a str,
    status: Option<String>,
    target: &'a str,
    device: Option<&'a str>,
    toolchain: Option<&'a str>,
    code: Option<&'a str>,
    config: Option<Box<RawValue>>,
    costs: &'a [f64],
    mean_cost: Option<f64>,
    error_no: i32,
    error_text: Option<&'a str>,
    trial_time: Option<f64>,
    timestamp: Option<f64>,
    source: &'a str,
    line: Option<u64>,
    worker: Option<&'a str>,
    token_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retraction_reason: Option<&'a str>,
}

impl<'a> From<&'a pb::Record> for RecordJson<'a> {
    fn from(record: &'a pb::Record) -> Self {
        Self {
            id: &record.id,
            workload_id: &record.workload_id,
            tuner: &record.tuner,
            workload_name: &record.workload_name,
            status: enum_word(record.status().as_str_name()),
            target: &record.target,
            device: non_empty(&record.device),
            toolchain: non_empty(&record.toolchain),
            code: non_empty(&record.code),
            config: raw(&record.config_json),
            costs: &record.costs,
            mean_cost: record.mean_cost,
            error_no: record.error_no(),
            error_text: non_empty(&record.error_text),
            trial_time: record.trial_time,
            timestamp: record.timestamp,
            source: &record.source,
            line: Some(record.line).filter(|line| *line > 0),
            worker: non_empty(&record.worker),
            token_id: non_empty(&record.token_id),
            retraction_reason: non_empty(&record.retraction_reason),
        }
    }
}
