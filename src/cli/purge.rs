//! `tunedb purge`: deletes retracted or old records for good.

use std::io;

use clap::ArgGroup;
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::{Backend, Exit, filters::Filters, json, output, spelling};
use crate::wire::pb::{self, purge_records_request::Unwanted};

/// The seconds in each unit of an age.
const UNITS: [(char, f64); 6] = [
    ('s', 1.0),
    ('m', 60.0),
    ('h', 3600.0),
    ('d', 86_400.0),
    ('w', 7.0 * 86_400.0),
    ('y', 365.0 * 86_400.0),
];

/// Delete retracted or old records for good, and give their disk space back
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("unwanted").required(true),
    after_help = "\
Examples:
  tunedb purge --retracted
  tunedb purge --older-than 90d --keep-top 10 --dry-run

Nothing undoes a purge. Records that a snapshot shows are kept."
)]
pub struct Args {
    /// Delete the retracted records
    #[arg(long, group = "unwanted")]
    retracted: bool,
    /// Delete records measured longer ago than this, such as 90d or 12h (s, m, h, d, w or y)
    #[arg(long, group = "unwanted", value_name = "AGE", value_parser = parse_age)]
    older_than: Option<f64>,
    /// Keep the K best configs of each workload on each device, however old
    #[arg(long, value_name = "K")]
    keep_top: Option<u32>,
    /// Count the records, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    if let Some(flag) = args.filters.empty_flag() {
        anyhow::bail!("{flag} is empty, and so would choose every record");
    }
    let unwanted = match args.older_than {
        Some(seconds) => Unwanted::OlderThan(seconds),
        None => Unwanted::Retracted(args.retracted),
    };
    let client = backend.connect().await?;
    let filter = pb::RecordFilter::from(args.filters);
    // Nothing undoes a purge, so it never takes a part for the whole.
    let whole = spelling::completed(&client, filter.clone()).await?;
    anyhow::ensure!(
        whole.toolchain == filter.toolchain.trim(),
        "toolchain: a purge needs its whole name"
    );
    let request = pb::PurgeRecordsRequest {
        unwanted: Some(unwanted),
        filter: Some(filter),
        keep_top: args.keep_top.unwrap_or(0),
        dry_run: args.dry_run,
    };
    let reply = client.admin().purge_records(request).await?.into_inner();
    if as_json {
        json::print(&to_json(&reply, args.dry_run))?;
    } else {
        show(&reply, args.dry_run)?;
    }
    reply.warnings.iter().for_each(output::warning);
    Ok(Exit::Done)
}

fn to_json(reply: &pb::PurgeRecordsResponse, dry_run: bool) -> Value {
    json!({
        "purged": reply.purged,
        "kept_for_snapshots": reply.kept_for_snapshots,
        "kept_as_best": reply.kept_as_best,
        "kept_as_evidence": reply.kept_as_evidence,
        "revision": reply.revision,
        "bytes_before": reply.bytes_before,
        "bytes_after": reply.bytes_after,
        "warnings": reply.warnings,
        "dry_run": dry_run,
    })
}

fn show(reply: &pb::PurgeRecordsResponse, dry_run: bool) -> io::Result<()> {
    let count = output::count(reply.purged(), "record");
    if dry_run {
        output::line(format!("would have purged {count}"))?;
    } else if reply.purged() == 0 {
        output::line(format!("purged {count}"))?;
    } else {
        output::line(format!(
            "purged {count} at revision {}; the database went from {} to {}",
            reply.revision(),
            HumanBytes(reply.bytes_before()),
            HumanBytes(reply.bytes_after()),
        ))?;
    }

    let reasons = [
        (
            reply.kept_for_snapshots(),
            "for snapshots; `tunedb snapshot delete` frees them",
        ),
        (reply.kept_as_best(), "among the best of their places"),
        (
            reply.kept_as_evidence(),
            "that stop an outdated or failing config from winning",
        ),
    ];
    for (kept, reason) in reasons {
        if kept > 0 {
            output::line(format!("kept {} {reason}", output::count(kept, "record")))?;
        }
    }
    Ok(())
}

/// Reads a number with a unit, and gives seconds. A bare number could be meant as any unit.
fn parse_age(text: &str) -> Result<f64, &'static str> {
    let in_unit = |&(unit, seconds): &(char, f64)| {
        let number: f64 = text.trim().strip_suffix(unit)?.parse().ok()?;
        Some(number * seconds)
    };
    let age = UNITS.iter().find_map(in_unit);
    age.filter(|seconds| seconds.is_finite() && *seconds >= 0.0)
        .ok_or("give a number and a unit, such as 90d: s, m (minutes), h, d, w or y")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_needs_a_unit() {
        for (text, seconds) in [("90d", 7_776_000.0), ("1.5h", 5400.0), ("0s", 0.0)] {
            assert_eq!(parse_age(text), Ok(seconds));
        }
        for text in ["90", "d", "-1d", "infd", "NaNh", "3mo", "1e308y", ""] {
            assert!(parse_age(text).is_err(), "{text}");
        }
    }
}
