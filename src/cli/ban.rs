//! `tunedb ban`, `tunedb unban` and `tunedb bans`: keep a config out of every answer.

use std::io;

use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::{
    Backend, Exit,
    args::{self, At},
    json,
    output::{self, count, or_dash},
    pages,
};
use crate::{
    model::shorten,
    wire::{
        log_words::{key_of, workloads_of},
        pb::{self, workload_ref::By},
    },
};

const TITLES: [&str; 5] = ["REVISION>", "TUNER", "WORKLOADS", "CONFIG", "REASON"];
/// How much of a config a table shows.
const SHOWN_BYTES: usize = 120;

/// Keep a config from winning or being suggested, on any device; `unban` undoes it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb ban --workload 3fa9 --config '{\"tile\": 8}' --reason 'computes wrong results'
  tunedb ban --name gemm --config '{\"tile\": 8}' --reason 'crashes the driver'")]
pub struct BanArgs {
    #[command(flatten)]
    subject: Subject,
    /// Why, for whoever finds it later
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

/// Lift a ban, named as it was made
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb bans
  tunedb unban --workload 3fa9 --config '{\"tile\": 8}'")]
pub struct UnbanArgs {
    #[command(flatten)]
    subject: Subject,
}

/// List the bans that are in force
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb bans
  tunedb bans --at release-1.4 --json")]
pub struct ListArgs {
    #[command(flatten)]
    at: At,
}

#[derive(clap::Args)]
struct Subject {
    /// One workload: its id, a prefix of the id, or its key as JSON, which need not be stored
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    #[arg(required_unless_present = "name")]
    workload: Option<By>,
    /// The workload's tuner, if several could have its key
    #[arg(long, conflicts_with = "name")]
    tuner: Option<String>,
    /// Every workload whose name contains this, also those that are stored later
    #[arg(long, conflicts_with = "workload")]
    name: Option<String>,
    /// The whole config, as `best` and `records` print it
    #[arg(long, value_name = "JSON")]
    config: String,
}

impl Subject {
    fn workload(&self) -> Option<pb::WorkloadRef> {
        let by = self.workload.clone()?;
        Some(args::workload_ref(by, self.tuner.as_deref()))
    }
}

pub async fn ban(args: BanArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::BanConfigRequest {
        workload: args.subject.workload(),
        name: args.subject.name.unwrap_or_default(),
        config_json: args.subject.config,
        reason: args.reason,
    };
    let client = backend.connect().await?;
    let reply = client.records().ban_config(request).await?.into_inner();
    show_ban(&reply, as_json)?;
    if reply.workloads() == 0 {
        output::warning("no such workload is stored yet; `tunedb workloads` lists those that are");
    } else if reply.records() == 0 {
        output::warning(
            "no stored record has this config; a ban needs the whole config, \
             as `tunedb records --json` prints it",
        );
    }
    Ok(Exit::Done)
}

fn show_ban(reply: &pb::BanConfigResponse, as_json: bool) -> io::Result<()> {
    let revision = reply.revision();
    if as_json {
        return json::print(&json!({
            "added": reply.added(),
            "workloads": reply.workloads(),
            "records": reply.records(),
            "revision": revision,
        }));
    }
    let reach = reach(reply.records(), reply.workloads());
    if reply.added() {
        output::line(format_args!("banned at revision {revision}: {reach}"))
    } else {
        output::line(format_args!("banned already: {reach}"))
    }
}

pub async fn unban(args: UnbanArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::UnbanConfigRequest {
        workload: args.subject.workload(),
        name: args.subject.name.unwrap_or_default(),
        config_json: args.subject.config,
    };
    let client = backend.connect().await?;
    let reply = client.records().unban_config(request).await?.into_inner();
    show_unban(&reply, as_json)?;
    if reply.lifted() == 0 {
        output::warning("no such ban is in force; `tunedb bans` lists those that are");
    }
    for ban in &reply.remaining {
        let workloads = workloads_of(ban);
        output::note(format_args!("the config is still banned for {workloads}"));
    }
    Ok(Exit::Done)
}

fn show_unban(reply: &pb::UnbanConfigResponse, as_json: bool) -> io::Result<()> {
    let revision = reply.revision();
    if as_json {
        return json::print(&json!({
            "lifted": reply.lifted(),
            "workloads": reply.workloads(),
            "records": reply.records(),
            "revision": revision,
        }));
    }
    let lifted = count(reply.lifted(), "ban");
    if reply.lifted() == 0 {
        return output::line(format_args!("lifted {lifted}"));
    }
    let reach = reach(reply.records(), reply.workloads());
    output::line(format_args!(
        "lifted {lifted} at revision {revision}: {reach}"
    ))
}

fn reach(records: u64, workloads: u64) -> String {
    let records = count(records, "stored record");
    format!("{records} of {}", count(workloads, "workload"))
}

pub async fn list(args: ListArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::ListBansRequest {
        at: args.at.revision,
        ..Default::default()
    };
    let bans = pages::all(&backend.connect().await?, request).await?;
    if as_json {
        json::print_each(bans.iter().map(BanJson::from))?;
    } else {
        output::table(&TITLES, bans.iter().map(row))?;
    }
    Ok(Exit::Done)
}

#[derive(Serialize)]
pub struct BanJson<'a> {
    workload: Option<Box<RawValue>>,
    tuner: Option<&'a str>,
    variant: Option<&'a str>,
    name: Option<&'a str>,
    config: Option<Box<RawValue>>,
    reason: &'a str,
    revision: Option<u64>,
}

impl<'a> From<&'a pb::Ban> for BanJson<'a> {
    fn from(ban: &'a pb::Ban) -> Self {
        let workload = ban.workload.as_ref();
        Self {
            workload: key_of(ban).and_then(json::raw),
            tuner: workload.and_then(|workload| json::non_empty(&workload.tuner)),
            variant: workload.and_then(|workload| json::non_empty(workload.variant())),
            name: json::non_empty(&ban.name),
            config: json::raw(&ban.config_json),
            reason: &ban.reason,
            revision: ban.revision,
        }
    }
}

fn row(ban: &pb::Ban) -> Vec<String> {
    let tuner = ban.workload.as_ref().map_or("", |workload| &workload.tuner);
    vec![
        ban.revision().to_string(),
        or_dash(tuner),
        workloads_of(ban),
        shorten(&ban.config_json, SHOWN_BYTES).into(),
        ban.reason.clone(),
    ]
}
