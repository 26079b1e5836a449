//! The terms on which the calls of each method are let in.

use std::collections::HashMap;

use tokio::sync::Semaphore;

use crate::{
    grpc::methods::{self, Method},
    model::{
        Role,
        limits::{
            EXPORT_STREAMS, IMPORT_STREAMS, PUBLIC_REQUEST_BYTES, REQUEST_BYTES, WATCH_STREAMS,
        },
    },
    service::Slots,
    wire::footprint::Footprint,
};

const HEALTH_CHECK: &str = "/grpc.health.v1.Health/Check";
/// What a running program waits for, what keeps a lease, and what stops a bad client.
const URGENT_METHODS: [&str; 9] = [
    "GetBest",
    "BatchGetBest",
    "GetContext",
    "GetServerInfo",
    "RegisterWorker",
    "Heartbeat",
    "LeaseJob",
    "FinishJob",
    "RevokeToken",
];
/// How many replies of one reading method are built at once. A reply is counted only once it is
/// whole, so this bounds the others.
const READS_AT_ONCE: usize = 8;
/// A starting fleet sends these all at once. They share their reads, and hold no reply meanwhile.
const WITHOUT_TURNS: [&str; 4] = ["GetBest", "FindMeasured", "GetServerInfo", "ListBans"];

/// Which calls get memory when it is short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    /// Some memory is kept for these alone.
    Urgent,
    /// Health and reflection. They are urgent, but need no token, so they give way soonest.
    Public,
}

pub struct Terms {
    pub kind: Kind,
    pub streams_requests: bool,
    pub streams_replies: bool,
    /// Whether the stream of replies may have nothing to say for ever.
    pub may_be_quiet: bool,
    /// The largest message that the client may send.
    pub message_bytes: usize,
    /// `None` if a request holds nothing but a few texts.
    pub footprint: Option<Footprint>,
    pub slots: Option<Slots>,
    pub turns: Option<Semaphore>,
}

impl Terms {
    fn public(streams: bool) -> Self {
        Self {
            kind: Kind::Public,
            streams_requests: streams,
            streams_replies: streams,
            may_be_quiet: streams,
            message_bytes: PUBLIC_REQUEST_BYTES,
            footprint: None,
            slots: None,
            turns: None,
        }
    }

    fn of(path: &str, method: &Method, slots: Option<&Slots>) -> Self {
        let name = method.name.as_str();
        let is_urgent = URGENT_METHODS.contains(&name);
        let takes_turns =
            method.needs == Role::Read && slots.is_none() && !WITHOUT_TURNS.contains(&name);
        Self {
            kind: if is_urgent {
                Kind::Urgent
            } else {
                Kind::Ordinary
            },
            streams_requests: method.streams_requests,
            streams_replies: method.streams_replies,
            may_be_quiet: name == "WatchBest",
            message_bytes: REQUEST_BYTES,
            footprint: Footprint::of_request(path),
            slots: slots.cloned(),
            turns: takes_turns.then(|| Semaphore::new(READS_AT_ONCE)),
        }
    }
}

pub struct TermsByPath {
    listed: HashMap<&'static str, Terms>,
    /// For reflection, a watch of health, and methods that do not exist.
    others: Terms,
}

impl TermsByPath {
    /// The service holds its own work to the same limits on streams. These slots are those that
    /// can be taken back from a stalled client.
    pub fn new() -> Self {
        let imports = Slots::new("imports", IMPORT_STREAMS);
        let outgoing = Slots::new("outgoing streams", EXPORT_STREAMS);
        let watches = Slots::new("watches", WATCH_STREAMS);

        let mut listed = HashMap::from([(HEALTH_CHECK, Terms::public(false))]);
        for (path, method) in methods::all() {
            let slots = match method.name.as_str() {
                "ImportLog" => Some(&imports),
                "ExportLog" | "StreamDataset" | "GetProfile" | "Backup" => Some(&outgoing),
                "CompareWinners" => Some(&outgoing),
                "WatchBest" => Some(&watches),
                _ => None,
            };
            listed.insert(path, Terms::of(path, method, slots));
        }
        Self {
            listed,
            others: Terms::public(true),
        }
    }

    pub fn of(&self, path: &str) -> &Terms {
        self.listed.get(path).unwrap_or(&self.others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_urgent_method_exists_and_needs_no_slot() {
        let terms = TermsByPath::new();
        for name in URGENT_METHODS {
            let found = methods::all().find(|(_, method)| method.name == name);
            let (path, _) = found.expect(name);
            assert!(terms.of(path).slots.is_none(), "{name}");
        }
    }

    #[test]
    fn every_request_of_the_api_is_measured() {
        let terms = TermsByPath::new();
        for (path, _) in methods::all() {
            assert!(terms.of(path).footprint.is_some(), "{path}");
        }
    }
}
