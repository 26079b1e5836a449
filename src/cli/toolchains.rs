//! `tunedb toolchains`: lists the toolchains that have records.

use serde_json::{Value, json};

use super::{
    Backend, Exit,
    args::At,
    filters::Filters,
    json,
    output::{self, or_dash},
    pages::Pages,
    spelling,
};
use crate::{
    model::{limits::PAGE_ITEMS, shorten},
    wire::pb,
};

const TITLES: [&str; 6] = [
    "RECORDS>",
    "FAILED>",
    "WORKLOADS>",
    "TUNER",
    "DEVICE",
    "TOOLCHAIN",
];

/// List toolchains, and what was measured under each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb toolchains
  tunedb toolchains --device gfx942 --json
  tunedb toolchains --toolchain rocblas

Here --toolchain lists every toolchain that it is a part of.")]
pub struct Args {
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let filter = pb::RecordFilter::from(args.filters);
    let request = pb::ListToolchainsRequest {
        filter: Some(pb::RecordFilter {
            toolchain: String::new(),
            ..filter.clone()
        }),
        name: filter.toolchain.clone(),
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
        at: args.at.revision.clone(),
    };
    let client = backend.connect().await?;
    let mut is_empty = true;
    let mut pages = Pages::new(&client, request);
    while let Some(mut toolchains) = pages.next().await? {
        toolchains.retain(|toolchain| toolchain.records > 0);
        is_empty &= toolchains.is_empty();
        if as_json {
            json::print_each(toolchains.iter().map(to_json))?;
        } else if !toolchains.is_empty() {
            output::table(&TITLES, toolchains.iter().map(row))?;
        }
    }
    if is_empty {
        spelling::note_no_match(&client, "toolchains", Some(filter), args.at.revision).await;
    }
    Ok(Exit::Done)
}

fn to_json(toolchain: &pb::Toolchain) -> Value {
    json!({
        "toolchain": json::non_empty(&toolchain.name),
        "records": toolchain.records,
        "failures": toolchain.failures,
        "workloads": toolchain.workloads,
        "tuners": toolchain.tuners,
        "devices": toolchain.devices,
    })
}

fn row(toolchain: &pb::Toolchain) -> Vec<String> {
    vec![
        toolchain.records.to_string(),
        toolchain.failures.to_string(),
        toolchain.workloads.to_string(),
        shorten(&toolchain.tuners.join(","), 32).into(),
        or_dash(&shorten(&toolchain.devices.join(","), 40)),
        json::non_empty(&toolchain.name).unwrap_or("(none)").into(),
    ]
}
