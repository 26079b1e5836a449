//! `tunedb relabel`, `tunedb retract` and `tunedb restore`.

use super::{
    Backend, Exit,
    args::{Filters, FiltersButDevice},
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
    filters: FiltersButDevice,
}

/// Hide records from every answer; `restore` undoes it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb retract --source logs/board.log --reason 'the fan had stopped' --dry-run
  tunedb retract --device jetson-nano --since 2024-05-01 --until 2024-05-03 --reason 'bad driver'")]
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
    let RelabelArgs {
        device,
        dry_run,
        from_device,
        filters,
    } = args;
    let request = pb::RelabelRecordsRequest {
        filter: Some(filters.with_device(from_device)),
        device,
        dry_run,
    };
    let reply = backend
        .existing()
        .await?
        .records()
        .relabel_records(request)
        .await?
        .into_inner();
    report(
        "relabelled",
        reply.relabelled(),
        reply.revision(),
        dry_run,
        as_json,
    )
}

pub async fn retract(args: RetractArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let RetractArgs {
        reason,
        dry_run,
        filters,
    } = args;
    let request = pb::RetractRecordsRequest {
        filter: Some(filters.into()),
        reason: reason.unwrap_or_default(),
        dry_run,
    };
    let reply = backend
        .existing()
        .await?
        .records()
        .retract_records(request)
        .await?
        .into_inner();
    report(
        "retracted",
        reply.retracted(),
        reply.revision(),
        dry_run,
        as_json,
    )
}

pub async fn restore(
    RestoreArgs { dry_run, filters }: RestoreArgs,
    backend: &Backend,
    as_json: bool,
) -> anyhow::Result<Exit> {
    let request = pb::RestoreRecordsRequest {
        filter: Some(filters.into()),
        dry_run,
    };
    let reply = backend
        .existing()
        .await?
        .records()
        .restore_records(request)
        .await?
        .into_inner();
    report(
        "restored",
        reply.restored(),
        reply.revision(),
        dry_run,
        as_json,
    )
}

fn report(
    verb: &str,
    records: u64,
    revision: u64,
    dry_run: bool,
    as_json: bool,
) -> anyhow::Result<Exit> {
    let count = output::count(records, "record");
    if as_json {
        json::print(&serde_json::json!({verb: records, "revision": revision, "dry_run": dry_run}))?;
    } else if records == 0 {
        output::line(format_args!(
            "{verb} 0 records: none that the filters choose needs it"
        ))?;
    } else if dry_run {
        output::line(format_args!("would have {verb} {count}"))?;
    } else {
        output::line(format_args!("{verb} {count} at revision {revision}"))?;
    }
    Ok(Exit::Done)
}
