//! `tunedb workloads`: lists workloads, and prints each page as it arrives.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Backend, Exit,
    args::At,
    json,
    output::{self, or_dash},
    pages::Pages,
};
use crate::{
    model::{limits::PAGE_ITEMS, shorten},
    tuners,
    wire::pb,
};

const TITLES: [&str; 7] = [
    "ID",
    "TUNER",
    "NAME",
    "RECORDS>",
    "FAILED>",
    "DEVICES",
    "ARGUMENTS",
];

/// List workloads, with the ids that other commands take
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb workloads
  tunedb workloads --name conv2d --device jetson-nano")]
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
    #[command(flatten)]
    at: At,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let request = pb::ListWorkloadsRequest {
        tuner: args.tuner.unwrap_or_default(),
        name: args.name.or(args.part_of_name).unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
        at: args.at.revision,
    };
    let mut pages = Pages::new(&client, request);
    while let Some(workloads) = pages.next().await? {
        if as_json {
            json::print_each(workloads.iter().map(WorkloadJson::from))?;
        } else if workloads.is_empty() {
            output::note("no workloads match");
        } else {
            output::table(&TITLES, workloads.iter().map(row))?;
        }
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
        or_dash(&shorten(&devices, 32)),
        shorten(&arguments, 90).into(),
    ]
}
