//! What a watch is about, and which watches are about the same.

use crate::{
    model::{DeviceFilter, Digest, Filter, TargetFilter},
    service::{IdOrKey, Rank, RecordQuery, WorkloadRef},
    store::Watched,
};

/// Watches with the same id see the same changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InterestId([u8; 16], Rank);

pub struct Interest {
    pub id: InterestId,
    pub query: RecordQuery,
    pub rank: Rank,
}

impl Interest {
    /// Only the query's workload, tuner, name, target, device, toolchain and code count.
    pub fn new(query: RecordQuery, rank: Rank) -> Self {
        let asked = query.filter;
        let query = RecordQuery {
            workload: query.workload,
            suite: String::new(),
            filter: Filter {
                tuner: asked.tuner,
                name: asked.name,
                target: asked.target,
                device: asked.device,
                toolchain: asked.toolchain,
                code: asked.code,
                ..Filter::default()
            },
        };
        let digest = with_filter(Digest::new("watch/1"), &query.filter);
        let digest = query.workload.iter().fold(digest, with_workload);
        Self {
            id: InterestId(digest.finish(), rank),
            query,
            rank,
        }
    }

    pub fn workloads(&self) -> Watched {
        match self.query.workload.as_ref().map(|reference| &reference.by) {
            None => Watched::All,
            Some(IdOrKey::Id(ids)) => Watched::Ids(ids.clone()),
            Some(IdOrKey::Key(key)) => Watched::Lookup(key.lookup_hash()),
        }
    }
}

fn with_filter(digest: Digest, filter: &Filter) -> Digest {
    let target = match &filter.target {
        None => ["any", ""],
        Some(TargetFilter::Having(target)) => ["having", target.text()],
        Some(TargetFilter::Exactly(target)) => ["exactly", target.text()],
    };
    let device = match &filter.device {
        DeviceFilter::Any => ["any", ""],
        DeviceFilter::Unnamed => ["unnamed", ""],
        DeviceFilter::Named(device) => ["named", device.name()],
    };
    let texts = [&filter.tuner, &filter.name, &filter.toolchain, &filter.code];
    let fields = texts.map(String::as_str).into_iter().chain(target);
    fields.chain(device).fold(digest, Digest::field)
}

fn with_workload(digest: Digest, reference: &WorkloadRef) -> Digest {
    let WorkloadRef { by, tuner, variant } = reference;
    let digest = match by {
        IdOrKey::Id(ids) => digest.field("id").field(format!("{ids:?}")),
        IdOrKey::Key(key) => digest.field("key").field(key.json()),
    };
    variant.iter().fold(digest.field(tuner), Digest::field)
}
