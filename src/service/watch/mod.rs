//! Streams each change of a winner, worked out from the feed.
//!
//! A watch holds a position in the feed and one short page, and reads on only when its caller asks.
//! Catching up and following use the same code, so no change can fall between them.

mod interest;
mod shared;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use self::{
    interest::Interest,
    shared::{Page, PageBounds, SharedChanges},
};
use super::{
    At, Error, Rank, RecordQuery, Result, best_changes::BestChange, freshness::Freshness,
    health::Health, revisions::Revisions, slots::Slots,
};
use crate::{
    model::{Invalid, Revision, limits::WATCH_STREAMS},
    store::{FeedPosition, Store},
};

/// A page covers no more revisions than this.
const PAGE_REVISIONS: Revision = 1024;
/// How many watches read at once. It is low, so that queries always find a connection.
const READS_AT_ONCE: usize = 2;
/// A quiet watch repeats its mark this often, since proxies cut off a stream that sends nothing.
const MARK_EVERY: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct WatchEvent {
    /// `None` if the event only reports progress.
    pub change: Option<Arc<BestChange>>,
    /// Every change up to this revision has been given.
    pub resume_after: Revision,
}

/// What all watches share.
pub struct Watches {
    changes: SharedChanges,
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
            changes: SharedChanges::new(store),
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
            interest: Arc::new(Interest::new(query, rank)),
            page: Arc::new(Page::empty(FeedPosition::end_of(after))),
            given: 0,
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
    interest: Arc<Interest>,
    page: Arc<Page>,
    /// How many of the page's changes have been given.
    given: usize,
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
            if self.given < self.page.changes.len() {
                let (shared, page, index) = (self.shared.clone(), self.page.clone(), self.given);
                let read = async move { shared.changes.whole_change(&page, index).await };
                let change = self.shared.read(read).await?;
                self.given += 1;
                return Ok(Some(self.event(Some(change))));
            }

            let given_until = self.given_until();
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
            self.given = 0;
        }
    }

    fn event(&mut self, change: Option<Arc<BestChange>>) -> WatchEvent {
        let resume_after = self.given_until();
        self.reported = Some(resume_after);
        WatchEvent {
            change,
            resume_after,
        }
    }

    /// Waits until the feed goes on past the current page, and gives its latest revision.
    async fn later_revision(&self) -> Result<Revision> {
        let given_until = self.given_until();
        let mut seen = self.shared.freshness.subscribe();
        let waiting = seen.wait_for(|&latest| latest > given_until);
        let latest = *waiting.await.map_err(|_| Error::Stopping)?;
        Ok(latest)
    }

    /// Reads the page after the current one.
    async fn next_page(&self, latest: Revision) -> Result<Arc<Page>> {
        let longest = self.given_until() + PAGE_REVISIONS;
        let bounds = PageBounds {
            after: self.page.end,
            until: latest.min(self.until).min(longest),
            latest,
        };
        let (shared, interest) = (self.shared.clone(), self.interest.clone());
        let read = async move { shared.changes.page(&interest, bounds).await };
        self.shared.read(read).await
    }

    /// The latest revision whose changes have all been given.
    fn given_until(&self) -> Revision {
        match self.page.changes.get(self.given) {
            Some(next) => next.revision - 1,
            None => self.page.end.whole_revision(),
        }
    }
}
