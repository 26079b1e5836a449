//! `tunedb workloads`: lists workloads, and prints each page as it arrives.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Backend, Exit,
    args::At,
    json,
    output::{self, or_dash},
    pages::Pages,
    spelling,
};
use crate::{
    model::{limits::PAGE_ITEMS, shorten},
    tuners,
    wire::pb,
};

const TITLES: [&str; 8] = [
    "ID",
    "TUNER",
    "NAME",
    "RECORDS>",
    "FAILED>",
    "BEST>",
    "DEVICES",
    "ARGUMENTS",
];

/// How many rows a table has, unless the user says otherwise.
const TABLE_ROWS: usize = 100;

/// List workloads, with the ids that other commands take
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb workloads
  tunedb workloads --name conv2d --device jetson-nano

BEST is the time of the fastest winner, on any of the devices.")]
pub struct Args {
    /// Only workloads whose name contains this
    #[arg(long)]
    name: Option<String>,
    /// The same as --name
    #[arg(value_name = "NAME", conflicts_with = "name")]
    part_of_name: Option<String>,
    /// Only this tuner's workloads
    #[arg(long)]
    tuner: Option<String>,
    /// Count only records on this device
    #[arg(long)]
    device: Option<String>,
    /// List at most this many; 0 is all [default: 100, but all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    at: At,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let mut remaining = match args.limit {
        None if !as_json => TABLE_ROWS,
        None | Some(0) => usize::MAX,
        Some(limit) => limit,
    };
    let request = pb::ListWorkloadsRequest {
        tuner: args.tuner.unwrap_or_default(),
        name: args.name.or(args.part_of_name).unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        // One more than is wanted shows whether any are left out.
        page_size: remaining.saturating_add(1).min(PAGE_ITEMS) as i32,
        page_token: String::new(),
        at: args.at.revision,
        include_best: true,
    };
    let mut is_empty = true;
    let mut pages = Pages::new(&client, request.clone());
    while let Some(page) = pages.next().await? {
        is_empty &= page.is_empty();
        let shown = &page[..page.len().min(remaining)];
        remaining -= shown.len();
        if as_json {
            json::print_each(shown.iter().map(WorkloadJson::from))?;
        } else if !shown.is_empty() {
            output::table(&TITLES, shown.iter().map(row))?;
        }
        if shown.len() < page.len() {
            output::note(
                "there are more; --name, --tuner and --device choose, and --limit 0 lists all",
            );
            break;
        }
    }
    if is_empty && !as_json {
        let filter = pb::RecordFilter {
            tuner: request.tuner,
            name: request.name,
            device: request.device,
            ..Default::default()
        };
        spelling::note_no_match(&client, "workloads", Some(filter), request.at).await;
    }
    Ok(Exit::Done)
}

#[derive(Serialize)]
struct WorkloadJson<'a> {
    id: &'a str,
    tuner: &'a str,
    name: &'a str,
    key: Option<Box<RawValue>>,
    variant: Option<&'a str>,
    records: u64,
    failures: u64,
    devices: &'a [String],
    best_cost: Option<f64>,
    best_device: Option<&'a str>,
}

impl<'a> From<&'a pb::Workload> for WorkloadJson<'a> {
    fn from(workload: &'a pb::Workload) -> Self {
        Self {
            id: &workload.id,
            tuner: &workload.tuner,
            name: &workload.name,
            key: json::raw(&workload.key_json),
            variant: json::non_empty(&workload.variant),
            records: workload.records,
            failures: workload.failures,
            devices: &workload.devices,
            best_cost: workload.best_cost,
            best_device: json::non_empty(&workload.best_device),
        }
    }
}

fn row(workload: &pb::Workload) -> Vec<String> {
    let tensors = workload
        .tensors
        .iter()
        .map(|tensor| (tensor.dtype.as_str(), tensor.shape.as_slice()));
    let arguments = tuners::brief_arguments(&workload.name, &workload.key_json, tensors);
    let devices = workload.devices.join(",");
    vec![
        workload.id.clone(),
        workload.tuner.clone(),
        shorten(&workload.name, 48).into(),
        workload.records.to_string(),
        workload.failures.to_string(),
        workload.best_cost.map_or("-".into(), output::duration),
        or_dash(&shorten(&devices, 32)),
        shorten(&arguments, 90).into(),
    ]
}
