//! Keeps the standings of workloads that are asked about, in bounded memory, for as long as they hold.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, Mutex},
};

use quick_cache::{Weighter, sync};

use super::{Rank, loader::Loader, rank::Winner};
use crate::{
    model::{LookupHash, Revision},
    service::{Result, Service},
    store::Standings,
};

/// A workload's standings, and what has been worked out from its records for them.
#[derive(Default)]
pub struct Entry {
    standings: Standings,
    /// By rank and by the series that competed.
    pub(super) winners: Mutex<HashMap<(Rank, Vec<i64>), Winner>>,
}

impl Deref for Entry {
    type Target = Standings;

    fn deref(&self) -> &Standings {
        &self.standings
    }
}

/// The revision is `None` for the latest standings.
type CacheKey = (LookupHash, Option<Revision>);

#[derive(Clone)]
struct ByWeight;

impl Weighter<CacheKey, Arc<Entry>> for ByWeight {
    fn weight(&self, _: &CacheKey, entry: &Arc<Entry>) -> u64 {
        let leaders = entry.leaders.iter().map(|leader| {
            let trial = &leader.record.trial;
            let text = trial.original.len() + trial.config.len() + trial.error_text.len();
            leader.series.weight() + (400 + text + 8 * trial.costs.len()) as u64
        });
        256 + leaders.sum::<u64>()
    }
}

pub struct Cache {
    entries: sync::Cache<CacheKey, Arc<Entry>, ByWeight>,
    pub(super) loader: Loader,
    pub(super) lookups_by_id: sync::Cache<u64, LookupHash>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let entries = sync::Cache::with_weighter((bytes >> 12).min(1 << 20) as usize, bytes, ByWeight);
        Self { entries, loader: Loader::default(), lookups_by_id: sync::Cache::new(1 << 15) }
    }

    fn keep(&self, key: CacheKey, standings: Standings) -> Arc<Entry> {
        let entry = Arc::new(Entry { standings, ..Entry::default() });
        self.entries.insert(key, entry.clone());
        entry
    }
}

impl Service {
    /// The standings at `pinned`, or else the latest, and the revision that they are for.
    pub(in crate::service) async fn standings(
        &self,
        lookup: LookupHash,
        pinned: Option<Revision>,
    ) -> Result<(Arc<Entry>, Revision)> {
        if let Some(revision) = pinned {
            return Ok((Box::pin(self.standings_of_many(&[lookup], revision)).await?[&lookup].clone(), revision));
        }
        if let Some(entry) = self.answers.entries.get(&(lookup, None))
            && let Some(revision) = self.freshness.holds_until(lookup, entry.revision)
        {
            return Ok((entry, revision));
        }
        let entry = Box::pin(self.load(lookup)).await?;
        let revision = entry.revision;
        Ok((entry, revision))
    }

    /// Reads the latest standings from the database, and caches them.
    pub(super) async fn read_latest(&self, lookups: &[LookupHash]) -> Result<HashMap<LookupHash, Arc<Entry>>> {
        if lookups.is_empty() {
            return Ok(HashMap::new());
        }
        let standings = self.store.standings(lookups).await?.into_iter();
        Ok(standings.map(|(lookup, standings)| (lookup, self.answers.keep((lookup, None), standings))).collect())
    }

    pub(in crate::service) async fn standings_of_many(
        &self,
        lookups: &[LookupHash],
        revision: Revision,
    ) -> Result<HashMap<LookupHash, Arc<Entry>>> {
        let (mut found, mut missing) = (HashMap::new(), Vec::new());
        for &lookup in lookups {
            let reaches = |entry: &Arc<Entry>| {
                revision <= self.freshness.holds_until(lookup, entry.revision).unwrap_or(entry.revision)
            };
            let cached = |pinned| self.answers.entries.get(&(lookup, pinned));
            match cached(Some(revision)).or_else(|| cached(None).filter(reaches)) {
                Some(entry) => _ = found.insert(lookup, entry),
                None => missing.push(lookup),
            }
        }
        found.extend(self.read_latest(&missing).await?);
        for (lookup, entry) in found.iter_mut().filter(|(_, entry)| entry.since > revision) {
            *entry = self.answers.keep((*lookup, Some(revision)), self.store.earlier_standings(entry, revision).await?);
        }
        Ok(found)
    }
}
