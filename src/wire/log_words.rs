//! The log's entries in words, which the command line and the dashboard share.

use super::pb::{self, workload_ref::By};
use crate::{
    model::{json::compact, shorten},
    store::RevertScope,
    text::words::count,
};

/// The most that is shown of a banned config, and of its workload's key.
const CONFIG_BYTES: usize = 60;
const KEY_BYTES: usize = 120;

/// What an entry changed, in words.
pub fn describe_entry(entry: &pb::LogEntry) -> String {
    let after = |word: &str, text: &str| match text {
        "" => String::new(),
        text => format!("{word}{text}"),
    };
    let mut parts = Vec::new();
    let reverted = entry.reverted.as_ref().map(describe_reverted);
    parts.extend(reverted.map(|revisions| format!("undid {revisions}")));

    for (verb, records, detail) in [
        ("added", entry.added(), after(" from ", &entry.source)),
        (
            "relabelled",
            entry.relabelled(),
            after(" as ", &entry.label),
        ),
        ("retracted", entry.retracted(), after(": ", &entry.reason)),
        ("restored", entry.restored(), String::new()),
        ("renewed", entry.renewed(), String::new()),
        ("purged", entry.purged(), String::new()),
    ] {
        if records > 0 {
            parts.push(format!("{verb} {}{detail}", count(records, "record")));
        }
    }
    if entry.added() == 0 && !entry.source.is_empty() {
        parts.push(format!("listed the entries of {}", entry.source));
    }
    for (verb, bans) in [("banned", &entry.banned), ("unbanned", &entry.unbanned)] {
        for ban in bans {
            let config = shorten(&ban.config_json, CONFIG_BYTES);
            let workloads = workloads_of(ban);
            parts.push(format!("{verb} {config} for {workloads}: {}", ban.reason));
        }
    }
    for (verb, aliases) in [("parted", &entry.unaliased), ("joined", &entry.aliased)] {
        let pair = |names: &pb::DeviceAlias| format!("{verb} {} and {}", names.device, names.alias);
        parts.extend(aliases.iter().map(pair));
    }
    if !entry.workload_id.is_empty() {
        parts.push(format!("changed the tensors of {}", entry.workload_id));
    }
    if entry.shared() {
        parts.push("shares the revision".into());
    }
    parts.join("; ")
}

pub fn describe_reverted(reverted: &pb::RevertedRevisions) -> String {
    let scope = RevertScope {
        first: reverted.first().cast_signed(),
        last: reverted.last().cast_signed(),
        token_id: reverted.token_id.clone(),
    };
    scope.to_string()
}

pub fn key_of(ban: &pb::Ban) -> Option<&str> {
    match ban.workload.as_ref()?.by.as_ref()? {
        By::KeyJson(key) => Some(key),
        By::Id(_) | By::Key(_) => None,
    }
}

pub fn workloads_of(ban: &pb::Ban) -> String {
    match key_of(ban) {
        Some(key) => shorten(&compact(key), KEY_BYTES).into(),
        None => format!("names with {:?}", ban.name),
    }
}
