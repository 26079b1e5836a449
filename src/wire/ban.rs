//! Requests that make and lift bans, and their replies.

use super::{
    filter,
    page::fill_page,
    pb::{self, workload_ref::By},
};
use crate::{
    model::{
        Ban, BanScope, ConfigId, Invalid, Revision, WorkloadScope, checked_text,
        json::compact,
        limits::{BANNED_CONFIG_BYTES, NAME_BYTES, REASON_BYTES},
    },
    service::{BanQuery, Banned, BannedWorkloads},
    store::Unbanned,
};

/// How many of a config's other bans the reply to an unban lists.
const REMAINING_BANS: usize = 10;

/// The ban that is asked for, and its reason.
pub fn ban_query(request: pb::BanConfigRequest) -> Result<(BanQuery, String), Invalid> {
    let pb::BanConfigRequest {
        workload,
        name,
        config_json,
        reason,
    } = request;
    let query = query(workload.as_ref(), &name, &config_json)?;
    let reason = checked_text("reason", &reason, REASON_BYTES)?;
    if reason.is_empty() {
        return Err(Invalid::new("reason", "is required"));
    }
    Ok((query, reason.into()))
}

pub fn unban_query(request: pb::UnbanConfigRequest) -> Result<BanQuery, Invalid> {
    let pb::UnbanConfigRequest {
        workload,
        name,
        config_json,
    } = request;
    query(workload.as_ref(), &name, &config_json)
}

fn query(
    workload: Option<&pb::WorkloadRef>,
    name: &str,
    config_json: &str,
) -> Result<BanQuery, Invalid> {
    let workloads = match (workload, checked_text("name", name, NAME_BYTES)?) {
        (Some(_), "") => BannedWorkloads::One(filter::workload(workload)?),
        (Some(_), _) => return Err(Invalid::new("name", "cannot go with a workload")),
        (None, "") => return Err(Invalid::new("workload", "is required, or else a name")),
        (None, name) => BannedWorkloads::Named(name.into()),
    };
    Ok(BanQuery {
        workloads,
        config_json: checked_config(config_json)?,
    })
}

fn checked_config(config_json: &str) -> Result<String, Invalid> {
    let bytes = config_json.len();
    Invalid::check_limit("config_json", bytes, BANNED_CONFIG_BYTES, "bytes")?;
    // What is a valid config does not depend on the tuner.
    ConfigId::of("", config_json)?;
    Ok(compact(config_json))
}

pub fn ban_response(banned: &Banned, revision: Revision) -> pb::BanConfigResponse {
    pb::BanConfigResponse {
        added: Some(banned.is_new),
        workloads: Some(banned.reach.workloads),
        records: Some(banned.reach.records),
        revision: Some(revision as u64),
    }
}

pub fn unban_response(unbanned: &Unbanned, revision: Revision) -> pb::UnbanConfigResponse {
    let remaining = unbanned.remaining.iter().map(pb::Ban::from);
    pb::UnbanConfigResponse {
        lifted: Some(unbanned.lifted),
        workloads: Some(unbanned.reach.workloads),
        records: Some(unbanned.reach.records),
        revision: Some(revision as u64),
        remaining: fill_page(remaining, REMAINING_BANS),
    }
}

impl From<&Ban> for pb::Ban {
    fn from(ban: &Ban) -> Self {
        let (workload, name) = match &ban.scope {
            BanScope::Workload(workload) => (Some(workload.into()), String::new()),
            BanScope::Name(name) => (None, name.clone()),
        };
        Self {
            workload,
            name,
            config_json: ban.config_json.clone(),
            reason: ban.reason.clone(),
            revision: Some(ban.span.since as u64),
        }
    }
}

impl From<&WorkloadScope> for pb::WorkloadRef {
    fn from(scope: &WorkloadScope) -> Self {
        Self {
            by: Some(By::KeyJson(scope.key.json().into())),
            tuner: scope.tuner.clone(),
            variant: scope.variant.clone(),
        }
    }
}
