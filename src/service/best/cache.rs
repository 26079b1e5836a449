//! Keeps the best records of the workloads that are asked about, in bounded memory.
//!
//! Nothing is removed when it changes. Instead, [`Freshness`] is asked on each use whether an entry
//! still holds.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use quick_cache::{Weighter, sync::Cache};

use super::answer::record_bytes;
use crate::{
    model::{LookupHash, Record, Revision, SeriesBest},
    service::{
        Rank, Result,
        freshness::Freshness,
        loader::Loader,
        winners::{Assessment, KnownSeries, Ruling},
    },
    store::{self, FEW_SERIES, Selection, Store, WorkloadBests},
};

/// An entry's weight does not count its remembered winners, so it keeps only one for each of its
/// series, and this many more.
const REMEMBERED_WINNERS: usize = 16;
/// A guess of the memory that an entry takes beside its series and records.
const ENTRY_BYTES: u64 = 256;
/// The cache's table is made ready for entries of this size, but for no more than this many.
const USUAL_ENTRY_BYTES: u64 = 4096;
const EXPECTED_ENTRIES: u64 = 1 << 20;
/// How many workloads are remembered to have many series.
const REMEMBERED_LARGE: usize = 1 << 15;

/// A winner, with all that a hit says about it.
#[derive(Clone)]
pub struct WinningRecord {
    pub record: Arc<Record>,
    pub assessment: Assessment,
}

/// Everything that decides a winner among one entry's series.
#[derive(PartialEq, Eq, Hash)]
pub struct WinnerKey {
    rank: Rank,
    follows_evidence: bool,
    series: Vec<i64>,
    witnesses: Vec<i64>,
}

impl WinnerKey {
    pub fn of(known: &KnownSeries, ruling: &Ruling) -> Self {
        let numbers =
            |group: &[&SeriesBest]| group.iter().map(|best| best.reference.series).collect();
        Self {
            rank: known.rank,
            follows_evidence: ruling.follows_evidence,
            series: numbers(known.group),
            witnesses: numbers(known.witnesses),
        }
    }
}

/// The winner of some series, or `None` if they have none.
type Winners = HashMap<WinnerKey, Option<WinningRecord>>;

/// The best records of the workloads with one lookup hash, and winners that were found among them.
#[derive(Default)]
pub struct CachedWorkload {
    pub bests: WorkloadBests,
    winners: Mutex<Winners>,
    /// No purge up to this revision has taken any of its records.
    unpurged_until: AtomicI64,
}

impl CachedWorkload {
    pub fn new(bests: WorkloadBests) -> Self {
        Self {
            unpurged_until: AtomicI64::new(bests.revision),
            bests,
            winners: Mutex::default(),
        }
    }

    /// The outer option says whether anything is remembered.
    pub fn remembered_winner(&self, key: &WinnerKey) -> Option<Option<WinningRecord>> {
        self.winners().get(key).cloned()
    }

    pub fn remember_winner(&self, key: WinnerKey, winner: Option<WinningRecord>) {
        let mut winners = self.winners();
        if winners.len() < REMEMBERED_WINNERS + self.bests.series_bests.len() {
            winners.insert(key, winner);
        }
    }

