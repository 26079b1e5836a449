//! Makes a `GetBest` request from flags, or from a line of a batch with the flags as defaults.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use clap::ValueEnum;
use itertools::Itertools;
use serde_json::value::RawValue;

use crate::{
    cli::args::{self, PolicyFlag, RankFlag},
    wire::pb::{self, workload_ref::By},
};

/// The parts of a query beside its workload. `None` is one that was left out.
#[derive(Clone, Default, clap::Args)]
pub struct QueryFlags {
    /// The tuner, if several have the key
    #[arg(long)]
    pub tuner: Option<String>,
    /// A TVM target: a string, JSON or a tag. It may be left out when that leaves one choice
    #[arg(long)]
    pub target: Option<String>,
    /// The hardware's label [default: the target's model]
    #[arg(long)]
    pub device: Option<String>,
    /// Answer only from the toolchain of this whole name
    #[arg(long)]
    pub toolchain: Option<String>,
    /// Answer only from this version of the kernel [default: the one stored last]
    #[arg(long)]
    pub code: Option<String>,
    /// Which records may answer [default: own]
    #[arg(long, ignore_case = true)]
    pub policy: Option<PolicyFlag>,
    /// How configs are ranked [default: lowest]
    #[arg(long, ignore_case = true)]
    pub rank: Option<RankFlag>,
    /// Count no miss, so that asking leads to no job
    #[arg(long)]
    pub no_count: bool,
}

impl QueryFlags {
    pub fn into_request(self, workload: By, variant: Option<String>) -> pb::GetBestRequest {
        let Self {
            tuner,
            target,
            device,
            toolchain,
            code,
            policy,
            rank,
            no_count,
        } = self;
        let workload = pb::WorkloadRef {
            variant,
            ..args::workload_ref(workload, tuner.as_deref())
        };
        pb::GetBestRequest {
            workload: Some(workload),
            target: target.unwrap_or_default(),
            device: device.unwrap_or_default(),
            toolchain: toolchain.unwrap_or_default(),
            code: code.unwrap_or_default(),
            policy: policy.unwrap_or(PolicyFlag::Own) as i32,
            rank: rank.unwrap_or(RankFlag::Lowest) as i32,
            no_count,
            ..Default::default()
        }
    }

    /// Fills in what is left out.
    fn or(self, defaults: Self) -> Self {
        Self {
            tuner: self.tuner.or(defaults.tuner),
            target: self.target.or(defaults.target),
            device: self.device.or(defaults.device),
            toolchain: self.toolchain.or(defaults.toolchain),
            code: self.code.or(defaults.code),
            policy: self.policy.or(defaults.policy),
            rank: self.rank.or(defaults.rank),
            no_count: defaults.no_count,
        }
    }
}

/// What one line of a batch says by itself.
pub struct LineQuery {
    workload: By,
    variant: Option<String>,
    pub flags: QueryFlags,
}

impl LineQuery {
    pub fn into_request(self, defaults: &QueryFlags) -> pb::GetBestRequest {
        let flags = self.flags.or(defaults.clone());
        flags.into_request(self.workload, self.variant)
    }
}

/// Reads a line of a batch. A member that is `null` counts as left out.
pub fn parse_line(line: &str) -> anyhow::Result<LineQuery> {
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_str(line).context("not one JSON object")?;
    let mut flags = QueryFlags::default();
    let mut workload = None;
    let mut workload_id = None;
    let mut variant = None;
    for (name, value) in members {
        let json = value.get();
        if json == "null" {
            continue;
        }
        let name = name.trim().to_lowercase();
        let string = || {
            serde_json::from_str::<String>(json)
                .with_context(|| format!("{name}: must be a string"))
        };
        match name.as_str() {
            "workload" => workload = Some(json),
            "workload_id" => workload_id = Some(string()?),
            "variant" => variant = Some(string()?),
            "tuner" => flags.tuner = Some(string()?),
            "target" if json.starts_with('{') => flags.target = Some(json.into()),
            "target" => flags.target = Some(string()?),
            "device" => flags.device = Some(string()?),
            "toolchain" => flags.toolchain = Some(string()?),
            "code" => flags.code = Some(string()?),
            "policy" => flags.policy = Some(parse_choice(&name, &string()?)?),
            "rank" => flags.rank = Some(parse_choice(&name, &string()?)?),
            // Other members are ignored, so that the output of `records` or `misses` is a batch.
            _ => {}
        }
    }
    let workload = workload_of_line(workload, workload_id)?;
    Ok(LineQuery {
        workload,
        variant,
        flags,
    })
}

/// From a line's members `workload`, as JSON text, and `workload_id`.
fn workload_of_line(workload: Option<&str>, id: Option<String>) -> anyhow::Result<By> {
    let Some(json) = workload else {
        return id.map(By::Id).context("workload: is required");
    };
    Ok(match (parse_workload_member(json), id) {
        // Beside another id it is the key, even if it is a string of hex digits.
        (By::Id(digits), Some(id)) if digits != id => By::KeyJson(json.into()),
        (named, _) => named,
    })
}

/// The member is the key itself, unless it is a string that holds an id or a key's JSON text.
pub fn parse_workload_member(json: &str) -> By {
    if let Ok(text) = serde_json::from_str::<String>(json) {
        match args::parse_workload(&text) {
            Ok(id @ By::Id(_)) => return id,
            // A string such as "true" or "1.5" also parses as JSON, but is likelier a key itself.
            Ok(key @ By::KeyJson(_)) if text.starts_with(['[', '{', '"']) => return key,
            _ => {}
        }
    }
    By::KeyJson(json.into())
}

/// Reads one of a flag's values, in any letter case.
fn parse_choice<T: ValueEnum>(member: &str, text: &str) -> anyhow::Result<T> {
    let ignore_case = true;
    T::from_str(text, ignore_case).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let known = values.map(|value| value.get_name().to_owned()).join(", ");
        anyhow!("{member}: {text:?} is not one of {known}")
    })
}
