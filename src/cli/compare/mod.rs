//! `tunedb compare`: shows how each workload's winner differs between two sides, and gates on it.

mod json_lines;
mod table;

use std::path::Path;

use anyhow::Context;

use self::table::Table;
use super::{
    Backend, Exit,
    args::{self, At, RankFlag},
    filters::Filters,
    json,
    output::{self, count},
};
use crate::wire::pb;

/// Compare each workload's winner between two snapshots, toolchains, devices, codes or sources
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb compare at release-1.4 latest
  tunedb compare toolchain 'tvm 0.19' 'tvm 0.20' --threshold 10% --check
  tunedb compare device jetson-nano rpi4 --suite resnet18
  tunedb compare source old.log new.log --json

A ratio is B's time over A's, so above 1 is slower. Exit status 3 means that --check failed.")]
pub struct Args {
    /// What the sides differ in
    #[arg(ignore_case = true)]
    axis: AxisFlag,
    /// The first side
    #[arg(value_name = "A")]
    before: String,
    /// The second side
    #[arg(value_name = "B")]
    after: String,
    /// By how much a time must change to count as slower or faster
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = parse_threshold)]
    threshold: f64,
    /// How each side's winner is chosen
    #[arg(long, ignore_case = true, default_value = "lowest")]
    rank: RankFlag,
    /// Show every row. By default the table has only the first few that are not slower, faster or
    /// lost
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum AxisFlag {
    /// Each side is a snapshot, a revision or `latest`
    At = pb::Axis::At as isize,
    /// Each side is a toolchain, or a part that only one has
    Toolchain = pb::Axis::Toolchain as isize,
    /// Each side is a device
    Device = pb::Axis::Device as isize,
    /// Each side is a version of the kernel
    Code = pb::Axis::Code as isize,
    /// Each side is a file, folder or run
    Source = pb::Axis::Source as isize,
}

#[derive(clap::Args)]
struct Gate {
    /// Fail if a workload is slower or has lost its winner, or if nothing could be compared
    #[arg(long)]
    check: bool,
    /// Let --check pass a slowdown that is within the measured noise
    #[arg(long, requires = "check")]
    allow_noise: bool,
    /// Let --check pass a workload that has a winner only on the first side
    #[arg(long, requires = "check")]
    allow_lost: bool,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let side = |text: String| match args.axis {
        AxisFlag::Source => args::source_name(Path::new(&text)),
        _ => text,
    };
    let filter = pb::RecordFilter::from(args.filters);
    let mut table = Table::new(args.axis, !filter.suite.is_empty(), args.all);
    let request = pb::CompareWinnersRequest {
        axis: args.axis as i32,
        before: side(args.before),
        after: side(args.after),
        filter: Some(filter),
        threshold: Some(args.threshold),
        rank: args.rank as i32,
        at: args.at.revision,
    };
    let client = backend.connect().await?;
    let replies = client.catalog().compare_winners(request).await?;
    let mut replies = replies.into_inner();
    let summary = replies.message().await?.and_then(|first| first.summary);
    let summary = summary.context("the server sent no summary")?;

    let print = async {
        while let Some(reply) = replies.message().await? {
            if as_json {
                json::print_each(reply.rows.iter().map(json_lines::Row::from))?;
            } else {
                table.add(reply.rows)?;
            }
        }
        if as_json {
            json::print(&json_lines::Summary::from(&summary))?;
        } else {
            table.finish(&summary)?;
        }
        anyhow::Ok(())
    };
    super::ignore_broken_pipe(print.await)?;

    summary.warnings.iter().for_each(output::warning);
    let faults = args.gate.faults(&summary);
    if !faults.is_empty() {
        output::note(format_args!("check failed: {}", faults.join("; ")));
    }
    Ok(Exit::incomplete_if(!faults.is_empty()))
}

impl Gate {
    /// Why the check fails. It is empty if it passes, or was not asked for.
    fn faults(&self, summary: &pb::ComparisonSummary) -> Vec<String> {
        let mut faults = Vec::new();
        if !self.check {
            return faults;
        }
        if summary.compared == 0 {
            faults.push("no workload has a time on both sides".to_owned());
        }
        let noisy = summary.slower_within_noise;
        if summary.slower > noisy {
            let slower = count(summary.slower - noisy, "workload");
            faults.push(format!("{slower} slower"));
        }
        if noisy > 0 && !self.allow_noise {
            let noisy = count(noisy, "workload");
            faults.push(format!("{noisy} slower within noise (see --allow-noise)"));
        }
        if summary.only_before > 0 && !self.allow_lost {
            let lost = count(summary.only_before, "workload");
            faults.push(format!("{lost} only on the first side (see --allow-lost)"));
        }
        faults
    }
}

/// Reads `5%` or `0.05`. A bare `5` could mean either, and as a share it would pass anything.
fn parse_threshold(text: &str) -> Result<f64, &'static str> {
    let text = text.trim();
    let share = match text.strip_suffix('%') {
        Some(percent) => percent
            .trim()
            .parse()
            .ok()
            .map(|number: f64| number / 100.0),
        None => text.parse().ok().filter(|share| *share < 1.0),
    };
    let share = share.filter(|share| share.is_finite() && *share >= 0.0);
    share.ok_or("give a percentage such as 5%, or a share below 1 such as 0.05")
}
