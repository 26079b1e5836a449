//! What a server can do beyond release 1, by the names that `GetServerInfo` lists.
//!
//! An older server ignores a field that it does not know. So a client must not send one, or a
//! retraction would choose more records than were meant.

use std::collections::BTreeMap;

use super::{
    fields::{self, Field},
    pb,
};

const CODE: &str = "code";
const CONFIRM: &str = "confirm";
const COMPARE: &str = "compare";
const PURGE: &str = "purge";
const RANKS: &str = "ranks";
const BANS: &str = "bans";
const SUITES: &str = "suites";
const ALIASES: &str = "aliases";
const FLEET_UPKEEP: &str = "fleet_upkeep";
const FOLDERS: &str = "folders";
const MISS_LISTS: &str = "miss_lists";
const UNDO: &str = "undo";
const STORAGE_OPTIONS: &str = "storage_options";

/// Every server of this release has these.
pub const ALWAYS: [&str; 13] = [
    CODE,
    RANKS,
    FOLDERS,
    COMPARE,
    BANS,
    ALIASES,
    STORAGE_OPTIONS,
    FLEET_UPKEEP,
    MISS_LISTS,
    UNDO,
    PURGE,
    CONFIRM,
    SUITES,
];

/// The last field that release 1 has in `DescribeTensorRequest`.
const LAST_PLAIN_TENSOR_FIELD: u32 = 7;

/// The capabilities that a call needs, each with the field or method that needs it.
pub type Needs = BTreeMap<&'static str, String>;

/// What a call to the method at `path` needs. `request` is its first message, encoded.
pub fn needed_by(path: &str, request: &[u8]) -> Needs {
    let mut needs = Needs::new();
    let method = path.rsplit('/').next().unwrap_or_default();
    if let Some(capability) = of_method(method) {
        needs.insert(capability, method.to_owned());
        return needs;
    }
    let Some(message) = fields::request_of(path) else {
        return needs;
    };
    fields::visit(message, request, &mut |field| {
        if let Some(capability) = of_field(&field) {
            let name = || field.name.unwrap_or_default().to_owned();
            needs.entry(capability).or_insert_with(name);
        }
    });
    needs
}

fn of_method(method: &str) -> Option<&'static str> {
    match method {
        "BanConfig" | "UnbanConfig" | "ListBans" => Some(BANS),
        "CreateSuite" | "GetSuite" | "ListSuites" | "DeleteSuite" => Some(SUITES),
        "CreateJobsFromSuite" => Some(SUITES),
        "CompareWinners" | "ListSources" | "ListToolchains" => Some(COMPARE),
        "PurgeRecords" | "DeleteSnapshot" => Some(PURGE),
        "ListLeaders" | "CreateConfirmJobs" => Some(CONFIRM),
        "AliasDevices" | "UnaliasDevice" => Some(ALIASES),
        "ListRevisions" | "RevertRevision" | "CheckDatabase" => Some(UNDO),
        "ExportMisses" => Some(MISS_LISTS),
        "StopWorker" | "ResumeWorker" | "RemoveWorker" | "RemoveMisses" => Some(FLEET_UPKEEP),
        _ => None,
    }
}

fn of_field(field: &Field) -> Option<&'static str> {
    let is_rank = |rank: pb::Rank| field.integer == Some(rank as u64);
    match (field.message.strip_prefix("tunedb.v1.")?, field.name?) {
        (_, "code") => Some(CODE),
        (_, "suite") => Some(SUITES),
        ("GetBestRequest", "no_count") => Some(COMPARE),
        ("SubmitRecordsRequest" | "ImportLogRequest", "toolchain") => Some(CODE),
        ("SubmitRecordsRequest", "replace_toolchain") => Some(CODE),
        (_, "rank") if is_rank(pb::Rank::Stable) => Some(RANKS),
        // Release 1 exports and watches by the lowest cost, so it may ignore that rank.
        ("ExportLogRequest" | "WatchBestRequest", "rank") if !is_rank(pb::Rank::Lowest) => {
            Some(RANKS)
        }
        ("ExportLogRequest", "policy") => Some(RANKS),
        ("RegisterWorkerRequest", "confirms") => Some(CONFIRM),
        ("ExportLogRequest", "folder" | "dialect") => Some(FOLDERS),
        ("JobTerms", "time_limit") => Some(FLEET_UPKEEP),
        ("DescribeTensorRequest", _) if field.number > LAST_PLAIN_TENSOR_FIELD => {
            Some(STORAGE_OPTIONS)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use prost::Message;
    use prost_types::{DescriptorProto, FileDescriptorSet};

    use super::*;
    use crate::{testing::repo, wire::DESCRIPTORS};

    /// The name of each method's request, and each message by its full name.
    fn api(encoded: &[u8]) -> (Vec<String>, HashMap<String, DescriptorProto>) {
        let mut requests = Vec::new();
        let mut messages = HashMap::new();
        for file in FileDescriptorSet::decode(encoded).unwrap().file {
            for method in file.service.iter().flat_map(|service| &service.method) {
                requests.push(method.input_type().to_owned());
            }
            for message in &file.message_type {
                let name = format!(".{}.{}", file.package(), message.name());
                messages.insert(name, message.clone());
            }
        }
        (requests, messages)
    }

    #[test]
    fn every_request_field_that_release_1_lacks_has_a_capability() {
        let released = std::fs::read(repo("tests/releases/1/api.binpb")).unwrap();
        let (old_requests, old_messages) = api(&released);
        let (_, messages) = api(DESCRIPTORS);

        let mut unvisited = Vec::from_iter(old_requests.iter().map(String::as_str));
        let mut visited = HashSet::new();
        while let Some(name) = unvisited.pop() {
            if !old_messages.contains_key(name) || !visited.insert(name) {
                continue;
            }
            for field in &messages[name].field {
                let mut old_fields = old_messages[name].field.iter();
                let is_old = old_fields.any(|old| old.number == field.number);
                let capability = of_field(&Field {
                    parents: &[],
                    message: &name[1..],
                    number: field.number() as u32,
                    name: Some(field.name().to_owned().leak()),
                    integer: None,
                });
                // Release 1 renews no record, so it loses nothing by ignoring these.
                let is_harmless = matches!(field.name(), "more_files_follow" | "held_renewals");
                // These only ask for more in the reply, which a client can do without.
                let is_optional = matches!(field.name(), "include_best" | "explain_empty");
                let needs_none = is_old || is_harmless || is_optional;
                assert_eq!(capability.is_none(), needs_none, "{name}.{}", field.name());
                if is_old {
                    unvisited.push(field.type_name());
                }
            }
        }
    }
}
