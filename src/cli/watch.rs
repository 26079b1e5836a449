//! `tunedb watch`: prints each change of a winner once, even if the server goes away meanwhile.

use std::{io, time::Duration};

use serde::Serialize;
use tokio::time::sleep;

use super::{
    Backend, Exit,
    args::{self, RankFlag},
    json::{self, RecordJson},
    output::{self, or_dash},
    spelling,
};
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
  tunedb watch --name conv2d --rank stable
  tunedb watch --after release-1.3 --until release-1.4 --json

It goes on where it was when a server comes back. To go on in a new process, \
give the last line's `resume_after`
as --after.")]
pub struct Args {
    /// Start after this revision or snapshot; 0 replays everything [default: the latest]
    #[arg(long, value_name = "REV", visible_alias = "at")]
    after: Option<String>,
    /// End after this revision or snapshot [default: never]
    #[arg(long, value_name = "REV")]
    until: Option<String>,
    /// Only this workload, which need not be stored yet: its id, a prefix of the id, or its key as
    /// JSON
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    workload: Option<By>,
    /// Only this tuner, as `tunedb workloads` names it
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
    /// Only this version of the kernel [default: the one that each device stored last]
    #[arg(long)]
    code: Option<String>,
    /// How configs are ranked [default: lowest]
    #[arg(long, ignore_case = true)]
    rank: Option<RankFlag>,
}

impl From<Args> for pb::WatchBestRequest {
    fn from(args: Args) -> Self {
        // Every flag and field is named, so that a new one cannot be left out.
        let Args {
            after,
            until,
            workload,
            tuner,
            name,
            target,
            device,
            toolchain,
            code,
            rank,
        } = args;
        Self {
            workload: workload.map(|by| args::workload_ref(by, tuner.as_deref())),
            tuner: tuner.unwrap_or_default(),
            name: name.unwrap_or_default(),
            target: target.unwrap_or_default(),
            device: device.unwrap_or_default(),
            toolchain: toolchain.unwrap_or_default(),
            code: code.unwrap_or_default(),
            rank: rank.map_or(pb::Rank::Unspecified.into(), |rank| rank as i32),
            after: after.unwrap_or_default(),
            until: until.unwrap_or_default(),
            include_original: false,
        }
    }
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let mut request = pb::WatchBestRequest::from(args);
    // A watch may wait for a toolchain that is not stored yet, so it takes no part for the whole.
    let names = spelling::toolchains_named(&client, request.toolchain.trim()).await?;
    if let Some(whole) = names.iter().find(|name| *name != request.toolchain.trim()) {
        output::warning(format_args!(
            "no record has this toolchain yet; a watch needs the whole name, such as {whole:?}"
        ));
    }
    let mut watcher = Watcher {
        as_json,
        resume_after: None,
        printed: 0,
        is_connected: false,
    };
    while let Err(error) = watcher.print_stream(&client, request.clone()).await {
        let may_resume = error.downcast_ref().is_some_and(is_outage);
        match watcher.resume_after {
            Some(revision) if may_resume => request.after = revision.to_string(),
            _ => return Err(error),
        }
        if watcher.is_connected {
            watcher.is_connected = false;
            let cause = output::explain(&error);
            output::note(format_args!(
                "the watch was cut off, and will resume: {cause}"
            ));
        }
        sleep(RECONNECT_EVERY).await;
    }
    Ok(Exit::Done)
}

/// Prints changes, and remembers from one connection to the next how far it has come.
struct Watcher {
    as_json: bool,
    /// Every change up to this revision has been printed. `None` until the first event.
    resume_after: Option<u64>,
    /// How many later changes have been printed too. A resumed watch sends those again.
    printed: usize,
    is_connected: bool,
}

impl Watcher {
    /// Prints the changes from one call, until it ends or fails.
    async fn print_stream(
        &mut self,
        client: &Client,
        request: pb::WatchBestRequest,
    ) -> anyhow::Result<()> {
        let mut events = client.records().watch_best(request).await?.into_inner();
        // How many changes after `self.resume_after` this call has sent.
        let mut received = 0;
        while let Some(event) = events.message().await? {
            let resume_after = event.resume_after();
            if !self.is_connected {
                self.is_connected = true;
                output::note(format_args!("watching after revision {resume_after}"));
            }
            if let Some(change) = &event.change {
                received += 1;
                if received > self.printed {
                    show(change, resume_after, self.as_json)?;
                    self.printed = received;
                }
            }
            if self.resume_after != Some(resume_after) {
                // Counting starts again. This event's change counts if a resume would resend it.
                received = match event.change {
                    Some(change) if change.revision > resume_after => 1,
                    _ => 0,
                };
                self.printed = received;
                self.resume_after = Some(resume_after);
            }
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    revision: u64,
    resume_after: u64,
    workload_id: &'a str,
    tuner: &'a str,
    workload_name: &'a str,
    target: &'a str,
    device: Option<&'a str>,
    code: Option<&'a str>,
    record: Option<RecordJson<'a>>,
    previous: Option<RecordJson<'a>>,
}

fn show(change: &pb::BestChange, resume_after: u64, as_json: bool) -> io::Result<()> {
    let winner = change.record.as_ref();
    let previous = change.previous.as_ref();
    // The two records are of one place, so either says which place it is.
    let Some(either) = winner.or(previous) else {
        return Ok(());
    };
    if as_json {
        return json::print(&ChangeJson {
            revision: change.revision,
            resume_after,
            workload_id: &either.workload_id,
            tuner: &either.tuner,
            workload_name: &either.workload_name,
            target: &either.target,
            device: json::non_empty(&either.device),
            code: json::non_empty(&either.code),
            record: winner.map(RecordJson::from),
            previous: previous.map(RecordJson::from),
        });
    }
    let revision = change.revision;
    let workload = format!("{} {}", either.workload_id, either.workload_name);
    let device = device_and_code(either);
    let before = previous.map_or("none".into(), output::record_time);
    let after = winner.map_or("none".into(), output::record_time);
    let config = winner.map_or(String::new(), |winner| compact(&winner.config_json));
    let config = shorten(&config, 80);
    output::line(format_args!(
        "{revision}  {workload}  {device}  {before} -> {after}  {config}"
    ))
}

/// New code brings a new winner, even a slower one, so the code explains such a change.
fn device_and_code(record: &pb::Record) -> String {
    let device = or_dash(&record.device);
    if record.code.is_empty() {
        device
    } else {
        format!("{device} (code {})", record.code)
    }
}
