//! `tunedb suggest`.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Backend, Exit,
    args::{self, AtArg},
    json,
    output::{self, or_dash},
};
use crate::{
    model::{json::compact, shorten},
    text::words::enum_word,
    wire::pb::{self, workload_ref::By},
};

/// List configs worth measuring on a device or a shape that has few or no records
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb suggest --workload 3fa9 --device new-gpu --top 20
  tunedb suggest --workload '[\"E=8,N=3584\", 100]' --device NVIDIA_H200 --json

Exit status 3 means that there is nothing to suggest.")]
pub struct Args {
    /// A workload's id, a prefix of the id, or a key as JSON, which need not be stored
    #[arg(long, value_name = "W", value_parser = args::workload)]
    workload: By,
    /// The workload's tuner, if several could have its key
    #[arg(long)]
    tuner: Option<String>,
    /// What will be compiled for; may be left out when that leaves one choice
    #[arg(long)]
    target: Option<String>,
    /// The hardware that will measure [default: the target's model]
    #[arg(long)]
    device: Option<String>,
    /// The compiler or library versions that it will measure under [default: any]
    #[arg(long)]
    toolchain: Option<String>,
    /// The operator, if the key does not name it
    #[arg(long)]
    family: Option<String>,
    /// How many to list
    #[arg(long, value_name = "K", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    top: u32,
    #[command(flatten)]
    at: AtArg,
}

#[derive(Serialize)]
struct Suggestion<'a> {
    config: Option<Box<RawValue>>,
    origin: Option<String>,
    slowdown: Option<f64>,
    shape_distance: Option<f64>,
    device_distance: Option<f64>,
    predicted_cost: Option<f64>,
    unfitted: bool,
    record: Option<json::Record<'a>>,
    revision: Option<u64>,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::SuggestConfigsRequest {
        workload: Some(args::workload_ref(args.workload, args.tuner.as_deref())),
        target: args.target.unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        toolchain: args.toolchain.unwrap_or_default(),
        family: args.family.unwrap_or_default(),
        top: args.top,
        at: args.at.text,
        ..Default::default()
    };
    let reply = backend
        .existing()
        .await?
        .learning()
        .suggest_configs(request)
        .await?
        .into_inner();
    if reply.suggestions.is_empty() {
        output::note(format_args!("nothing to suggest: {}", reply.reason));
    } else if as_json {
        for one in &reply.suggestions {
            json::print(&Suggestion {
                config: json::value(&one.config_json),
                origin: enum_word(one.origin().as_str_name()),
                slowdown: one.slowdown,
                shape_distance: one.shape_distance,
                device_distance: one.device_distance,
                predicted_cost: one.predicted_cost,
                unfitted: one.unfitted,
                record: one.record.as_ref().map(Into::into),
                revision: reply.revision,
            })?;
        }
    } else {
        let header = [
            "FROM DEVICE",
            "GAP>",
            "FROM WORKLOAD",
            "GAP>",
            "SLOWDOWN>",
            "PREDICTED>",
            "CONFIG",
        ];
        output::table(&header, reply.suggestions.iter().map(row))?;
    }
    Ok(Exit::unless(reply.suggestions.is_empty()))
}

fn row(one: &pb::Suggestion) -> Vec<String> {
    let record = one.record.clone().unwrap_or_default();
    let figure = |number: Option<f64>| number.map_or("-".into(), |number| format!("{number:.2}"));
    let caveat = if one.unfitted { " (may not fit)" } else { "" };
    vec![
        or_dash(&record.device),
        figure(one.device_distance),
        record.workload_id,
        figure(one.shape_distance),
        figure(one.slowdown),
        one.predicted_cost.map_or("-".into(), output::duration),
        format!("{}{caveat}", shorten(&compact(&one.config_json), 300)),
    ]
}
