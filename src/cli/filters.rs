//! The flags that choose records, and the filter message that they become.
//!
//! Both the flags and the message are spelt out in full here, with no `..`. A new flag or a new
//! field of the message therefore does not compile until it is passed on. A condition that was
//! silently dropped would widen a `retract`.

use std::path::Path;

use clap::builder::NonEmptyStringValueParser;
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use super::args;
use crate::wire::pb::{self, workload_ref::By};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only this device
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    others: FiltersExceptDevice,
}

impl Filters {
    /// A flag that is given with no text, as from a variable that is not set. It chooses all.
    pub fn empty_flag(&self) -> Option<&'static str> {
        let others = &self.others;
        let texts = [
            ("--device", &self.device),
            ("--suite", &others.suite),
            ("--tuner", &others.tuner),
            ("--name", &others.name),
            ("--target", &others.target),
            ("--toolchain", &others.toolchain),
            ("--code", &others.code),
            ("--source", &others.source),
            ("--worker", &others.worker),
            ("--token-id", &others.token_id),
        ];
        let is_empty = |text: &String| text.trim().is_empty();
        let mut texts = texts.into_iter();
        let (flag, _) = texts.find(|(_, text)| text.as_ref().is_some_and(is_empty))?;
        Some(flag)
    }
}

impl From<Filters> for pb::RecordFilter {
    fn from(filters: Filters) -> Self {
        let Filters { device, others } = filters;
        others.with_device(device)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StatusFlag {
    Timed = pb::Status::Timed as isize,
    Untimed = pb::Status::Untimed as isize,
    Failed = pb::Status::Failed as isize,
}

/// Every filter but `--device`, which `relabel` needs for the new label.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FiltersExceptDevice {
    /// Only this workload: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    workload: Option<By>,
    /// Only the workloads of this suite
    // An empty name, as from a variable that is not set, must not choose everything.
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    suite: Option<String>,
    /// Only this tuner, as `tunedb workloads` names it
    #[arg(long)]
    tuner: Option<String>,
    /// Only workloads whose name contains this
    #[arg(long)]
    name: Option<String>,
    /// Only targets of this kind that have these options
    #[arg(long)]
    target: Option<String>,
    /// Only records that name no device
    #[arg(long)]
    unnamed: bool,
    /// Only this toolchain: its name, or a part that no other has
    #[arg(long)]
    toolchain: Option<String>,
    /// Only this version of the kernel
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    code: Option<String>,
    /// Only records from this file, folder or run; the last parts of its path are enough
    #[arg(long)]
    source: Option<String>,
    /// Only records that this worker sent
    #[arg(long)]
    worker: Option<String>,
    /// Only records that were sent with the token of this id
    #[arg(long, value_name = "ID")]
    token_id: Option<String>,
    /// Only this record; may be repeated
    #[arg(long = "id", value_name = "ID")]
    ids: Vec<String>,
    /// Only records that ended this way
    #[arg(long, ignore_case = true)]
    status: Option<StatusFlag>,
    /// Only records measured at or after this: a date, a time (UTC unless it says) or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<f64>,
    /// Only records measured before this
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<f64>,
}

impl FiltersExceptDevice {
    pub fn with_device(self, device: Option<String>) -> pb::RecordFilter {
        let Self {
            workload,
            suite,
            tuner,
            name,
            target,
            unnamed,
            toolchain,
            code,
            source,
            worker,
            token_id,
            ids,
            status,
            since,
            until,
        } = self;
        let workload = workload.map(|by| args::workload_ref(by, tuner.as_deref()));
        let source = source.map(|path| args::source_name(Path::new(&path)));
        pb::RecordFilter {
            workload,
            suite: suite.unwrap_or_default(),
            tuner: tuner.unwrap_or_default(),
            name: name.unwrap_or_default(),
            target: target.unwrap_or_default(),
            device: device.unwrap_or_default(),
            unnamed,
            exact: false,
            toolchain: toolchain.unwrap_or_default(),
            code: code.unwrap_or_default(),
            source: source.unwrap_or_default(),
            worker: worker.unwrap_or_default(),
            token_id: token_id.unwrap_or_default(),
            ids,
            status: status.map_or(pb::Status::Unspecified.into(), |status| status as i32),
            since,
            until,
        }
    }
}

/// Reads Unix seconds, or a date and time that is in UTC unless it gives an offset.
pub fn parse_time(text: &str) -> Result<f64, &'static str> {
    // 20240531 is a date. As Unix seconds it would be in 1970.
    let is_date = text.len() == 8 && text.starts_with("20") && text.parse::<Date>().is_ok();
    if let Ok(seconds) = text.parse::<f64>()
        && seconds.is_finite()
        && !is_date
    {
        return Ok(seconds);
    }
    let timestamp = parse_timestamp(text)
        .map_err(|_| "give Unix seconds, 2024-05-31, or 2024-05-31T14:00:00+02:00")?;
    Ok(timestamp.as_duration().as_secs_f64())
}

fn parse_timestamp(text: &str) -> Result<Timestamp, jiff::Error> {
    if let Ok(with_offset) = text.parse::<Timestamp>() {
        return Ok(with_offset);
    }
    TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?)
}
