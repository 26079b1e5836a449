//! `tunedb profile`.

use serde_json::{Value, json};

use super::{
    Backend, Exit,
    args::{AtArg, Filters},
    describe, json,
    output::{self, count},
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
    /// Watch records at most this fraction slower than the best of their workload and device [default: 0.05]
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    within: Option<f64>,
    /// Watch every record, failed ones too
    #[arg(long, conflicts_with = "within")]
    every_record: bool,
    /// Do not watch this knob or dimension; may be repeated
    #[arg(long = "disable", value_name = "NAME")]
    disabled: Vec<String>,
    #[command(flatten)]
    at: AtArg,
    #[command(flatten)]
    filters: Filters,
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |number| (number, 100.0));
    number
        .trim()
        .parse::<f64>()
        .map(|number| number / scale)
        .map_err(|_| "give a number such as 0.05 or 5%")
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let Args {
        within,
        every_record,
        disabled,
        at,
        filters,
    } = args;
    let request = pb::GetProfileRequest {
        filter: Some(filters.into()),
        within,
        every_record,
        disabled,
        at: at.text,
    };
    let reply = backend
        .existing()
        .await?
        .learning()
        .get_profile(request)
        .await?
        .into_inner();
    if reply.operators.is_empty() {
        output::note("no records match");
    }
    for (position, operator) in reply.operators.iter().enumerate() {
        if as_json {
            json::print(&object(operator, reply.revision()))?;
        } else {
            if position > 0 {
                output::line("")?;
            }
            show(operator)?;
        }
    }
    Ok(Exit::unless(reply.operators.is_empty()))
}

fn word(state: pb::ProfileState) -> String {
    enum_word(state.as_str_name()).unwrap_or_else(|| "unspecified".into())
}

fn object(operator: &pb::OperatorProfile, revision: u64) -> Value {
    let knob = |knob: &pb::KnobProfile| {
        json!({
            "name": knob.name, "state": word(knob.state()), "value": json::value(&knob.value_json),
            "observations": knob.observations, "values_seen": knob.values_seen,
        })
    };
    let dimension = |one: &pb::DimensionProfile| json!({"name": one.name, "state": word(one.state()), "low": one.low, "high": one.high});
    let tensors = operator.tensors.iter().map(|profile| {
        let mut tensor = json!(describe::Tensor::from(profile.tensor.as_ref()?));
        tensor["dimensions"] = profile.dimensions.iter().map(dimension).collect();
        Some(tensor)
    });
    json!({
        "tuner": operator.tuner, "family": operator.family, "name": operator.name, "revision": revision,
        "records": operator.records, "watched": operator.watched, "workloads": operator.workloads,
        "space": operator.space, "frozen_space": operator.frozen_space,
        "knobs": Value::from_iter(operator.knobs.iter().map(knob)), "tensors": Value::from_iter(tensors),
    })
}

fn show(operator: &pb::OperatorProfile) -> std::io::Result<()> {
    let pb::OperatorProfile {
        name,
        tuner,
        watched,
        space,
        frozen_space,
        ..
    } = operator;
    let (records, workloads) = (
        count(operator.records, "record"),
        count(operator.workloads, "workload"),
    );
    output::line(format_args!(
        "{name} ({tuner}): watched {watched} of {records}, in {workloads}"
    ))?;
    let knobs = operator.knobs.iter().map(|knob| {
        let profile = value_profile(knob.state(), shorten(&knob.value_json, 80));
        vec![
            knob.name.clone(),
            profile.to_string(),
            count(knob.values_seen, "value"),
        ]
    });
    let dimensions = operator
        .tensors
        .iter()
        .flat_map(|tensor| &tensor.dimensions)
        .map(|one| {
            let range = if one.high() < 0 {
                "any".into()
            } else {
                format!("{} to {}", one.low(), one.high())
            };
            vec![
                one.name.clone(),
                value_profile(one.state(), one.low()).to_string(),
                range,
            ]
        });
    output::table(
        &["KNOB OR DIMENSION", "STATE", "SEEN"],
        knobs.chain(dimensions),
    )?;
    if frozen_space < space {
        let size = |configs: f64| {
            if configs < 1e9 {
                configs.to_string()
            } else {
                format!("{configs:.1e}")
            }
        };
        let (from, to) = (size(*space), size(*frozen_space));
        output::line(format_args!(
            "Freezing the specialized knobs shrinks the space seen from {from} configs to {to}."
        ))
    } else {
        output::line("No knob that has had several values can be frozen.")
    }
}
