//! A comparison as JSON: a line for each row, and then one for the summary.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{cli::json, text::words::enum_word, wire::pb};

#[derive(Serialize)]
pub struct Row<'a> {
    workload_id: &'a str,
    tuner: &'a str,
    workload_name: &'a str,
    workload: Option<Box<RawValue>>,
    count: u64,
    change: Option<String>,
    before: Option<f64>,
    after: Option<f64>,
    ratio: Option<f64>,
    noise: Option<f64>,
    within_noise: bool,
    winner_changed: bool,
    before_winner: Option<Winner<'a>>,
    after_winner: Option<Winner<'a>>,
}

#[derive(Serialize)]
struct Winner<'a> {
    record_id: &'a str,
    config: Option<Box<RawValue>>,
    measurements: u64,
    spread: Option<f64>,
    device: Option<&'a str>,
    target: &'a str,
    toolchain: Option<&'a str>,
    code: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Summary<'a> {
    compared: u64,
    slower: u64,
    faster: u64,
    ratio: Option<f64>,
    slower_within_noise: u64,
    faster_within_noise: u64,
    winners_changed: u64,
    only_before: u64,
    only_after: u64,
    untimed: u64,
    total_before: f64,
    total_after: f64,
    threshold: f64,
    before_name: &'a str,
    after_name: &'a str,
    before_revision: Option<u64>,
    after_revision: Option<u64>,
    warnings: &'a [String],
}

impl<'a> From<&'a pb::ComparedWorkload> for Row<'a> {
    fn from(row: &'a pb::ComparedWorkload) -> Self {
        Self {
            workload_id: &row.workload_id,
            tuner: &row.tuner,
            workload_name: &row.workload_name,
            workload: json::raw(&row.key_json),
            count: row.count,
            change: enum_word(row.change().as_str_name()),
            before: row.before.as_ref().and_then(|winner| winner.cost),
            after: row.after.as_ref().and_then(|winner| winner.cost),
            ratio: row.ratio,
            noise: row.noise,
            within_noise: row.within_noise,
            winner_changed: row.winner_changed,
            before_winner: row.before.as_ref().map(Winner::from),
            after_winner: row.after.as_ref().map(Winner::from),
        }
    }
}

impl<'a> From<&'a pb::SideWinner> for Winner<'a> {
    fn from(winner: &'a pb::SideWinner) -> Self {
        Self {
            record_id: &winner.record_id,
            config: json::raw(&winner.config_json),
            measurements: winner.measurements,
            spread: winner.spread,
            device: json::non_empty(&winner.device),
            target: &winner.target,
            toolchain: json::non_empty(&winner.toolchain),
            code: json::non_empty(&winner.code),
        }
    }
}

impl<'a> From<&'a pb::ComparisonSummary> for Summary<'a> {
    fn from(summary: &'a pb::ComparisonSummary) -> Self {
        Self {
            compared: summary.compared,
            slower: summary.slower,
            faster: summary.faster,
            ratio: summary.ratio,
            slower_within_noise: summary.slower_within_noise,
            faster_within_noise: summary.faster_within_noise,
            winners_changed: summary.winners_changed,
            only_before: summary.only_before,
            only_after: summary.only_after,
            untimed: summary.untimed,
            total_before: summary.total_before,
            total_after: summary.total_after,
            threshold: summary.threshold,
            before_name: &summary.before_name,
            after_name: &summary.after_name,
            before_revision: summary.before_revision,
            after_revision: summary.after_revision,
            warnings: &summary.warnings,
        }
    }
}
