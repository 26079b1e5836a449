//! `tunedb records`: lists records, and prints each page as it arrives.

use std::{collections::HashSet, io};

use super::{
    Backend, Exit,
    args::At,
    filters::Filters,
    json::{self, RecordJson},
    output::{self, or_dash},
    pages::Pages,
    spelling,
};
use crate::{
    model::{limits::PAGE_ITEMS, shorten},
    tuners,
    wire::pb,
};

/// Enough of a hash to tell it from others. `--json` has the whole code.
const SHOWN_CODE_BYTES: usize = 24;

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
    at: At,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    // The API takes 0 to mean no ranking at all, and would list every record.
    if args.top == Some(0) {
        return Ok(Exit::Done);
    }
    let request = pb::ListRecordsRequest {
        filter: Some(spelling::completed(&client, args.filters).await?),
        top: args.top.unwrap_or(0),
        page_size: PAGE_ITEMS as i32,
        at: args.at.revision,
        retracted: args.retracted,
        ..Default::default()
    };
    let mut devices = HashSet::new();
    let mut codes = HashSet::new();
    let mut pages = Pages::new(&client, request.clone());
    while let Some(records) = pages.next().await? {
        devices.extend(records.iter().map(|record| record.device.to_lowercase()));
        codes.extend(records.iter().map(|record| record.code.clone()));
        if as_json {
            json::print_each(records.iter().map(RecordJson::from))?;
        } else if !records.is_empty() {
            print_table(&records, args.retracted)?;
        }
    }
    if devices.is_empty() && !as_json && args.retracted {
        output::note("no records match");
    } else if devices.is_empty() && !as_json {
        let pb::ListRecordsRequest { filter, at, .. } = request;
        spelling::note_no_match(&client, "records", filter, at).await;
    } else if devices.len() > 1 && args.top.is_some() {
        output::note("note: these times are from several devices; --device picks one");
    }
    if codes.len() > 1 && args.top.is_some() {
        output::note("note: these times are of several versions of the kernel; --code picks one");
    }
    Ok(Exit::Done)
}

/// The table has a column for code only if some record has one.
fn print_table(records: &[pb::Record], are_retracted: bool) -> io::Result<()> {
    let has_code = records.iter().any(|record| !record.code.is_empty());
    let mut titles = vec!["ID", "WORKLOAD", "DEVICE"];
    if has_code {
        titles.push("CODE");
    }
    let last_title = if are_retracted {
        "RETRACTED BECAUSE"
    } else {
        "CONFIG"
    };
    titles.extend(["TIME>", "SOURCE", last_title]);
    output::table(&titles, records.iter().map(|record| row(record, has_code)))
}

fn row(record: &pb::Record, with_code: bool) -> Vec<String> {
    let file_name = record.source.rsplit('/').next().unwrap_or_default();
    let config_or_reason = if record.retraction_reason.is_empty() {
        let config = tuners::brief_config(tuners::named(&record.tuner), &record.config_json);
        shorten(&config, 80).into_owned()
    } else {
        record.retraction_reason.clone()
    };
    let mut cells = vec![
        record.id.clone(),
        record.workload_id.clone(),
        or_dash(&record.device),
    ];
    if with_code {
        cells.push(or_dash(&shorten(&record.code, SHOWN_CODE_BYTES)));
    }
    cells.extend([
        output::record_time(record),
        output::file_and_line(file_name, record.line),
        config_or_reason,
    ]);
    cells
}
