//! Best-config queries and their answers.

use super::{
    filter::{self, enum_value},
    pb,
    record::{device_name, record},
};
use crate::{
    model::{Device, Invalid},
    service::{Answer, BestQuery, Choice, Match, MissKind, Policy, Rank},
};

pub fn query(request: &pb::GetBestRequest) -> Result<BestQuery, Invalid> {
    Ok(BestQuery {
        workload: filter::workload(request.workload.as_ref())?,
        target: filter::target(&request.target)?,
        label: Device::parse(&request.device)?,
        toolchain: filter::toolchain(&request.toolchain)?,
        code: filter::code(&request.code)?,
        policy: policy(request.policy)?,
        rank: rank(request.rank)?,
    })
}

/// Reads the field `policy`.
pub fn policy(number: i32) -> Result<Policy, Invalid> {
    Ok(match enum_value("policy", number)? {
        pb::Policy::Unspecified | pb::Policy::Own => Policy::Own,
        pb::Policy::Closest => Policy::Closest,
        pb::Policy::Tvm => Policy::Tvm,
    })
}

/// Reads the field `rank`.
pub fn rank(number: i32) -> Result<Rank, Invalid> {
    Ok(match enum_value("rank", number)? {
        pb::Rank::Unspecified | pb::Rank::Lowest => Rank::Lowest,
        pb::Rank::Median => Rank::Median,
        pb::Rank::Stable => Rank::Stable,
    })
}

pub fn query_in_batch(request: &pb::GetBestRequest) -> Result<BestQuery, Invalid> {
    if !request.at.is_empty() {
        return Err(Invalid::new("at", "belongs to the batch, not to one query"));
    }
    query(request)
}

/// Fills in everything but the tensors, which take a read of their own.
pub fn response(answer: &Answer, include_original: bool) -> pb::GetBestResponse {
    let common = pb::GetBestResponse {
        found: Some(answer.outcome.is_ok()),
        revision: Some(answer.revision as u64),
        ..pb::GetBestResponse::default()
    };
    match &answer.outcome {
        Ok(hit) => pb::GetBestResponse {
            r#match: pb::Match::from(hit.matched).into(),
            record: Some(record(&hit.record, include_original)),
            measurements: hit.measurements,
            failures: hit.failures,
            median_cost: hit.median_cost,
            other_toolchain: hit.has_other_toolchain(),
            caveats: hit
                .caveats
                .iter()
                .map(|caveat| caveat.word().into())
                .collect(),
            margin: hit.margin,
            reason: hit.caveat(),
            ..common
        },
        Err(miss) => pb::GetBestResponse {
            miss: pb::Miss::from(miss.kind).into(),
            reason: miss.reason.clone(),
            choices: miss.choices.iter().map(Into::into).collect(),
            ..common
        },
    }
}

impl From<&Choice> for pb::Choice {
    fn from(choice: &Choice) -> Self {
        let workload = &choice.setup.workload;
        Self {
            workload_id: workload.id.to_string(),
            tuner: workload.tuner.clone(),
            variant: workload.variant.clone(),
            target: choice.setup.target.text().into(),
            device: device_name(choice.device.as_ref()),
            toolchain: choice.toolchain.clone(),
            code: choice.setup.code.clone(),
        }
    }
}

impl From<Match> for pb::Match {
    fn from(matched: Match) -> Self {
        match matched {
            Match::Exact => Self::Exact,
            Match::Device => Self::Device,
            Match::Unnamed => Self::Unnamed,
            Match::Arch => Self::Arch,
            Match::Family => Self::Family,
            Match::Model => Self::Model,
            Match::Key => Self::Key,
        }
    }
}

impl From<MissKind> for pb::Miss {
    fn from(kind: MissKind) -> Self {
        match kind {
            MissKind::NeverTried => Self::NeverTried,
            MissKind::AllFailed => Self::AllFailed,
            MissKind::Ambiguous => Self::Ambiguous,
            MissKind::OtherDevices => Self::OtherDevices,
            MissKind::UnnamedOnly => Self::UnnamedOnly,
            MissKind::OtherTargets => Self::OtherTargets,
            MissKind::OtherCode => Self::OtherCode,
            MissKind::OtherToolchains => Self::OtherToolchains,
        }
    }
}
