//! `tunedb sources`: lists the files and runs that have records, and marks those with no label.

use serde_json::{Value, json};

use super::{
    Backend, Exit,
    args::At,
    filters::Filters,
    json,
    output::{self, count, or_dash},
    pages::Pages,
    spelling,
};
use crate::{
    model::{limits::PAGE_ITEMS, shorten},
    wire::pb,
};

const TITLES: [&str; 7] = [
    "RECORDS>",
    "FAILED>",
    "SHARED>",
    "TUNER",
    "DEVICE",
    "LAST MEASURED",
    "SOURCE",
];

/// List the files and runs that records came from, and mark those that name no device
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb sources
  tunedb sources --unnamed
  tunedb sources --source logs/ --device jetson-nano --json

SHARED counts a file's other entries, which another source stored first.")]
pub struct Args {
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let request = pb::ListSourcesRequest {
        filter: Some(spelling::completed(&client, args.filters).await?),
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
        at: args.at.revision,
    };
    let mut is_empty = true;
    let mut unlabelled = 0;
    let mut pages = Pages::new(&client, request.clone());
    while let Some(sources) = pages.next().await? {
        is_empty &= sources.is_empty();
        unlabelled += sources.iter().filter(|own| own.unnamed > 0).count();
        if as_json {
            json::print_each(sources.iter().map(to_json))?;
        } else if !sources.is_empty() {
            output::table(&TITLES, sources.iter().map(row))?;
        }
    }
    if is_empty {
        spelling::note_no_match(&client, "sources", request.filter, request.at).await;
    } else if unlabelled > 0 && !as_json {
        output::note(format_args!(
            "{} with unlabelled records; `tunedb relabel --source S --unnamed --device D` \
             names the hardware",
            count(unlabelled as u64, "source")
        ));
    }
    Ok(Exit::Done)
}

fn to_json(source: &pb::Source) -> Value {
    json!({
        "source": source.name,
        "records": source.records,
        "failures": source.failures,
        "unnamed": source.unnamed,
        "shared": source.shared,
        "tuners": source.tuners,
        "devices": source.devices,
        "toolchains": source.toolchains,
        "last_time": source.last_time,
    })
}

fn row(source: &pb::Source) -> Vec<String> {
    let named = source.devices.join(",");
    let named = shorten(&named, 40);
    let devices = match source.unnamed {
        0 => or_dash(&named),
        _ if named.is_empty() => "(unlabelled)".into(),
        records => format!("{named} ({records} unlabelled)"),
    };
    vec![
        source.records.to_string(),
        source.failures.to_string(),
        source.shared.to_string(),
        shorten(&source.tuners.join(","), 32).into(),
        devices,
        output::date(source.last_time),
        or_dash(&source.name),
    ]
}
