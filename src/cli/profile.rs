//! `tunedb profile`: shows, for each operator, which knobs and dimensions could be frozen.

use std::io;

use serde_json::{Value, json};

use super::{
    Backend, Exit,
    args::At,
    describe::TensorJson,
    filters::Filters,
    json,
    output::{self, count},
    spelling,
};
use crate::{
    model::shorten,
    text::words::enum_word,
    wire::{pb, profile::value_profile},
};

/// Show which knobs and tensor dimensions stay the same among each operator's near-best records
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb profile --name conv2d --device jetson-nano
  tunedb profile --workload 3fa9 --within 0.2 --disable tile_x --json

Exit status 3 means that no records match.")]
pub struct Args {
    /// Watch records at most this fraction slower than the best of their workload and device
    /// [default: 0.05]
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction)]
    within: Option<f64>,
    /// Watch every record, failed ones too
    #[arg(long, conflicts_with = "within")]
    every_record: bool,
    /// Do not watch this knob or dimension; may be repeated
    #[arg(long = "disable", value_name = "NAME")]
    disabled: Vec<String>,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    filters: Filters,
}

fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    let fraction = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.trim().parse(),
    };
    fraction.map_err(|_| "give a number such as 0.05 or 5%")
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let filter = Some(spelling::completed(&client, args.filters).await?);
    let request = pb::GetProfileRequest {
        filter: filter.clone(),
        within: args.within,
        every_record: args.every_record,
        disabled: args.disabled,
        at: args.at.revision.clone(),
    };
    let reply = client.learning().get_profile(request).await?.into_inner();
    if reply.operators.is_empty() {
        spelling::note_no_match(&client, "records", filter, args.at.revision).await;
        return Ok(Exit::Incomplete);
    }
    for (position, operator) in reply.operators.iter().enumerate() {
        if as_json {
            json::print(&operator_json(operator, reply.revision()))?;
            continue;
        }
        if position > 0 {
            output::line("")?;
        }
        show(operator)?;
    }
    Ok(Exit::Done)
}

fn operator_json(operator: &pb::OperatorProfile, revision: u64) -> Value {
    let knobs: Value = operator.knobs.iter().map(knob_json).collect();
    let tensors: Value = operator.tensors.iter().map(tensor_json).collect();
    json!({
        "tuner": operator.tuner,
        "family": operator.family,
        "name": operator.name,
        "revision": revision,
        "records": operator.records,
        "watched": operator.watched,
        "workloads": operator.workloads,
        "space": operator.space,
        "frozen_space": operator.frozen_space,
        "knobs": knobs,
        "tensors": tensors,
    })
}

fn knob_json(knob: &pb::KnobProfile) -> Value {
    json!({
        "name": knob.name,
        "state": state_word(knob.state()),
        "value": json::raw(&knob.value_json),
        "observations": knob.observations,
        "values_seen": knob.values_seen,
    })
}

fn tensor_json(profile: &pb::TensorProfile) -> Value {
    let Some(tensor) = &profile.tensor else {
        return Value::Null;
    };
    let mut object = json!(TensorJson::from(tensor));
    object["dimensions"] = profile.dimensions.iter().map(dimension_json).collect();
    object
}

fn dimension_json(dimension: &pb::DimensionProfile) -> Value {
    json!({
        "name": dimension.name,
        "state": state_word(dimension.state()),
        "low": dimension.low,
        "high": dimension.high,
    })
}

fn state_word(state: pb::ProfileState) -> String {
    enum_word(state.as_str_name()).unwrap_or_else(|| "unspecified".into())
}

fn show(operator: &pb::OperatorProfile) -> io::Result<()> {
    let records = count(operator.records, "record");
    let workloads = count(operator.workloads, "workload");
    output::line(format_args!(
        "{} ({}): watched {} of {records}, in {workloads}",
        operator.name, operator.tuner, operator.watched
    ))?;

    let mut rows: Vec<_> = operator.knobs.iter().map(knob_row).collect();
    for tensor in &operator.tensors {
        rows.extend(tensor.dimensions.iter().map(dimension_row));
    }
    output::table(&["KNOB OR DIMENSION", "STATE", "SEEN"], rows)?;

    if operator.frozen_space < operator.space {
        let before = space_size(operator.space);
        let after = space_size(operator.frozen_space);
        output::line(format_args!(
            "Freezing the specialized knobs shrinks the space seen \
             from {before} configs to {after}."
        ))
    } else {
        output::line("No knob that has had several values can be frozen.")
    }
}

fn knob_row(knob: &pb::KnobProfile) -> Vec<String> {
    let state = value_profile(knob.state(), shorten(&knob.value_json, 80));
    vec![
        knob.name.clone(),
        state.to_string(),
        count(knob.values_seen, "value"),
    ]
}

fn dimension_row(dimension: &pb::DimensionProfile) -> Vec<String> {
    let state = value_profile(dimension.state(), dimension.low());
    let is_unbounded = dimension.high() < 0;
    let range = if is_unbounded {
        "any".into()
    } else {
        format!("{} to {}", dimension.low(), dimension.high())
    };
    vec![dimension.name.clone(), state.to_string(), range]
}

/// A number of configs, in full up to a billion and with an exponent beyond.
fn space_size(configs: f64) -> String {
    if configs < 1e9 {
        configs.to_string()
    } else {
        format!("{configs:.1e}")
    }
}
