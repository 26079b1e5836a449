//! `tunedb workers`, `tunedb misses` and `tunedb jobs`, and what they share.

pub mod jobs;
pub mod misses;
pub mod workers;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{json, output::or_dash};
use crate::{model::shorten, text::words::amounts_above_zero, wire::pb};

/// Reads `NAME=QUANTITY`.
fn amount(text: &str) -> Result<(String, String), String> {
    let (name, quantity) = text
        .split_once('=')
        .ok_or("give NAME=QUANTITY, as in cpu=4 or nvidia.com/gpu=1")?;
    Ok((name.into(), quantity.into()))
}

/// The amounts above zero, for a table.
fn amounts(resources: &BTreeMap<String, String>) -> String {
    or_dash(&amounts_above_zero(resources))
}

/// A line of `best --batch`, so `workload` is the key: one that was never tuned cannot be looked up by id.
#[derive(Serialize)]
struct Need<'a> {
    workload: Option<Box<RawValue>>,
    workload_id: Option<&'a str>,
    tuner: Option<&'a str>,
    variant: Option<&'a str>,
    workload_name: &'a str,
    target: &'a str,
    device: Option<&'a str>,
    toolchain: Option<&'a str>,
}

impl<'a> From<&'a pb::Need> for Need<'a> {
    fn from(need: &'a pb::Need) -> Self {
        Self {
            workload: json::value(&need.key_json),
            workload_id: json::text(&need.workload_id),
            tuner: json::text(&need.tuner),
            variant: json::text(&need.variant),
            workload_name: &need.workload_name,
            target: &need.target,
            device: json::text(&need.device),
            toolchain: json::text(&need.toolchain),
        }
    }
}

const NEED_TITLES: [&str; 4] = ["WORKLOAD", "NAME", "DEVICE", "TARGET"];

fn need_cells(need: Option<&pb::Need>) -> Vec<String> {
    let Some(need) = need else {
        return vec![String::new(); NEED_TITLES.len()];
    };
    let workload = json::text(&need.workload_id).unwrap_or(&need.key_json);
    [workload, &need.workload_name, &need.device, &need.target]
        .map(|text| or_dash(&shorten(text, 48)))
        .into()
}
