//! `tunedb revert`: makes a revision that undoes earlier ones.

use std::str::FromStr;

use clap::{ArgGroup, builder::NonEmptyStringValueParser};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Backend, Exit,
    filters::parse_time,
    json,
    output::{self, count},
};
use crate::wire::{log_words::describe_reverted, pb};

/// Undo a revision, or everything that a token did
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("what").args(["revisions", "token_id"]).required(true).multiple(true),
    after_help = "\
Examples:
  tunedb revert 132 --dry-run
  tunedb revert 120..140
  tunedb revert --token-id 5c1f09a7e3b2 --since 2026-03-01

What a later revision has changed again is left as it is. The exit status is then 3."
)]
pub struct Args {
    /// The revision, as `tunedb log` shows it, or those from FIRST..LAST
    #[arg(value_name = "REVISION")]
    revisions: Option<RevisionRange>,
    /// Undo only what the token of this id did; with no revision, all that it did
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    token_id: Option<String>,
    /// Only revisions made at or after this: a date, a time (UTC unless it says) or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "revisions")]
    since: Option<f64>,
    /// Only revisions made before this
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "revisions")]
    until: Option<f64>,
    /// Undo the revisions even if several tokens have a part in them
    #[arg(long, conflicts_with = "token_id")]
    all_tokens: bool,
    /// Count, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// One revision, or several with both ends included.
#[derive(Clone, Copy)]
pub struct RevisionRange {
    pub first: u64,
    pub last: u64,
}

impl FromStr for RevisionRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match (first.parse(), last.parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err("give a revision such as 12, or the first and the last as in 12..15"),
        }
    }
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::RevertRevisionRequest {
        revision: args.revisions.map(|revisions| revisions.first),
        last_revision: args.revisions.map(|revisions| revisions.last),
        token_id: args.token_id.unwrap_or_default(),
        since: args.since,
        until: args.until,
        all_tokens: args.all_tokens,
        dry_run: args.dry_run,
    };
    let client = backend.connect().await?;
    let reply = client.admin().revert_revision(request).await?.into_inner();
    if as_json {
        json::print(&to_json(&reply, args.dry_run))?;
    } else {
        output::line(sentence(&reply, args.dry_run))?;
    }
    reply.warnings.iter().for_each(output::warning);
    Ok(Exit::incomplete_if(!reply.warnings.is_empty()))
}

fn to_json(reply: &pb::RevertRevisionResponse, dry_run: bool) -> Value {
    json!({
        "revision": reply.revision(),
        "changed": reply.changed(),
        "dry_run": dry_run,
        "reverted": reply.reverted.as_ref().map(RevertedJson::from),
        "retracted": reply.retracted(),
        "restored": reply.restored(),
        "relabelled": reply.relabelled(),
        "renewed": reply.renewed(),
        "bans": reply.bans(),
        "aliases": reply.aliases(),
        "tensors": reply.tensors(),
        "files": reply.files(),
        "left": reply.left(),
        "purged": reply.purged(),
        "warnings": reply.warnings,
    })
}

fn sentence(reply: &pb::RevertRevisionResponse, dry_run: bool) -> String {
    let revisions = reply.reverted.as_ref().map(describe_reverted);
    let revisions = revisions.unwrap_or_default();
    if !reply.changed() {
        return format!("changed nothing: there is no more to undo of {revisions}");
    }
    let parts = [
        ("retracted", reply.retracted(), "record"),
        ("restored", reply.restored(), "record"),
        ("relabelled", reply.relabelled(), "record"),
        ("put back the turn of", reply.renewed(), "record"),
        ("lifted or remade", reply.bans(), "ban"),
        ("parted or joined", reply.aliases(), "name"),
        ("put back the tensors of", reply.tensors(), "workload"),
        ("put back the entries of", reply.files(), "file"),
    ];
    let done = parts.iter().filter(|(_, number, _)| *number > 0);
    let done = done.map(|(verb, number, noun)| format!("{verb} {}", count(*number, noun)));
    let done = done.collect_vec().join(", ");
    if dry_run {
        format!("would have undone {revisions}: {done}")
    } else {
        let revision = reply.revision();
        format!("undid {revisions} at revision {revision}: {done}")
    }
}

#[derive(Serialize)]
pub struct RevertedJson<'a> {
    first: u64,
    last: u64,
    token_id: Option<&'a str>,
}

impl<'a> From<&'a pb::RevertedRevisions> for RevertedJson<'a> {
    fn from(reverted: &'a pb::RevertedRevisions) -> Self {
        Self {
            first: reverted.first(),
            last: reverted.last(),
            token_id: json::non_empty(&reverted.token_id),
        }
    }
}
