//! `tunedb log`: who changed what and when, the newest first.

use itertools::Itertools;
use serde::Serialize;

use super::{
    Backend, Exit,
    ban::BanJson,
    filters::parse_time,
    json,
    output::{self, or_dash},
    pages::Pages,
    revert::{RevertedJson, RevisionRange},
};
use crate::{
    model::limits::PAGE_ITEMS,
    wire::{log_words::describe_entry, pb},
};

/// How many entries a table has unless `--limit` says.
const TABLE_ENTRIES: usize = 50;

/// Show who changed what and when
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb log
  tunedb log --token-id 5c1f09a7e3b2 --since 2026-03-01
  tunedb log --action retract --json
  tunedb log 120..140")]
pub struct Args {
    /// Only this revision, or only those from FIRST..LAST
    #[arg(value_name = "REVISION")]
    revisions: Option<RevisionRange>,
    /// Only what the token of this id did
    #[arg(long, value_name = "ID")]
    token_id: Option<String>,
    /// Only this kind of write, such as submit, import, relabel, retract, ban or revert
    #[arg(long)]
    action: Option<String>,
    /// Only revisions made at or after this: a date, a time (UTC unless it says) or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<f64>,
    /// Only revisions made before this
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<f64>,
    /// At most this many entries; 0 for all [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut wanted = match args.limit {
        None if !as_json => TABLE_ENTRIES,
        None | Some(0) => usize::MAX,
        Some(limit) => limit,
    };
    let request = pb::ListRevisionsRequest {
        // One more than is wanted shows whether there are older ones.
        page_size: wanted.saturating_add(1).min(PAGE_ITEMS) as i32,
        page_token: String::new(),
        token_id: args.token_id.unwrap_or_default(),
        action: args.action.unwrap_or_default(),
        first_revision: args.revisions.map(|revisions| revisions.first),
        last_revision: args.revisions.map(|revisions| revisions.last),
        since: args.since,
        until: args.until,
    };
    let client = backend.connect().await?;
    let mut pages = Pages::new(&client, request);
    let mut rows = Vec::new();
    let mut has_more = false;
    while !has_more && let Some(mut page) = pages.next().await? {
        has_more = page.len() > wanted;
        page.truncate(wanted);
        wanted -= page.len();
        if as_json {
            json::print_each(page.iter().map(EntryJson::from))?;
        } else {
            rows.extend(page.iter().map(row));
        }
    }
    if !as_json {
        let titles = ["REVISION>", "TIME", "TOKEN", "NAME", "ACTION", "CHANGE"];
        output::table(&titles, rows)?;
    }
    if has_more && args.limit.is_none() {
        output::note("there are older entries; --limit 0 shows them all");
    }
    Ok(Exit::Done)
}

fn row(entry: &pb::LogEntry) -> Vec<String> {
    vec![
        entry.revision().to_string(),
        entry.time.map_or("-".into(), output::date),
        or_dash(&entry.token_id),
        or_dash(&entry.token_name),
        entry.action.clone(),
        or_dash(&describe_entry(entry)),
    ]
}

#[derive(Serialize)]
struct EntryJson<'a> {
    revision: u64,
    time: Option<f64>,
    token_id: Option<&'a str>,
    token_name: Option<&'a str>,
    action: &'a str,
    shared: bool,
    added: u64,
    relabelled: u64,
    retracted: u64,
    restored: u64,
    renewed: u64,
    purged: u64,
    source: Option<&'a str>,
    label: Option<&'a str>,
    reason: Option<&'a str>,
    banned: Vec<BanJson<'a>>,
    unbanned: Vec<BanJson<'a>>,
    aliased: Vec<AliasJson<'a>>,
    unaliased: Vec<AliasJson<'a>>,
    workload_id: Option<&'a str>,
    reverted: Option<RevertedJson<'a>>,
}

#[derive(Serialize)]
struct AliasJson<'a> {
    device: &'a str,
    alias: &'a str,
}

impl<'a> From<&'a pb::LogEntry> for EntryJson<'a> {
    fn from(entry: &'a pb::LogEntry) -> Self {
        let pair = |names: &'a pb::DeviceAlias| AliasJson {
            device: &names.device,
            alias: &names.alias,
        };
        Self {
            revision: entry.revision(),
            time: entry.time,
            token_id: json::non_empty(&entry.token_id),
            token_name: json::non_empty(&entry.token_name),
            action: &entry.action,
            shared: entry.shared(),
            added: entry.added(),
            relabelled: entry.relabelled(),
            retracted: entry.retracted(),
            restored: entry.restored(),
            renewed: entry.renewed(),
            purged: entry.purged(),
            source: json::non_empty(&entry.source),
            label: json::non_empty(&entry.label),
            reason: json::non_empty(&entry.reason),
            banned: entry.banned.iter().map_into().collect(),
            unbanned: entry.unbanned.iter().map_into().collect(),
            aliased: entry.aliased.iter().map(pair).collect(),
            unaliased: entry.unaliased.iter().map(pair).collect(),
            workload_id: json::non_empty(&entry.workload_id),
            reverted: entry.reverted.as_ref().map(RevertedJson::from),
        }
    }
}
