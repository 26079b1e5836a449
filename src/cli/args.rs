//! Arguments that several commands take: a revision, a policy, a rank, a workload and a path.

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use crate::wire::pb::{self, workload_ref::By};

/// The length of a whole workload id.
const ID_HEX_DIGITS: usize = 16;

#[derive(clap::Args)]
pub struct At {
    /// Read as of this revision or snapshot [default: the latest]
    #[arg(
        long = "at",
        value_name = "REV",
        default_value = "",
        hide_default_value = true
    )]
    pub revision: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PolicyFlag {
    /// Only this device's records
    Own = pb::Policy::Own as isize,
    /// Or else the best of the most alike other device
    Closest = pb::Policy::Closest as isize,
    /// The rule of TVM's ApplyHistoryBest
    Tvm = pb::Policy::Tvm as isize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RankFlag {
    /// The record with the lowest mean cost
    Lowest = pb::Rank::Lowest as isize,
    /// The config with the lowest median over its records
    Median = pb::Rank::Median as isize,
    /// Medians of configs timed three times or more; the winner stays until another is 2% faster
    Stable = pb::Rank::Stable as isize,
}

/// Reads a workload id, a prefix of one, or a key as JSON. Text that could be either is an id.
pub fn parse_workload(text: &str) -> Result<By, String> {
    let trimmed = text.trim();
    if is_id_prefix(trimmed) {
        return Ok(By::Id(trimmed.into()));
    }
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => Ok(By::KeyJson(text.into())),
        Err(error) => Err(format!(
            "not a workload id, and not JSON ({error}); `tunedb workloads --name NAME` shows ids"
        )),
    }
}

fn is_id_prefix(text: &str) -> bool {
    (1..=ID_HEX_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn workload_ref(by: By, tuner: Option<&str>) -> pb::WorkloadRef {
    pb::WorkloadRef {
        by: Some(by),
        tuner: tuner.unwrap_or_default().into(),
        variant: None,
    }
}

/// The name that a file's records are stored under.
///
/// It is the full path, because tuners give every log the same name.
pub fn source_name(path: &Path) -> String {
    resolved(path).to_string_lossy().into_owned()
}

/// The absolute path with links followed, or the path as it is if there is no such file.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether the path is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path == "-"
}
