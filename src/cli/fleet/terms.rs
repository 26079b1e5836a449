//! The flags that every command for making jobs has.

use clap::builder::RangedI64ValueParser;
use jiff::SignedDuration;

use super::parse_resource;
use crate::wire::pb;

#[derive(clap::Args)]
pub struct TermsArgs {
    /// Higher goes first
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        allow_negative_numbers = true
    )]
    priority: i32,
    /// What it holds while it runs, such as cpu=4 or nvidia.com/gpu=1; may be repeated
    #[arg(long = "resource", value_name = "NAME=QUANTITY", value_parser = parse_resource)]
    resources: Vec<(String, String)>,
    /// Park it after this many failures
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = at_least_one())]
    attempts: u32,
    /// Fail an attempt that takes longer than this, such as 90s, 30m or 2h [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    time_limit: Option<f64>,
}

impl TermsArgs {
    /// With 0 `trials`, the server decides them.
    pub fn with_trials(self, trials: u32) -> pb::JobTerms {
        pb::JobTerms {
            trials,
            priority: self.priority,
            resources: self.resources.into_iter().collect(),
            attempts: self.attempts,
            time_limit: self.time_limit.unwrap_or_default(),
        }
    }
}

/// Reads a number of seconds, or a time with its unit.
fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let with_unit = || Some(text.parse::<SignedDuration>().ok()?.as_secs_f64());
    let seconds = text.parse::<f64>().ok().or_else(with_unit);
    seconds
        .filter(|seconds| *seconds > 0.0)
        .ok_or("give a time above 0, as in 90s, 30m or 2h")
}

/// Refuses 0, which the API would take to mean its default.
pub fn at_least_one() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..)
}
