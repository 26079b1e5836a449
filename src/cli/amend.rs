//! `tunedb relabel`, `tunedb retract` and `tunedb restore`: change the records that filters choose.

use std::io;

use serde_json::json;

use super::{
    Backend, Exit,
    filters::{Filters, FiltersExceptDevice},
    json, output,
};
use crate::wire::pb;

/// Give records a device label, or correct one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb relabel --source logs/board.log --device jetson-nano
  tunedb relabel --from-device jetson-nnao --device jetson-nano")]
pub struct RelabelArgs {
    /// The new label
    #[arg(long)]
    device: String,
    /// Count the records, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Only records that now have this device
    #[arg(long, value_name = "DEVICE", help_heading = "Filters")]
    from_device: Option<String>,
    #[command(flatten)]
    filters: FiltersExceptDevice,
}

/// Hide records from every answer; `restore` undoes it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb retract --source logs/board.log --reason 'the fan had stopped' --dry-run
  tunedb retract --device jetson-nano --since 2024-05-01 --until 2024-05-03 \
--reason 'bad driver'")]
pub struct RetractArgs {
    /// Why, for whoever finds them later
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Count the records, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
}

/// Bring retracted records back
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb records --retracted
  tunedb restore --source logs/board.log")]
pub struct RestoreArgs {
    /// Count the records, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
}

pub async fn relabel(args: RelabelArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::RelabelRecordsRequest {
        filter: Some(args.filters.with_device(args.from_device)),
        device: args.device,
        dry_run: args.dry_run,
    };
    let client = backend.connect().await?;
    let reply = client
        .records()
        .relabel_records(request)
        .await?
        .into_inner();
    let report = AmendReport {
        verb: "relabelled",
        records: reply.relabelled(),
        revision: reply.revision(),
        dry_run: args.dry_run,
    };
    report.show(as_json)?;
    Ok(Exit::Done)
}

pub async fn retract(args: RetractArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::RetractRecordsRequest {
        filter: Some(args.filters.into()),
        reason: args.reason.unwrap_or_default(),
        dry_run: args.dry_run,
    };
    let client = backend.connect().await?;
    let reply = client
        .records()
        .retract_records(request)
        .await?
        .into_inner();
    let report = AmendReport {
        verb: "retracted",
        records: reply.retracted(),
        revision: reply.revision(),
        dry_run: args.dry_run,
    };
    report.show(as_json)?;
    Ok(Exit::Done)
}

pub async fn restore(args: RestoreArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let request = pb::RestoreRecordsRequest {
        filter: Some(args.filters.into()),
        dry_run: args.dry_run,
    };
    let client = backend.connect().await?;
    let reply = client
        .records()
        .restore_records(request)
        .await?
        .into_inner();
    let report = AmendReport {
        verb: "restored",
        records: reply.restored(),
        revision: reply.revision(),
        dry_run: args.dry_run,
    };
    report.show(as_json)?;
    Ok(Exit::Done)
}

struct AmendReport {
    /// What was done, in the past tense. In JSON it is the name of the count.
    verb: &'static str,
    records: u64,
    revision: u64,
    dry_run: bool,
}

impl AmendReport {
    fn show(self, as_json: bool) -> io::Result<()> {
        let Self {
            verb,
            records,
            revision,
            dry_run,
        } = self;
        if as_json {
            return json::print(&json!({verb: records, "revision": revision, "dry_run": dry_run}));
        }
        let count = output::count(records, "record");
        let sentence = if records == 0 {
            format!("{verb} 0 records: none that the filters choose needs it")
        } else if dry_run {
            format!("would have {verb} {count}")
        } else {
            format!("{verb} {count} at revision {revision}")
        };
        output::line(sentence)
    }
}
