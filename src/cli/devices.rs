//! `tunedb devices`: lists the devices that have records.

use serde_json::{Value, json};

use super::{Backend, Exit, args::At, json, output, pages};
use crate::{model::limits::PAGE_ITEMS, wire::pb};

/// List devices and how many records each has
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tunedb devices --json")]
pub struct Args {
    #[command(flatten)]
    at: At,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let request = pb::ListDevicesRequest {
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
        at: args.at.revision,
    };
    let devices = pages::all(&client, request).await?;
    if as_json {
        json::print_each(devices.iter().map(to_json))?;
    } else {
        let titles = ["DEVICE", "RECORDS>", "FAILED>", "WORKLOADS>"];
        output::table(&titles, devices.iter().map(row))?;
    }
    Ok(Exit::Done)
}

fn to_json(device: &pb::Device) -> Value {
    json!({
        "device": json::non_empty(&device.name),
        "records": device.records,
        "failures": device.failures,
        "workloads": device.workloads,
    })
}

fn row(device: &pb::Device) -> Vec<String> {
    let name = json::non_empty(&device.name).unwrap_or("(unnamed)");
    vec![
        name.to_owned(),
        device.records.to_string(),
        device.failures.to_string(),
        device.workloads.to_string(),
    ]
}
