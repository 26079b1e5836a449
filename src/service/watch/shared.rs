//! Works out each change once for all the watches that ask the same.
//!
//! What a revision changed stays true until a purge takes its records. So nothing is ever removed
//! here. Each key has the latest purge, or the latest revision, and later readers miss it.

use std::{hash::Hash, sync::Arc};

use quick_cache::{Weighter, sync::Cache};

use super::interest::Interest;
use crate::{
    model::{Record, RecordRef, Revision},
    service::{
        Result,
        best_changes::{BestChange, best_changes},
        recent::Question,
    },
    store::{FeedPosition, Store},
};

/// A page ends after this many positions in the feed.
const PAGE_POSITIONS: usize = 32;
/// The memory of each of the three caches.
const CACHE_BYTES: u64 = 2 << 20;
/// A guess of what an entry takes beside its changes or its text.
const ENTRY_BYTES: usize = 512;

type Changes = Vec<BestChange<RecordRef>>;

/// A stretch of the feed.
pub struct Page {
    pub changes: Changes,
    pub end: FeedPosition,
    /// The latest purge when it was read.
    purged: Revision,
}

impl Page {
    pub fn empty(end: FeedPosition) -> Self {
        Self {
            changes: Vec::new(),
            end,
            purged: 0,
        }
    }
}

/// Which page follows a position.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PageBounds {
    pub after: FeedPosition,
    /// It ends at this revision, or sooner if it is full.
    pub until: Revision,
    /// The latest revision that the watch knows of.
    pub latest: Revision,
}

/// All that decides a change's whole records.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RecordsKey {
    revision: Revision,
    /// The number of each record and of its series.
    records: [Option<(i64, i64)>; 2],
    purged: Revision,
}

pub struct SharedChanges {
    store: Store,
    pages: SharedReads<(Question, PageBounds), Page>,
    /// Watches that are out of step have different pages, but these in common.
    by_position: SharedReads<(Question, FeedPosition, Revision), Changes>,
    whole: SharedReads<RecordsKey, BestChange>,
}

impl SharedChanges {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            pages: SharedReads::new(|page: &Page| size_of_val(&*page.changes)),
            by_position: SharedReads::new(|changes: &Changes| size_of_val(&**changes)),
            whole: SharedReads::new(|change: &BestChange| {
                let records = change.record.iter().chain(&change.previous);
                records.map(record_bytes).sum()
            }),
        }
    }

    pub async fn page(&self, interest: &Interest, bounds: PageBounds) -> Result<Arc<Page>> {
        let read = || self.read_page(interest, bounds);
        self.pages.get_or_read((interest.id, bounds), read).await
    }

    /// The change at `index` in the page, with its whole records.
    pub async fn whole_change(&self, page: &Page, index: usize) -> Result<Arc<BestChange>> {
        let change = page.changes[index];
        let numbers = |record: RecordRef| (record.seq, record.series);
        let key = RecordsKey {
            revision: change.revision,
            records: [change.record.map(numbers), change.previous.map(numbers)],
            purged: page.purged,
        };
        let read = || change.with_records(&self.store);
        self.whole.get_or_read(key, read).await
    }

    async fn read_page(&self, interest: &Interest, bounds: PageBounds) -> Result<Page> {
        let Interest { id, query, rank } = interest;
        let PageBounds { after, until, .. } = bounds;
        let store = &self.store;
        let watched = interest.workloads();
        let positions = store
            .feed_positions(&watched, &query.filter, after, until, PAGE_POSITIONS)
            .await?;

        let mut page = Page::empty(match positions.last() {
            Some(&last) if positions.len() == PAGE_POSITIONS => last,
            _ => FeedPosition::end_of(until),
        });
        if !positions.is_empty() {
            page.purged = store.last_purge().await?;
        }
        for position in positions {
            let key = (*id, position, page.purged);
            let read = || best_changes(store, query, *rank, position);
            let changes = self.by_position.get_or_read(key, read).await?;
            page.changes.extend(changes.iter());
        }
        Ok(page)
    }
}

/// About how much memory a record keeps in use.
fn record_bytes(record: &Record) -> usize {
    let (trial, setup) = (&record.trial, &record.setup);
    let setup_bytes = setup.workload.key.json().len() + setup.target.text().len();
    trial.original.len() + trial.field_bytes() + setup_bytes
}

/// A bounded cache. Callers that miss the same key together share one read.
struct SharedReads<Key, Value>(Cache<Key, Arc<Value>, ByMemory<Value>>);

struct ByMemory<Value>(fn(&Value) -> usize);

impl<Value> Clone for ByMemory<Value> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<Key, Value> Weighter<Key, Arc<Value>> for ByMemory<Value> {
    fn weight(&self, _: &Key, value: &Arc<Value>) -> u64 {
        (ENTRY_BYTES + self.0(value)) as u64
    }
}

impl<Key: Eq + Hash + Clone, Value> SharedReads<Key, Value> {
    fn new(bytes_of: fn(&Value) -> usize) -> Self {
        let entries = CACHE_BYTES as usize / ENTRY_BYTES;
        let cache = Cache::with_weighter(entries, CACHE_BYTES, ByMemory(bytes_of));
        Self(cache)
    }

    async fn get_or_read<Read: Future<Output = Result<Value>>>(
        &self,
        key: Key,
        read: impl FnOnce() -> Read,
    ) -> Result<Arc<Value>> {
        // A read's future is large, and only the caller that misses needs one.
        let shared = async { Box::pin(read()).await.map(Arc::new) };
        self.0.get_or_insert_async(&key, shared).await
    }
}
