//! Knows, without asking the database, whether something read earlier still holds.
//!
//! Invariant: every change up to the revision `seen` has been marked in `touched` or is covered by `floor`.
//! This process's own commits are marked before they are acknowledged; other processes' are found by polling.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use tokio::sync::watch;

use super::poll::with_poll_timeout;
use crate::{
    model::{LookupHash, Revision},
    store::{Commit, Store},
};

/// Workloads that share a slot only cost each other a reload.
const SLOTS: usize = 1 << 14;
/// With more changes than this to catch up on, everything is taken as changed.
const CATCH_UP_LOOKUPS: usize = 4096;

pub struct Freshness {
    store: Store,
    /// The latest revision that this process knows of. Subscribe to it to wait for changes.
    seen: watch::Sender<Revision>,
    touched: Box<[AtomicI64]>,
    floor: AtomicI64,
}

impl Freshness {
    pub fn new(store: &Store, head: Revision) -> Self {
        Self {
            store: store.clone(),
            seen: watch::Sender::new(head),
            touched: (0..SLOTS).map(|_| AtomicI64::new(0)).collect(),
            floor: AtomicI64::new(0),
        }
    }

    pub fn seen(&self) -> Revision {
        *self.seen.borrow()
    }

    /// Follows [`Self::seen`] as it grows.
    pub fn subscribe(&self) -> watch::Receiver<Revision> {
        self.seen.subscribe()
    }

    /// If what was read for `lookup` at revision `read` is still the latest known, the revision up to which it holds.
    pub fn holds_until(&self, lookup: LookupHash, read: Revision) -> Option<Revision> {
        // `seen` first: read after the marks, it could cover a change that they did not yet show.
        let seen = self.seen();
        (self.slot(lookup).load(SeqCst).max(self.floor.load(SeqCst)) <= read)
            .then_some(seen.max(read))
    }

    pub async fn committed(&self, commit: &Commit) {
        self.catch_up(commit.revision - Revision::from(commit.changed))
            .await;
        self.mark(commit.changed_lookups.iter().copied(), commit.revision);
    }

    /// Learns what other processes changed up to `head`.
    pub async fn catch_up(&self, head: Revision) {
        let seen = self.seen();
        if head <= seen {
            return;
        }
        let changed =
            with_poll_timeout(self.store.changed_lookups(seen, head, CATCH_UP_LOOKUPS)).await;
        let changed = changed
            .ok()
            .filter(|changed| changed.len() < CATCH_UP_LOOKUPS);
        if changed.is_none() {
            self.floor.fetch_max(head, SeqCst);
        }
        self.mark(changed.into_iter().flatten(), head);
    }

    fn mark(&self, lookups: impl Iterator<Item = LookupHash>, revision: Revision) {
        for lookup in lookups {
            self.slot(lookup).fetch_max(revision, SeqCst);
        }
        self.seen
            .send_if_modified(|seen| std::mem::replace(seen, revision.max(*seen)) < revision);
    }

    fn slot(&self, lookup: LookupHash) -> &AtomicI64 {
        &self.touched[lookup.0 as usize % SLOTS]
    }
}
