//! Answers a query about a workload with many series from the few that can give a hit.
//!
//! Those are the asked device's, of the asked version. A miss and a borrow depend on every device,
//! so for them the whole workload is read.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::try_join_all;

use super::{
    BestQuery, Hit, Match, Policy,
    cache::{CachedWorkload, despite_a_purge},
};
use crate::{
    model::{Device, LookupHash, Rules, Status},
    service::{Caveat, Result, loader::Loader},
    store::{Store, WorkloadPart},
    tuners,
};

/// Each part takes a statement, and so a connection, of its own.
const READ_AT_ONCE: usize = 4;

type ByPart = HashMap<Arc<WorkloadPart>, Option<Arc<CachedWorkload>>>;

pub struct Parts {
    store: Store,
    loader: Loader<Arc<WorkloadPart>, Option<Arc<CachedWorkload>>>,
}

impl Parts {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            loader: Loader::new(),
        }
    }

    /// The latest bests of the query's part, if it can be read alone. `rules` name its device.
    pub async fn read(
        &self,
        query: &BestQuery,
        lookup: LookupHash,
        rules: &Rules,
    ) -> Result<Option<Arc<CachedWorkload>>> {
        if query.policy == Policy::Tvm || rules.is_release_1() {
            return Ok(None);
        }
        let part = Arc::new(WorkloadPart {
            lookup,
            device_names: device_names(query, rules),
            toolchain: query.toolchain.clone(),
            code: query.code.clone(),
        });
        let load = self.loader.load(part.clone(), |parts| self.read_all(parts));
        // An alias may have been made or ended since `rules`.
        let has_same_names = |read: &Arc<CachedWorkload>| {
            device_names(query, &read.bests.rules) == part.device_names
        };
        Ok(load.await?.filter(has_same_names))
    }

    async fn read_all(&self, parts: Vec<Arc<WorkloadPart>>) -> Result<ByPart> {
        let mut found = ByPart::new();
        for some in parts.chunks(READ_AT_ONCE) {
            let mut reads = Vec::new();
            for part in some {
                reads.push(despite_a_purge(|| self.store.bests_of_part(part)));
            }
            for (part, bests) in some.iter().zip(try_join_all(reads).await?) {
                found.insert(part.clone(), bests.map(CachedWorkload::new).map(Arc::new));
            }
        }
        Ok(found)
    }
}

fn device_names(query: &BestQuery, rules: &Rules) -> Vec<Device> {
    let device = query.device().map(|device| rules.device(device));
    device.map_or_else(Vec::new, |device| device.names().to_vec())
}

/// Whether the whole workload would give the same hit as `part` has.
pub fn is_settled(query: &BestQuery, part: &CachedWorkload, hit: &Hit) -> bool {
    if !Match::OWN.contains(&hit.matched) {
        return false;
    }
    if !part.bests.is_narrowed {
        return true;
    }
    // The part has only samples of other versions, so no hit may come from those.
    let is_other_version =
        |caveat| matches!(caveat, &Caveat::OtherToolchain | &Caveat::UnknownCode);
    let is_timed = hit.record.trial.status() == Status::Timed;
    let tuner = tuners::named(&hit.record.setup.workload.tuner);
    let stands_alone = if query.toolchain.is_empty() {
        // Otherwise the toolchains of other codes decide a caveat, or make the query ambiguous.
        is_timed && !tuner.needs().same_toolchain
    } else {
        // Policy `Closest` prefers another toolchain's timing to an untimed winner.
        is_timed || query.policy == Policy::Own
    };
    stands_alone && !hit.caveats.iter().any(is_other_version)
}
