//! `tunedb suggest`: lists configs to measure, with the donor that each came from.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Backend, Exit,
    args::{self, At},
    json::{self, RecordJson},
    output::{self, or_dash},
};
use crate::{
    model::{json::compact, shorten},
    text::words::enum_word,
    wire::pb::{self, workload_ref::By},
};

const TITLES: [&str; 8] = [
    "FROM DEVICE",
    "DEVICE GAP>",
    "FROM CODE",
    "FROM WORKLOAD",
    "SHAPE GAP>",
    "SLOWDOWN>",
    "PREDICTED>",
    "CONFIG",
];

/// List configs worth measuring on a device or a shape that has few or no records
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb suggest --workload 3fa9 --device new-gpu --top 20
  tunedb suggest --workload 3fa9 --device jetson-nano --code 9c41e07
  tunedb suggest --workload '[\"E=8,N=3584\", 100]' --device NVIDIA_H200 --json

Exit status 3 means that there is nothing to suggest.")]
pub struct Args {
    /// A workload's id, a prefix of the id, or a key as JSON, which need not be stored
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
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
    /// The version of the kernel that it will measure [default: the one that it stored last]
    #[arg(long)]
    code: Option<String>,
    /// The operator, if the key does not name it
    #[arg(long)]
    family: Option<String>,
    /// How many to list
    #[arg(long, value_name = "K", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    top: u32,
    #[command(flatten)]
    at: At,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::SuggestConfigsRequest {
        workload: Some(args::workload_ref(args.workload, args.tuner.as_deref())),
        target: args.target.unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        toolchain: args.toolchain.unwrap_or_default(),
        code: args.code.unwrap_or_default(),
        family: args.family.unwrap_or_default(),
        top: args.top,
        at: args.at.revision,
        ..Default::default()
    };
    let client = backend.connect().await?;
    let reply = client
        .learning()
        .suggest_configs(request)
        .await?
        .into_inner();
    if reply.suggestions.is_empty() {
        output::note(format_args!("nothing to suggest: {}", reply.reason));
        return Ok(Exit::Incomplete);
    }
    if as_json {
        for suggestion in &reply.suggestions {
            json::print(&SuggestionJson::new(suggestion, reply.revision))?;
        }
    } else {
        output::table(&TITLES, reply.suggestions.iter().map(row))?;
    }
    Ok(Exit::Done)
}

#[derive(Serialize)]
struct SuggestionJson<'a> {
    config: Option<Box<RawValue>>,
    origin: Option<String>,
    slowdown: Option<f64>,
    shape_distance: Option<f64>,
    device_distance: Option<f64>,
    predicted_cost: Option<f64>,
    unfitted: bool,
    record: Option<RecordJson<'a>>,
    revision: Option<u64>,
}

impl<'a> SuggestionJson<'a> {
    fn new(suggestion: &'a pb::Suggestion, revision: Option<u64>) -> Self {
        Self {
            config: json::raw(&suggestion.config_json),
            origin: enum_word(suggestion.origin().as_str_name()),
            slowdown: suggestion.slowdown,
            shape_distance: suggestion.shape_distance,
            device_distance: suggestion.device_distance,
            predicted_cost: suggestion.predicted_cost,
            unfitted: suggestion.unfitted,
            record: suggestion.record.as_ref().map(RecordJson::from),
            revision,
        }
    }
}

fn row(suggestion: &pb::Suggestion) -> Vec<String> {
    let donor = suggestion.record.clone().unwrap_or_default();
    let config = compact(&suggestion.config_json);
    let caveat = if suggestion.unfitted {
        " (may not fit)"
    } else {
        ""
    };
    vec![
        or_dash(&donor.device),
        two_decimals(suggestion.device_distance),
        or_dash(&donor.code),
        donor.workload_id,
        two_decimals(suggestion.shape_distance),
        two_decimals(suggestion.slowdown),
        suggestion
            .predicted_cost
            .map_or("-".into(), output::duration),
        format!("{}{caveat}", shorten(&config, 300)),
    ]
}

fn two_decimals(number: Option<f64>) -> String {
    number.map_or("-".into(), |number| format!("{number:.2}"))
}
