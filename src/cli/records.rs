//! `tunedb records`.

use std::collections::HashSet;

use super::{
    Backend, Exit,
    args::{AtArg, Filters},
    json,
    output::{self, or_dash},
    pages,
};
use crate::{
    model::{limits::PAGE_ITEMS, shorten},
    tuners,
    wire::pb,
};

/// List records: history, or a workload's fastest
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb records --workload 3fa9 --top 5
  tunedb records --device jetson-nano --status failed --since 2024-05-01
  tunedb records --source conv2d.log --json")]
pub struct Args {
    /// List only the K fastest, leaving out failed records
    #[arg(long, value_name = "K", requires = "workload")]
    top: Option<u32>,
    /// List retracted records instead, with the reason
    #[arg(long)]
    retracted: bool,
    #[command(flatten)]
    at: AtArg,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.records();
    // In a request, 0 means that there is no ranking at all.
    if args.top == Some(0) {
        return Ok(Exit::Done);
    }
    let request = pb::ListRecordsRequest {
        filter: Some(args.filters.into()),
        top: args.top.unwrap_or(0),
        page_size: PAGE_ITEMS as i32,
        at: args.at.text,
        retracted: args.retracted,
        ..Default::default()
    };
    let last_title = if args.retracted {
        "RETRACTED BECAUSE"
    } else {
        "CONFIG"
    };
    let mut devices = HashSet::new();
    pages::each(async |page_token| {
        let page = client
            .list_records(pb::ListRecordsRequest {
                page_token,
                ..request.clone()
            })
            .await?
            .into_inner();
        devices.extend(
            page.records
                .iter()
                .map(|record| record.device.to_lowercase()),
        );
        if as_json {
            page.records
                .iter()
                .try_for_each(|record| json::print(&json::Record::from(record)))?;
        } else if !page.records.is_empty() {
            output::table(
                &["ID", "WORKLOAD", "DEVICE", "TIME>", "SOURCE", last_title],
                page.records.iter().map(row),
            )?;
        }
        Ok(page.next_page_token)
    })
    .await?;
    if devices.is_empty() && !as_json {
        output::note("no records match");
    } else if devices.len() > 1 && args.top.is_some() {
        output::note("note: these times are from several devices; --device picks one");
    }
    Ok(Exit::Done)
}

pub fn time(record: &pb::Record) -> String {
    match (record.mean_cost, record.status(), record.error_no()) {
        (Some(cost), ..) => output::duration(cost),
        (None, pb::Status::Untimed, _) => "untimed".into(),
        (None, _, 0) => "failed".into(),
        (None, _, number) => format!("failed ({number})"),
    }
}

pub fn origin(source: &str, line: u64) -> String {
    if line > 0 {
        format!("{source}:{line}")
    } else {
        source.into()
    }
}

fn row(record: &pb::Record) -> Vec<String> {
    let file = record.source.rsplit('/').next().unwrap_or_default();
    let last = json::text(&record.retraction_reason).map_or_else(
        || {
            shorten(
                &tuners::brief_config(tuners::named(&record.tuner), &record.config_json),
                80,
            )
            .into()
        },
        str::to_owned,
    );
    vec![
        record.id.clone(),
        record.workload_id.clone(),
        or_dash(&record.device),
        time(record),
        origin(file, record.line),
        last,
    ]
}
