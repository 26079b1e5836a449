//! `tunedb workloads` and `tunedb devices`.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Backend, Exit,
    args::AtArg,
    json,
    output::{self, or_dash},
};
use crate::{
    model::{json::without, limits::PAGE_ITEMS, shorten},
    wire::pb,
};

/// List workloads, with the ids that other commands take
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb workloads
  tunedb workloads --name conv2d --device jetson-nano")]
pub struct WorkloadsArgs {
    /// Only workloads whose name contains this
    #[arg(long)]
    name: Option<String>,
    /// The same as --name
    #[arg(value_name = "NAME", conflicts_with = "name")]
    part_of_name: Option<String>,
    /// Only this tuner, such as autotvm
    #[arg(long)]
    tuner: Option<String>,
    /// Count only records on this device
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    at: AtArg,
}

/// List devices and how many records each has
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tunedb devices --json")]
pub struct DevicesArgs {
    #[command(flatten)]
    at: AtArg,
}

#[derive(Serialize)]
struct Workload<'a> {
    id: &'a str,
    tuner: &'a str,
    name: &'a str,
    key: Option<Box<RawValue>>,
    variant: Option<&'a str>,
    records: u64,
    failures: u64,
    devices: &'a [String],
}

pub async fn workloads(args: WorkloadsArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.catalog();
    let mut request = pb::ListWorkloadsRequest {
        tuner: args.tuner.unwrap_or_default(),
        name: args.name.or(args.part_of_name).unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
        at: args.at.text,
    };
    loop {
        let page = client.list_workloads(request.clone()).await?.into_inner();
        if as_json {
            for pb::Workload { id, tuner, name, key_json, variant, records, failures, devices, .. } in &page.workloads {
                let (key, variant) = (json::value(key_json), json::text(variant));
                json::print(&Workload {
                    id,
                    tuner,
                    name,
                    key,
                    variant,
                    records: *records,
                    failures: *failures,
                    devices,
                })?;
            }
        } else if page.workloads.is_empty() {
            output::note("no workloads match");
        } else {
            let header = ["ID", "TUNER", "NAME", "RECORDS>", "FAILED>", "DEVICES", "ARGUMENTS"];
            output::table(&header, page.workloads.iter().map(workload_row))?;
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(Exit::Done);
        }
    }
}

fn workload_row(workload: &pb::Workload) -> Vec<String> {
    vec![
        workload.id.clone(),
        workload.tuner.clone(),
        shorten(&workload.name, 48).into(),
        workload.records.to_string(),
        workload.failures.to_string(),
        or_dash(&shorten(&workload.devices.join(","), 32)),
        shorten(&arguments(workload), 90).into(),
    ]
}

/// What tells a workload from others of its name, with little punctuation.
fn arguments(workload: &pb::Workload) -> String {
    let key = without(&workload.key_json, |c| c.is_ascii_whitespace()).replace("\"TENSOR\",", "").replace('"', "");
    let after_name = key.strip_prefix(&format!("[{},", workload.name)).and_then(|rest| rest.strip_suffix(']'));
    match after_name {
        Some(arguments) => arguments.into(),
        None if workload.tensors.is_empty() => key,
        None => workload
            .tensors
            .iter()
            .map(|tensor| format!("{}{:?}", tensor.dtype, tensor.shape).replace(' ', ""))
            .collect::<Vec<_>>()
            .join(" "),
    }
}

pub async fn devices(args: DevicesArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.catalog();
    let mut request =
        pb::ListDevicesRequest { page_size: PAGE_ITEMS as i32, page_token: String::new(), at: args.at.text };
    let mut rows = Vec::new();
    loop {
        let page = client.list_devices(request.clone()).await?.into_inner();
        for pb::Device { name, records, failures, workloads } in page.devices {
            if as_json {
                let device = json::text(&name);
                json::print(
                    &serde_json::json!({"device": device, "records": records, "failures": failures, "workloads": workloads}),
                )?;
            }
            let name = if name.is_empty() { "(unnamed)".into() } else { name };
            rows.push(vec![name, records.to_string(), failures.to_string(), workloads.to_string()]);
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    if !as_json {
        output::table(&["DEVICE", "RECORDS>", "FAILED>", "WORKLOADS>"], rows)?;
    }
    Ok(Exit::Done)
}
