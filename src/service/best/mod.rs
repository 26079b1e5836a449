//! Best-config queries: find a workload's standings, let the policy choose among them, then rank.
//!
//! Whatever goes to the database is boxed, so that the future of a cached answer is small: it is copied several times.

mod cache;
mod loader;
mod miss;
mod policy;
mod rank;

use std::sync::Arc;

pub(super) use cache::Cache;
use cache::Entry;
pub use miss::{Choice, Miss, MissKind};
use policy::Decision;

use super::{At, By, Error, Result, Service, WorkloadRef};
use crate::model::{Device, LookupHash, Record, Revision, Target, Workload};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Own,
    Closest,
    Tvm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rank {
    Lowest,
    Median,
}

/// How a record relates to a query. `docs/matching.md` defines each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    Exact,
    Device,
    Unnamed,
    Arch,
    Family,
    Model,
    Key,
}

#[derive(Debug, Clone)]
pub struct BestQuery {
    pub workload: WorkloadRef,
    /// Empty if it was left out.
    pub target: Arc<Target>,
    pub label: Option<Device>,
    /// Empty for any.
    pub toolchain: String,
    pub policy: Policy,
    pub rank: Rank,
}

#[derive(Debug, Clone)]
pub struct Hit {
    pub matched: Match,
    pub record: Arc<Record>,
    /// The timed and the failed records of its config within the match.
    pub measurements: u64,
    pub failures: u64,
    pub median_cost: Option<f64>,
    pub other_toolchain: bool,
}

#[derive(Debug)]
pub struct Answer {
    pub outcome: std::result::Result<Hit, Miss>,
    /// The workload, if the query names exactly one that has records.
    pub workload: Option<Arc<Workload>>,
    pub revision: Revision,
}

impl Hit {
    /// What to beware of before using this config; empty if nothing.
    pub fn caveat(&self) -> String {
        let record = &self.record;
        let place = || record.device.as_ref().map_or("a device with no name".into(), Device::to_string);
        let matched = match self.matched {
            Match::Exact | Match::Model => None,
            Match::Device => Some("measured on this device, but with other target options".into()),
            Match::Unnamed => Some("no device is named, so it may have been measured on any machine".into()),
            Match::Arch => Some(format!("borrowed from {}, which has the same architecture", place())),
            Match::Family => Some(format!("borrowed from {}, which is only of the same family", place())),
            Match::Key => {
                Some(format!("measured on {}; TVM's rule takes the fastest device with a shared key", place()))
            }
        };
        let toolchain =
            self.other_toolchain.then(|| format!("measured under another toolchain, {:?}", record.setup.toolchain));
        let untimed = record.trial.mean_cost().is_none().then(|| "its source kept no time".into());
        [matched, toolchain, untimed].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl Service {
    pub async fn best(&self, query: &BestQuery, at: &At) -> Result<Answer> {
        // The latest revision is not asked of the database: a cached answer must need no I/O.
        let pinned = if *at == At::Latest { None } else { Some(Box::pin(self.revision(at)).await?) };
        let (entry, revision) = match self.lookup_hash(&query.workload).await? {
            Some(lookup) => self.standings(lookup, pinned).await?,
            None => (Arc::default(), pinned.unwrap_or_else(|| self.freshness.seen())),
        };
        self.answer(query, &entry, revision).await
    }

    /// Answers queries at one revision, reading in one statement all that is not cached.
    /// The inner error is an invalid query's.
    pub async fn best_of_many(&self, queries: &[&BestQuery], revision: Revision) -> Result<Vec<Result<Answer>>> {
        let mut lookups = Vec::with_capacity(queries.len());
        for query in queries {
            lookups.push(match self.lookup_hash(&query.workload).await {
                Err(error @ Error::Store(_)) => return Err(error),
                found => found,
            });
        }
        let wanted: Vec<LookupHash> = lookups.iter().flatten().flatten().copied().collect();
        let entries = self.standings_of_many(&wanted, revision).await?;
        let mut answers = Vec::with_capacity(queries.len());
        for (query, lookup) in queries.iter().zip(lookups) {
            answers.push(match lookup {
                Ok(lookup) => {
                    let entry = lookup.map(|lookup| entries[&lookup].clone()).unwrap_or_default();
                    Ok(self.answer(query, &entry, revision).await?)
                }
                Err(invalid) => Err(invalid),
            });
        }
        Ok(answers)
    }

    /// `None` if the reference is an id that no workload has.
    async fn lookup_hash(&self, reference: &WorkloadRef) -> Result<Option<LookupHash>> {
        let whole_id = match &reference.by {
            By::Key(key) => return Ok(Some(key.lookup_hash())),
            By::Id(ids) => (ids.start() == ids.end()).then_some(*ids.start()),
        };
        if let Some(lookup) = whole_id.and_then(|id| self.answers.lookups_by_id.get(&id)) {
            return Ok(Some(lookup));
        }
        let Some(workload) = Box::pin(self.named_workloads(reference)).await?.pop() else { return Ok(None) };
        let lookup = workload.key.lookup_hash();
        self.answers.lookups_by_id.insert(workload.id.0, lookup);
        Ok(Some(lookup))
    }

    async fn answer(&self, query: &BestQuery, entry: &Entry, revision: Revision) -> Result<Answer> {
        let (workload, decision) = policy::decide(query, &entry.leaders);
        let (matched, group) = match decision {
            Decision::Miss(miss) => return Ok(Answer { outcome: Err(miss), workload, revision }),
            Decision::Answer(matched, group) => (matched, group),
            Decision::Borrow(matched, mut donors) => {
                let series: Vec<_> = donors.iter().map(|donor| &*donor[0].series).collect();
                (matched, donors.swap_remove(Box::pin(self.most_alike(query, &series, revision)).await?))
            }
        };
        let winner = self.winner(entry, &group, query.rank).await?;
        let other_toolchain = !query.toolchain.is_empty() && winner.record.setup.toolchain != query.toolchain;
        let rank::Winner { record, measurements, failures, median_cost } = winner;
        let hit = Hit { matched, record, measurements, failures, median_cost, other_toolchain };
        Ok(Answer { outcome: Ok(hit), workload, revision })
    }
}
