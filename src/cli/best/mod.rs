//! `tunedb best`.

mod batch;

use std::{io, path::PathBuf};

use serde::Serialize;

use super::{
    Backend, Exit,
    args::{self, AtArg},
    json,
    output::{self, or_dash},
    records,
};
use crate::{
    model::json::compact,
    text::words::enum_word,
    wire::pb::{self, workload_ref::By},
};

/// Give the best config for a workload, and how far to trust it
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  tunedb best --workload 3fa9 --device jetson-nano
  tunedb best --workload 3fa9 --target 'cuda -arch=sm_75 -model=t4' --policy closest
  tunedb best --workload '["gemm", 512, 512, 64]' --rank median --json
  tunedb best --batch queries.jsonl --json

A line of a batch is {"workload": W, "tuner": ..., "target": ..., "device": ...}, and may also have "variant",
"toolchain", "policy" and "rank". "workload_id" stands in for "workload", so the lines of `records` and `misses` will
do. Flags fill in what a line leaves out. The exit status is 3 if any query misses."#)]
pub struct Args {
    /// The workload: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::workload, required_unless_present = "batch")]
    workload: Option<By>,
    /// Answer each line of this file at one revision; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "workload")]
    batch: Option<PathBuf>,
    #[command(flatten)]
    query: Query,
    #[command(flatten)]
    at: AtArg,
}

#[derive(Clone, clap::Args)]
struct Query {
    /// The tuner, if several have the key
    #[arg(long)]
    tuner: Option<String>,
    /// A TVM target: a string, JSON or a tag. It may be left out when that leaves one choice
    #[arg(long)]
    target: Option<String>,
    /// The hardware's label [default: the target's model]
    #[arg(long)]
    device: Option<String>,
    /// Answer only from this toolchain
    #[arg(long)]
    toolchain: Option<String>,
    /// Which records may answer
    #[arg(long, default_value = "own", ignore_case = true)]
    policy: Policy,
    /// How configs are ranked
    #[arg(long, default_value = "lowest", ignore_case = true)]
    rank: Rank,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Policy {
    /// Only this device's records
    Own = pb::Policy::Own as isize,
    /// Or else the best of the most alike other device
    Closest = pb::Policy::Closest as isize,
    /// The rule of TVM's ApplyHistoryBest
    Tvm = pb::Policy::Tvm as isize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rank {
    /// The record with the lowest mean cost
    Lowest = pb::Rank::Lowest as isize,
    /// The config with the lowest median over its records
    Median = pb::Rank::Median as isize,
}

impl Query {
    fn about(self, workload: By) -> pb::GetBestRequest {
        pb::GetBestRequest {
            workload: Some(args::workload_ref(workload, self.tuner.as_deref())),
            target: self.target.unwrap_or_default(),
            device: self.device.unwrap_or_default(),
            toolchain: self.toolchain.unwrap_or_default(),
            policy: self.policy as i32,
            rank: self.rank as i32,
            ..Default::default()
        }
    }
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let Some(workload) = args.workload else {
        return batch::run(
            &args.batch.unwrap_or_default(),
            &args.query,
            args.at.text,
            backend,
            as_json,
        )
        .await;
    };
    let request = pb::GetBestRequest {
        at: args.at.text,
        ..args.query.about(workload)
    };
    let answer = backend
        .existing()
        .await?
        .records()
        .get_best(request)
        .await?
        .into_inner();
    if as_json {
        json::print(&Answer::from(&answer))
    } else {
        show(&answer)
    }?;
    Ok(Exit::unless(!answer.found()))
}

#[derive(Serialize)]
struct Answer<'a> {
    found: bool,
    r#match: Option<String>,
    revision: Option<u64>,
    record: Option<json::Record<'a>>,
    measurements: u64,
    failures: u64,
    median_cost: Option<f64>,
    other_toolchain: bool,
    miss: Option<String>,
    reason: Option<&'a str>,
    choices: Vec<Choice<'a>>,
}

#[derive(Serialize)]
struct Choice<'a> {
    workload_id: &'a str,
    tuner: &'a str,
    variant: Option<&'a str>,
    target: &'a str,
    device: Option<&'a str>,
    toolchain: Option<&'a str>,
}

impl<'a> From<&'a pb::GetBestResponse> for Answer<'a> {
    fn from(answer: &'a pb::GetBestResponse) -> Self {
        let choice = |choice: &'a pb::Choice| Choice {
            workload_id: &choice.workload_id,
            tuner: &choice.tuner,
            variant: json::text(&choice.variant),
            target: &choice.target,
            device: json::text(&choice.device),
            toolchain: json::text(&choice.toolchain),
        };
        Self {
            found: answer.found(),
            r#match: enum_word(answer.r#match().as_str_name()),
            revision: answer.revision,
            record: answer.record.as_ref().map(Into::into),
            measurements: answer.measurements,
            failures: answer.failures,
            median_cost: answer.median_cost,
            other_toolchain: answer.other_toolchain,
            miss: enum_word(answer.miss().as_str_name()),
            reason: json::text(&answer.reason),
            choices: answer.choices.iter().map(choice).collect(),
        }
    }
}

fn show(answer: &pb::GetBestResponse) -> io::Result<()> {
    let Some(record) = &answer.record else {
        output::line(format_args!("no answer: {}", answer.reason))?;
        if answer.choices.is_empty() {
            return Ok(());
        }
        let row = |choice: &pb::Choice| {
            [
                &choice.workload_id,
                &choice.device,
                &choice.toolchain,
                &choice.target,
            ]
            .map(|text| or_dash(text))
            .into()
        };
        output::line("")?;
        return output::table(
            &["WORKLOAD", "DEVICE", "TOOLCHAIN", "TARGET"],
            answer.choices.iter().map(row),
        );
    };
    let matched = enum_word(answer.r#match().as_str_name()).unwrap_or_default();
    let median = answer
        .median_cost
        .map(|cost| format!(", median {}", output::duration(cost)))
        .unwrap_or_default();
    let failures = if answer.failures > 0 {
        format!(", and failed {}", output::count(answer.failures, "time"))
    } else {
        String::new()
    };
    let fields = [
        (
            "workload",
            format!("{} {}", record.workload_id, record.workload_name),
        ),
        (
            "match",
            json::text(&answer.reason)
                .map_or_else(|| matched.clone(), |caveat| format!("{matched}: {caveat}")),
        ),
        (
            "time",
            format!(
                "{}{median} (this config was timed {}{failures})",
                records::time(record),
                output::count(answer.measurements, "time")
            ),
        ),
        ("config", compact(&record.config_json)),
        ("device", record.device.clone()),
        ("target", record.target.clone()),
        ("toolchain", record.toolchain.clone()),
        (
            "measured",
            record.timestamp.map(output::date).unwrap_or_default(),
        ),
        ("source", records::origin(&record.source, record.line)),
        ("record", record.id.clone()),
        ("revision", answer.revision().to_string()),
    ];
    output::table(
        &[],
        fields
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| vec![name.into(), text]),
    )
}
