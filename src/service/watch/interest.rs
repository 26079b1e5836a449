//! What a watch is about, and which watches are about the same.

use crate::{
    model::Filter,
    service::{IdOrKey, Rank, RecordQuery, recent::Question},
    store::Watched,
};

pub struct Interest {
    /// Watches with the same id see the same changes.
    pub id: Question,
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
        Self {
            id: Question::of((&query, rank)),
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
