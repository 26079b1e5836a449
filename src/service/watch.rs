//! Streams each change of a winner, worked out from the feed.
//!
//! A watch holds a position in the feed and one short page, and reads on only when its caller asks.
//! Catching up and following use the same code, so no change can fall between them.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    At, Error, IdOrKey, Rank, RecordQuery, Result,
    best_changes::{BestChange, best_changes},
    freshness::Freshness,
    health::Health,
    revisions::Revisions,
    slots::Slots,
};
use crate::{
    model::{Invalid, RecordRef, Revision, limits::WATCH_STREAMS},
    store::{FeedPosition, Store, Watched},
};

/// A page ends after this many positions in the feed, or after this many revisions.
const PAGE_POSITIONS: usize = 32;
const PAGE_REVISIONS: Revision = 1024;
/// How many watches read at once. It is low, so that queries always find a connection.
const READS_AT_ONCE: usize = 2;
/// A quiet watch repeats its mark this often, since proxies cut off a stream that sends nothing.
const MARK_EVERY: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct WatchEvent {
    /// `None` if the event only reports progress.
    pub change: Option<BestChange>,
    /// Every change up to this revision has been given.
    pub resume_after: Revision,
}

/// What all watches share.
pub struct Watches {
    store: Store,
    freshness: Arc<Freshness>,
    health: Arc<Health>,
    revisions: Arc<Revisions>,
    slots: Slots,
    read_turns: Semaphore,
    ended: CancellationToken,
}

impl Watches {
    pub fn new(
        store: &Store,
        freshness: &Arc<Freshness>,
        health: &Arc<Health>,
        revisions: &Arc<Revisions>,
        stopping: &CancellationToken,
    ) -> Self {
        Self {
            store: store.clone(),
            freshness: freshness.clone(),
            health: health.clone(),
            revisions: revisions.clone(),
            slots: Slots::new("watches", WATCH_STREAMS),
            read_turns: Semaphore::new(READS_AT_ONCE),
            ended: stopping.child_token(),
        }
    }

    /// Starts a watch. It never ends if `until` is `At::Latest`.
    ///
    /// Only the query's workload, tuner, name, target, device, toolchain and code count.
    pub async fn start(
        self: &Arc<Self>,
        query: RecordQuery,
        rank: Rank,
        after: &At,
        until: &At,
    ) -> Result<Watch> {
        let slot = self.slots.take()?;
        let after = self.revisions.resolve(after).await?;
        let until = match until {
            At::Latest => Revision::MAX,
            _ => self.revisions.resolve(until).await?,
        };
        if until < after {
            let cause = format!("is revision {until}, but the watch starts after {after}");
            return Err(Invalid::new("until", cause).into());
        }
        Ok(Watch {
            shared: self.clone(),
            query: query.into(),
            rank,
            page: Page {
                changes: VecDeque::new(),
                end: FeedPosition::end_of(after),
            },
            until,
            reported: None,
            _slot: slot,
        })
    }

    /// Ends every watch, and any that starts later, so that none keeps a server from stopping.
    pub fn end_all(&self) {
        self.ended.cancel();
    }

    /// Runs one of a watch's reads when its turn comes, and gives up if the database is lost.
    ///
    /// It runs on a task of its own. Otherwise a stream that nobody polls could stop half way
    /// through the read, and keep its connection.
    async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let shared = self.clone();
        let database_lost = self.health.database_lost();
        let task = tokio::spawn(async move {
            let _turn = shared.read_turns.acquire().await;
            tokio::select! {
                result = read => result,
                error = database_lost => Err(error),
            }
        });
        task.await?
    }
}

/// One caller's stream of events.
pub struct Watch {
    shared: Arc<Watches>,
    query: Arc<RecordQuery>,
    rank: Rank,
    page: Page,
    until: Revision,
    /// The `resume_after` of the last event.
    reported: Option<Revision>,
    _slot: OwnedSemaphorePermit,
}

impl Watch {
    /// Waits for the next event. `None` once every change up to `until` has been given.
    pub async fn next(&mut self) -> Result<Option<WatchEvent>> {
        let ended = self.shared.ended.clone();
        let event = ended.run_until_cancelled(self.next_event()).await;
        event.unwrap_or(Err(Error::Stopping))
    }

    async fn next_event(&mut self) -> Result<Option<WatchEvent>> {
        loop {
            if let Some(change) = self.page.changes.pop_front() {
                let store = self.shared.store.clone();
                let read = async move { change.with_records(&store).await };
                let change = self.shared.read(read).await?;
                return Ok(Some(self.event(Some(change))));
            }

            let given_until = self.page.given_until();
            if self.reported != Some(given_until) {
                return Ok(Some(self.event(None)));
            }
            if given_until >= self.until {
                return Ok(None);
            }
            let Ok(latest) = timeout(MARK_EVERY, self.later_revision()).await else {
                return Ok(Some(self.event(None)));
            };
            self.page = self.next_page(latest?).await?;
        }
    }

    fn event(&mut self, change: Option<BestChange>) -> WatchEvent {
        let resume_after = self.page.given_until();
        self.reported = Some(resume_after);
        WatchEvent {
            change,
            resume_after,
        }
    }

    /// Waits until the feed goes on past the current page, and gives its latest revision.
    async fn later_revision(&self) -> Result<Revision> {
        let given_until = self.page.given_until();
        let mut seen = self.shared.freshness.subscribe();
        let waiting = seen.wait_for(|&latest| latest > given_until);
        let latest = *waiting.await.map_err(|_| Error::Stopping)?;
        Ok(latest)
    }

    /// Reads the page after the current one.
    async fn next_page(&self, latest: Revision) -> Result<Page> {
        let given_until = self.page.given_until();
        let after = self.page.end;
        let until = latest.min(self.until).min(given_until + PAGE_REVISIONS);
        let store = self.shared.store.clone();
        let query = self.query.clone();
        let rank = self.rank;
        let read = async move { Page::read(&store, &query, rank, after, until).await };
        self.shared.read(read).await
    }
}

/// A stretch of the feed.
struct Page {
    /// Its changes that are still to be given.
    changes: VecDeque<BestChange<RecordRef>>,
    end: FeedPosition,
}

impl Page {
    /// Reads the page that follows a position. It ends at `until`, or sooner if it is full.
    async fn read(
        store: &Store,
        query: &RecordQuery,
        rank: Rank,
        after: FeedPosition,
        until: Revision,
    ) -> Result<Self> {
        let watched = watched_workloads(query);
        let positions = store
            .feed_positions(&watched, &query.filter, after, until, PAGE_POSITIONS)
            .await?;

        let mut changes = VecDeque::new();
        for &position in &positions {
            changes.extend(best_changes(store, query, rank, position).await?);
        }
        let end = match positions.last() {
            Some(&last) if positions.len() == PAGE_POSITIONS => last,
            _ => FeedPosition::end_of(until),
        };
        Ok(Self { changes, end })
    }

    /// The latest revision whose changes have all been given.
    fn given_until(&self) -> Revision {
        match self.changes.front() {
            Some(next) => next.revision - 1,
            None => self.end.whole_revision(),
        }
    }
}

fn watched_workloads(query: &RecordQuery) -> Watched {
    let Some(reference) = &query.workload else {
        return Watched::All;
    };
    match &reference.by {
        IdOrKey::Id(ids) => Watched::Ids(ids.clone()),
        IdOrKey::Key(key) => Watched::Lookup(key.lookup_hash()),
    }
}