    fn winners(&self) -> MutexGuard<'_, Winners> {
        self.winners.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum CacheKey {
    /// What was the latest when it was read.
    Latest(LookupHash),
    /// How things stood at a revision after which they changed.
    Earlier(LookupHash, Revision),
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<CacheKey, Arc<CachedWorkload>> for ByMemory {
    fn weight(&self, _: &CacheKey, cached: &Arc<CachedWorkload>) -> u64 {
        let mut bytes = ENTRY_BYTES;
        for series in &cached.bests.all_series {
            bytes += series.weight();
        }
        for best in &cached.bests.series_bests {
            bytes += record_bytes(&best.record) as u64;
        }
        bytes
    }
}

type ByLookup = HashMap<LookupHash, Arc<CachedWorkload>>;

pub struct BestCache {
    store: Store,
    freshness: Arc<Freshness>,
    entries: Cache<CacheKey, Arc<CachedWorkload>, ByMemory>,
    loader: Loader<LookupHash, Arc<CachedWorkload>>,
    small_loader: Loader<LookupHash, Option<Arc<CachedWorkload>>>,
    /// Those that had many series when they were last read. No answer depends on it.
    large: Cache<LookupHash, ()>,
}

impl BestCache {
    pub fn new(store: &Store, freshness: &Arc<Freshness>, bytes: u64) -> Self {
        let expected_entries = (bytes / USUAL_ENTRY_BYTES).min(EXPECTED_ENTRIES);
        Self {
            store: store.clone(),
            freshness: freshness.clone(),
            entries: Cache::with_weighter(expected_entries as usize, bytes, ByMemory),
            loader: Loader::new(),
            small_loader: Loader::new(),
            large: Cache::new(REMEMBERED_LARGE),
        }
    }

    /// The latest bests, and the latest revision at which they are known to hold.
    pub async fn latest(&self, lookup: LookupHash) -> Result<(Arc<CachedWorkload>, Revision)> {
        if let Some(found) = self.cached_latest(lookup) {
            return Ok(found);
        }
        let load = self
            .loader
            .load(lookup, |lookups| self.read_latest(lookups));
        let cached = Box::pin(load).await?;
        let revision = cached.bests.revision;
        Ok((cached, revision))
    }

    /// As [`Self::latest`], unless that would have to read many series.
    pub async fn latest_if_cheap(
        &self,
        lookup: LookupHash,
    ) -> Result<Option<(Arc<CachedWorkload>, Revision)>> {
        if let Some(found) = self.cached_latest(lookup) {
            return Ok(Some(found));
        }
        if self.large.get(&lookup).is_some() {
            return Ok(None);
        }
        let load = self
            .small_loader
            .load(lookup, |lookups| self.read_small(lookups));
        let with_revision = |cached: Arc<CachedWorkload>| (cached.clone(), cached.bests.revision);
        Ok(Box::pin(load).await?.map(with_revision))
    }

    /// Whether [`Self::at`] is known to have to read many series.
    pub fn is_costly_at(&self, lookup: LookupHash, revision: Revision) -> bool {
        self.large.get(&lookup).is_some() && self.cached_at_or_after(lookup, revision).is_none()
    }

    fn cached_latest(&self, lookup: LookupHash) -> Option<(Arc<CachedWorkload>, Revision)> {
        let cached = self.entries.get(&CacheKey::Latest(lookup))?;
        let revision = self.freshness.holds_until(lookup, cached.bests.revision)?;
        Some((cached, revision))
    }

    /// The bests at a revision, for every one of `lookups`.
    pub async fn at(&self, lookups: &[LookupHash], revision: Revision) -> Result<ByLookup> {
        let mut found = ByLookup::new();
        let mut missing = Vec::new();
        for &lookup in lookups {
            if let Some(cached) = self.cached_at_or_after(lookup, revision) {
                self.check_unpurged(lookup, &cached, revision).await?;
                found.insert(lookup, cached);
            } else {
                missing.push(lookup);
            }
        }
        found.extend(self.read_latest(missing).await?);

        for (&lookup, cached) in &mut found {
            let changed_later = cached.bests.since > revision;
            if changed_later {
                let earlier = self
                    .store
                    .earlier_workload_bests(&cached.bests, revision)
                    .await?;
                *cached = self.insert(CacheKey::Earlier(lookup, revision), earlier);
            }
        }
        Ok(found)
    }

    /// Fails if an entry that shows `revision` has purged records. A purge is a change like any
    /// other, so this reads only after the workload has changed.
    async fn check_unpurged(
        &self,
        lookup: LookupHash,
        cached: &CachedWorkload,
        revision: Revision,
    ) -> Result<()> {
        let checked = cached.unpurged_until.load(Relaxed);
        let will_be_read = cached.bests.since > revision;
        if will_be_read || self.freshness.holds_until(lookup, checked).is_some() {
            return Ok(());
        }
        let seen = self.freshness.seen();
        let series = cached.bests.all_series.iter().map(Arc::as_ref);
        let selection = Selection::of_series(series, revision);
        self.store.check_no_gap(&selection, revision).await?;
        cached.unpurged_until.fetch_max(seen, Relaxed);
        Ok(())
    }

    /// An entry that has every change up to the revision, and perhaps later ones too.
    fn cached_at_or_after(
        &self,
        lookup: LookupHash,
        revision: Revision,
    ) -> Option<Arc<CachedWorkload>> {
        if let Some(earlier) = self.entries.get(&CacheKey::Earlier(lookup, revision)) {
            return Some(earlier);
        }
        let latest = self.entries.get(&CacheKey::Latest(lookup))?;
        let read_at = latest.bests.revision;
        let holds_until = self
            .freshness
            .holds_until(lookup, read_at)
            .unwrap_or(read_at);
        (revision <= holds_until).then_some(latest)
    }

    /// Reads the latest bests from the database, and caches them.
    async fn read_latest(&self, lookups: Vec<LookupHash>) -> Result<ByLookup> {
        let mut found = ByLookup::new();
        if lookups.is_empty() {
            return Ok(found);
        }
        for (lookup, bests) in despite_a_purge(|| self.store.workload_bests(&lookups)).await? {
            if bests.all_series.len() > FEW_SERIES {
                self.large.insert(lookup, ());
            }
            found.insert(lookup, self.insert(CacheKey::Latest(lookup), bests));
        }
        Ok(found)
    }

    /// As [`Self::read_latest`], but a workload that has many series gets `None`.
    async fn read_small(
        &self,
        lookups: Vec<LookupHash>,
    ) -> Result<HashMap<LookupHash, Option<Arc<CachedWorkload>>>> {
        let mut small = despite_a_purge(|| self.store.bests_of_small_workloads(&lookups)).await?;
        let mut found = HashMap::with_capacity(lookups.len());
        for lookup in lookups {
            let bests = small.remove(&lookup);
            if bests.is_none() {
                self.large.insert(lookup, ());
            }
            let cached = bests.map(|bests| self.insert(CacheKey::Latest(lookup), bests));
            found.insert(lookup, cached);
        }
        Ok(found)
    }

    fn insert(&self, key: CacheKey, bests: WorkloadBests) -> Arc<CachedWorkload> {
        let cached = Arc::new(CachedWorkload::new(bests));
        self.entries.insert(key, cached.clone());
        cached
    }
}

/// Reads again if a purge ends during the read, which may be for a revision that it leaves whole.
pub async fn despite_a_purge<T, Read>(read: impl Fn() -> Read) -> store::Result<T>
where
    Read: Future<Output = store::Result<T>>,
{
    match read().await {
        Err(store::Error::Purged(_)) => read().await,
        outcome => outcome,
    }
}
