//! `tunedb watch`.

use std::{io, time::Duration};

use serde::Serialize;

use super::{Backend, Exit, args, json, output, records};
use crate::{
    client::{Client, is_outage},
    model::{json::compact, shorten},
    wire::pb::{self, workload_ref::By},
};

const RECONNECT_EVERY: Duration = Duration::from_millis(500);

/// Print each change of a best config as it happens
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb watch --device jetson-nano
  tunedb watch --after release-1.3 --until release-1.4 --json

It goes on where it was when a server comes back. To go on in a new process, give the last line's `resume_after`
as --after.")]
pub struct Args {
    /// Start after this revision or snapshot; 0 replays everything [default: the latest]
    #[arg(long, value_name = "REV", visible_alias = "at")]
    after: Option<String>,
    /// End after this revision or snapshot [default: never]
    #[arg(long, value_name = "REV")]
    until: Option<String>,
    /// Only this workload, which need not be stored yet: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::workload)]
    workload: Option<By>,
    /// Only this tuner, such as autotvm
    #[arg(long)]
    tuner: Option<String>,
    /// Only workloads whose name contains this
    #[arg(long)]
    name: Option<String>,
    /// Only targets of this kind that have these options
    #[arg(long)]
    target: Option<String>,
    /// Only this device
    #[arg(long)]
    device: Option<String>,
    /// Only this toolchain's records
    #[arg(long)]
    toolchain: Option<String>,
}

/// How far the output has come.
#[derive(Default)]
struct Progress {
    resume_after: Option<u64>,
    /// How many changes after that revision have been printed. A resumed watch sends them again.
    printed: usize,
    connected: bool,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut request = pb::WatchBestRequest {
        workload: args
            .workload
            .map(|by| args::workload_ref(by, args.tuner.as_deref())),
        tuner: args.tuner.unwrap_or_default(),
        name: args.name.unwrap_or_default(),
        target: args.target.unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        toolchain: args.toolchain.unwrap_or_default(),
        after: args.after.unwrap_or_default(),
        until: args.until.unwrap_or_default(),
        include_original: false,
    };
    let (client, mut progress) = (backend.existing().await?, Progress::default());
    loop {
        let Err(error) = follow(&client, request.clone(), &mut progress, as_json).await else {
            return Ok(Exit::Done);
        };
        let Some(revision) = progress
            .resume_after
            .filter(|_| error.downcast_ref().is_some_and(is_outage))
        else {
            return Err(error);
        };
        if std::mem::take(&mut progress.connected) {
            output::note(format_args!(
                "the watch was cut off, and will resume: {}",
                output::explain(&error)
            ));
        }
        request.after = revision.to_string();
        tokio::time::sleep(RECONNECT_EVERY).await;
    }
}

async fn follow(
    client: &Client,
    request: pb::WatchBestRequest,
    progress: &mut Progress,
    as_json: bool,
) -> anyhow::Result<()> {
    let mut events = client.records().watch_best(request).await?.into_inner();
    let mut received = 0;
    while let Some(event) = events.message().await? {
        let resume_after = event.resume_after();
        if !std::mem::replace(&mut progress.connected, true) {
            output::note(format_args!("watching after revision {resume_after}"));
        }
        if let Some(change) = &event.change {
            received += 1;
            if received > progress.printed {
                show(change, resume_after, as_json)?;
                progress.printed = received;
            }
        }
        if progress.resume_after.replace(resume_after) != Some(resume_after) {
            let begun = event
                .change
                .is_some_and(|change| change.revision > resume_after);
            (received, progress.printed) = (begun.into(), begun.into());
        }
    }
    Ok(())
}

#[derive(Serialize)]
struct Change<'a> {
    revision: u64,
    resume_after: u64,
    workload_id: &'a str,
    tuner: &'a str,
    workload_name: &'a str,
    target: &'a str,
    device: Option<&'a str>,
    record: Option<json::Record<'a>>,
    previous: Option<json::Record<'a>>,
}

fn show(change: &pb::BestChange, resume_after: u64, as_json: bool) -> io::Result<()> {
    let pb::BestChange {
        revision,
        record,
        previous,
    } = change;
    let Some(place) = record.as_ref().or(previous.as_ref()) else {
        return Ok(());
    };
    if as_json {
        return json::print(&Change {
            revision: *revision,
            resume_after,
            workload_id: &place.workload_id,
            tuner: &place.tuner,
            workload_name: &place.workload_name,
            target: &place.target,
            device: json::text(&place.device),
            record: record.as_ref().map(Into::into),
            previous: previous.as_ref().map(Into::into),
        });
    }
    let [before, after] =
        [previous, record].map(|record| record.as_ref().map_or("none".into(), records::time));
    let config = record
        .as_ref()
        .map(|record| compact(&record.config_json))
        .unwrap_or_default();
    let (id, name, device) = (
        &place.workload_id,
        &place.workload_name,
        output::or_dash(&place.device),
    );
    output::line(format_args!(
        "{revision}  {id} {name}  {device}  {before} -> {after}  {}",
        shorten(&config, 80)
    ))
}
