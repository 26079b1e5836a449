//! Flags that several commands share.

use std::path::Path;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::de::IgnoredAny;

use crate::wire::pb::{self, workload_ref::By};

fn is_id(text: &str) -> bool {
    (1..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads a workload id, a prefix of one, or a key as JSON.
pub fn workload(text: &str) -> Result<By, String> {
    match serde_json::from_str::<IgnoredAny>(text) {
        _ if is_id(text.trim()) => Ok(By::Id(text.trim().into())),
        Ok(_) => Ok(By::KeyJson(text.into())),
        Err(error) => Err(format!(
            "not a workload id, and not JSON ({error}); `tunedb workloads --name NAME` shows ids"
        )),
    }
}

pub fn workload_ref(by: By, tuner: Option<&str>) -> pb::WorkloadRef {
    pb::WorkloadRef {
        by: Some(by),
        tuner: tuner.unwrap_or_default().into(),
        variant: None,
    }
}

/// Reads Unix seconds, or a date and time that is UTC unless it gives an offset.
pub fn time(text: &str) -> Result<f64, String> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?);
    let seconds = text
        .parse::<f64>()
        .ok()
        .filter(|seconds| seconds.is_finite());
    seconds
        .or_else(|| {
            Some(
                text.parse::<Timestamp>()
                    .or_else(|_| in_utc())
                    .ok()?
                    .as_duration()
                    .as_secs_f64(),
            )
        })
        .ok_or_else(|| "give Unix seconds, 2024-05-31, or 2024-05-31T14:00:00+02:00".into())
}

/// The name that a file's records are stored under: its full path, since tuners give every log the same name.
pub fn source_name(path: &Path) -> String {
    path.canonicalize()
        .as_deref()
        .unwrap_or(path)
        .to_string_lossy()
        .into()
}

#[derive(clap::Args)]
pub struct AtArg {
    /// Read as of this revision or snapshot [default: the latest]
    #[arg(
        long = "at",
        value_name = "REV",
        default_value = "",
        hide_default_value = true
    )]
    pub text: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StatusArg {
    Timed,
    Untimed,
    Failed,
}

/// The filters but for the device, whose flag `relabel` needs for the new label.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FiltersButDevice {
    /// Only this workload: its id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = workload)]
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
    /// Only records that name no device
    #[arg(long)]
    unnamed: bool,
    /// Only this toolchain
    #[arg(long)]
    toolchain: Option<String>,
    /// Only records from this file, folder or run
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
    status: Option<StatusArg>,
    /// Only records measured at or after this: a date, a time (UTC unless it says) or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<f64>,
    /// Only records measured before this
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<f64>,
}

impl FiltersButDevice {
    pub fn with_device(self, device: Option<String>) -> pb::RecordFilter {
        let status = self
            .status
            .map_or(pb::Status::Unspecified, |status| match status {
                StatusArg::Timed => pb::Status::Timed,
                StatusArg::Untimed => pb::Status::Untimed,
                StatusArg::Failed => pb::Status::Failed,
            });
        pb::RecordFilter {
            workload: self
                .workload
                .map(|by| workload_ref(by, self.tuner.as_deref())),
            tuner: self.tuner.unwrap_or_default(),
            name: self.name.unwrap_or_default(),
            target: self.target.unwrap_or_default(),
            device: device.unwrap_or_default(),
            unnamed: self.unnamed,
            exact: false,
            toolchain: self.toolchain.unwrap_or_default(),
            source: self
                .source
                .map(|source| source_name(Path::new(&source)))
                .unwrap_or_default(),
            worker: self.worker.unwrap_or_default(),
            token_id: self.token_id.unwrap_or_default(),
            ids: self.ids,
            status: status.into(),
            since: self.since,
            until: self.until,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only this device
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    rest: FiltersButDevice,
}

impl From<Filters> for pb::RecordFilter {
    fn from(filters: Filters) -> Self {
        filters.rest.with_device(filters.device)
    }
}
