//! `tunedb workloads` and `tunedb devices`.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Backend, Exit,
    args::AtArg,
    json,
    output::{self, or_dash},
    pages,
};
use crate::{
    model::{limits::PAGE_ITEMS, shorten},
    tuners,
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

pub async fn workloads(
    args: WorkloadsArgs,
    backend: &Backend,
    as_json: bool,
) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.catalog();
    let request = pb::ListWorkloadsRequest {
        tuner: args.tuner.unwrap_or_default(),
        name: args.name.or(args.part_of_name).unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
        at: args.at.text,
    };
    pages::each(async |page_token| {
        let page = client
            .list_workloads(pb::ListWorkloadsRequest {
                page_token,
                ..request.clone()
            })
            .await?
            .into_inner();
        if as_json {
            for pb::Workload {
                id,
                tuner,
                name,
                key_json,
                variant,
                records,
                failures,
                devices,
                ..
            } in &page.workloads
            {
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
            let header = [
                "ID",
                "TUNER",
                "NAME",
                "RECORDS>",
                "FAILED>",
                "DEVICES",
                "ARGUMENTS",
            ];
            output::table(&header, page.workloads.iter().map(workload_row))?;
        }
        Ok(page.next_page_token)
    })
    .await?;
    Ok(Exit::Done)
}

fn workload_row(workload: &pb::Workload) -> Vec<String> {
    let tensors = workload
        .tensors
        .iter()
        .map(|tensor| (&*tensor.dtype, &*tensor.shape));
    vec![
        workload.id.clone(),
        workload.tuner.clone(),
        shorten(&workload.name, 48).into(),
        workload.records.to_string(),
        workload.failures.to_string(),
        or_dash(&shorten(&workload.devices.join(","), 32)),
        shorten(
            &tuners::brief_arguments(
                tuners::named(&workload.tuner),
                &workload.name,
                &workload.key_json,
                tensors,
            ),
            90,
        )
        .into(),
    ]
}

pub async fn devices(args: DevicesArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.catalog();
    let mut rows = Vec::new();
    pages::each(async |page_token| {
        let request = pb::ListDevicesRequest { page_size: PAGE_ITEMS as i32, page_token, at: args.at.text.clone() };
        let page = client.list_devices(request).await?.into_inner();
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
        Ok(page.next_page_token) }).await?;
    if !as_json {
        output::table(&["DEVICE", "RECORDS>", "FAILED>", "WORKLOADS>"], rows)?;
    }
    Ok(Exit::Done)
}
