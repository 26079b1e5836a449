//! `tunedb relabel`, `tunedb retract` and `tunedb restore`: change the records that filters choose.

use serde_json::json;

use super::{
    Backend, Exit,
    filters::{Filters, FiltersExceptDevice},
    json, output, spelling,
};
use crate::{client::Client, wire::pb};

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
    let client = backend.connect().await?;
    let filter = args.filters.with_device(args.from_device);
    let filter = spelling::completed(&client, filter).await?;
    let request = pb::RelabelRecordsRequest {
        filter: Some(filter.clone()),
        device: args.device,
        dry_run: args.dry_run,
    };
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
    report.show(&client, filter, as_json).await
}

pub async fn retract(args: RetractArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let filter = spelling::completed(&client, args.filters).await?;
    let request = pb::RetractRecordsRequest {
        filter: Some(filter.clone()),
        reason: args.reason.unwrap_or_default(),
        dry_run: args.dry_run,
    };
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
    report.show(&client, filter, as_json).await
}

pub async fn restore(args: RestoreArgs, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let filter = spelling::completed(&client, args.filters).await?;
    let request = pb::RestoreRecordsRequest {
        filter: Some(filter.clone()),
        dry_run: args.dry_run,
    };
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
    report.show(&client, filter, as_json).await
}

struct AmendReport {
    /// What was done, in the past tense. In JSON it is the name of the count.
    verb: &'static str,
    records: u64,
    revision: u64,
    dry_run: bool,
}

impl AmendReport {
    /// To repeat a command is no fault, but a filter that fits no record at all is a miss.
    async fn show(
        self,
        client: &Client,
        filter: pb::RecordFilter,
        as_json: bool,
    ) -> anyhow::Result<Exit> {
        let Self {
            verb,
            records,
            revision,
            dry_run,
        } = self;
        let no_match = match records {
            0 => why_no_match(client, filter).await?,
            _ => None,
        };
        let count = output::count(records, "record");
        if as_json {
            json::print(&json!({verb: records, "revision": revision, "dry_run": dry_run}))?;
        } else if no_match.is_some() {
            output::line(format_args!("{verb} 0 records"))?;
        } else if records == 0 {
            output::line(format_args!(
                "{verb} 0 records: none that the filters choose needs it"
            ))?;
        } else if dry_run {
            output::line(format_args!("would have {verb} {count}"))?;
        } else {
            output::line(format_args!("{verb} {count} at revision {revision}"))?;
        }
        if let Some(reason) = &no_match {
            output::note(format_args!("no records match: {reason}"));
        }
        Ok(Exit::incomplete_if(no_match.is_some()))
    }
}

/// `None` if the filter fits a record, whether visible or retracted.
async fn why_no_match(client: &Client, filter: pb::RecordFilter) -> anyhow::Result<Option<String>> {
    let request = |retracted| pb::ListRecordsRequest {
        filter: Some(filter.clone()),
        retracted,
        ..Default::default()
    };
    let Some(reason) = spelling::why_empty(client, request(false)).await? else {
        return Ok(None);
    };
    let none_retracted = spelling::why_empty(client, request(true)).await?.is_some();
    Ok(none_retracted.then_some(reason))
}
