//! `tunedb workers`, `tunedb misses` and `tunedb jobs`, and the flags and cells that they share.

mod confirm;
mod job_lines;
pub mod jobs;
mod miss_lists;
pub mod misses;
mod suite_jobs;
mod terms;
pub mod workers;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{json, output::or_dash};
use crate::{
    model::{Target, shorten},
    text::words::amounts_above_zero,
    wire::pb,
};

const NEED_TITLES: [&str; 4] = ["WORKLOAD", "NAME", "DEVICE", "TARGET"];

/// Reads `NAME=QUANTITY`.
fn parse_resource(text: &str) -> Result<(String, String), &'static str> {
    let (name, quantity) = text
        .split_once('=')
        .ok_or("give NAME=QUANTITY, as in cpu=4 or nvidia.com/gpu=1")?;
    Ok((name.into(), quantity.into()))
}

fn resources_cell(resources: &BTreeMap<String, String>) -> String {
    or_dash(&amounts_above_zero(resources))
}

/// These members are also a line of `best --batch`.
///
/// `workload` is the key, because a workload that was never tuned cannot be looked up by id.
#[derive(Serialize)]
struct NeedJson<'a> {
    workload: Option<Box<RawValue>>,
    workload_id: Option<&'a str>,
    tuner: Option<&'a str>,
    variant: Option<&'a str>,
    workload_name: &'a str,
    target: &'a str,
    device: Option<&'a str>,
    toolchain: Option<&'a str>,
    code: Option<&'a str>,
}

impl<'a> From<&'a pb::Need> for NeedJson<'a> {
    fn from(need: &'a pb::Need) -> Self {
        Self {
            workload: json::raw(&need.key_json),
            workload_id: json::non_empty(&need.workload_id),
            tuner: json::non_empty(&need.tuner),
            variant: json::non_empty(&need.variant),
            workload_name: &need.workload_name,
            target: &need.target,
            device: json::non_empty(&need.device),
            toolchain: json::non_empty(&need.toolchain),
            code: json::non_empty(&need.code),
        }
    }
}

/// The cells under [`NEED_TITLES`].
fn need_cells(need: Option<&pb::Need>) -> Vec<String> {
    let Some(need) = need else {
        return vec![String::new(); NEED_TITLES.len()];
    };
    let id_or_key = json::non_empty(&need.workload_id).unwrap_or(&need.key_json);
    let target = readable_target(&need.target);
    let cell = |text| or_dash(&shorten(text, 48));
    vec![
        cell(id_or_key),
        cell(&need.workload_name),
        cell(&need.device),
        cell(&target),
    ]
}

/// A target as it was written, unless that is JSON, whose start tells little.
fn readable_target(text: &str) -> String {
    match Target::parse(text) {
        Ok(target) if text.trim_start().starts_with('{') => target.brief(),
        _ => text.into(),
    }
}
