//! Each change of a best record, worked out from the change feed.
//!
//! A watch is a place in the feed and one short page, and reads on only when its caller asks. Catching up and
//! following are the same path, so nothing falls between them.

use super::{
    freshness::Freshness,
    health::Health,
    revisions::Revisions,
    winners::{Contenders, Rank, place_of, winners},
};
use std::{collections::VecDeque, sync::Arc};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{At, Error, IdOrKey, RecordQuery, Result, Slots};
use crate::{
    model::{Invalid, Record, RecordRef, Revision, limits::WATCH_STREAMS},
    store::{FeedPosition, Series, Store, Watched},
};

/// A page ends after this many touches, or this many revisions.
const PAGE_TOUCHES: usize = 32;
const PAGE_REVISIONS: Revision = 1024;
/// How many watches read at once, so that queries always find a connection.
const READING_WATCHES: usize = 2;
/// How many of the series that changed last are looked at for improvements.
const RECENT_SERIES: usize = 2000;

/// The best record of one workload, on one target and device, became another. At least one side is set.
#[derive(Debug)]
pub struct BestChange<R = Record> {
    pub revision: Revision,
    pub record: Option<R>,
    pub previous: Option<R>,
}

#[derive(Debug)]
pub struct WatchEvent {
    /// `None` in a mark of progress.
    pub change: Option<BestChange>,
    /// Every change up to this revision has now been given.
    pub resume_after: Revision,
}

/// What all watches share.
pub struct Watches {
    store: Store,
    freshness: Arc<Freshness>,
    health: Arc<Health>,
    revisions: Arc<Revisions>,
    slots: Slots,
    reading: Arc<Semaphore>,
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
            reading: Arc::new(Semaphore::new(READING_WATCHES)),
            ended: stopping.child_token(),
        }
    }
}

pub struct Watch {
    service: Arc<Watches>,
    query: Arc<RecordQuery>,
    /// The feed has been read up to here; `page` holds the changes that are still to be given.
    place: FeedPosition,
    page: VecDeque<BestChange<RecordRef>>,
    until: Revision,
    marked: Option<Revision>,
    _slot: OwnedSemaphorePermit,
}

impl Watch {
    /// Waits for the next event. `None` after `until`.
    pub async fn next(&mut self) -> Result<Option<WatchEvent>> {
        let ended = self.service.ended.clone();
        ended
            .run_until_cancelled(self.advance())
            .await
            .unwrap_or(Err(Error::Stopping))
    }

    async fn advance(&mut self) -> Result<Option<WatchEvent>> {
        loop {
            let change = self.page.pop_front();
            let resume_after = self
                .page
                .front()
                .map_or(self.place.whole_revision(), |next| next.revision - 1);
            if change.is_some() || self.marked != Some(resume_after) {
                self.marked = Some(resume_after);
                let Some(change) = change else {
                    return Ok(Some(WatchEvent {
                        change: None,
                        resume_after,
                    }));
                };
                let service = self.service.clone();
                let change = self
                    .read(async move { service.with_records(change).await })
                    .await?;
                return Ok(Some(WatchEvent {
                    change: Some(change),
                    resume_after,
                }));
            }
            if resume_after >= self.until {
                return Ok(None);
            }
            let mut seen = self.service.freshness.subscribe();
            let head = *seen
                .wait_for(|head| *head > resume_after)
                .await
                .map_err(|_| Error::Stopping)?;
            let span = (
                self.place,
                head.min(self.until).min(resume_after + PAGE_REVISIONS),
            );
            let (service, query) = (self.service.clone(), self.query.clone());
            (self.page, self.place) = self
                .read(async move { service.page_of_changes(&query, span).await })
                .await?;
        }
    }

    /// Runs on a task of its own: a stream that nobody polls must not stop half way and keep its connection.
    async fn read<T: Send + 'static>(
        &self,
        read: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (reading, lost) = (
            self.service.reading.clone(),
            self.service.health.database_lost(),
        );
        let in_turn = async move {
            let _turn = reading.acquire().await;
            tokio::select! {
                outcome = read => outcome,
                error = lost => Err(error),
            }
        };
        tokio::spawn(in_turn).await?
    }
}

impl Watches {
    /// Only the query's workload, tuner, name, target, device and toolchain count. `At::Latest` as `until` is no end.
    pub async fn start(
        self: &Arc<Self>,
        query: RecordQuery,
        after: &At,
        until: &At,
    ) -> Result<Watch> {
        let slot = self.slots.take()?;
        let after = self.revisions.resolve(after).await?;
        let until = if *until == At::Latest {
            Revision::MAX
        } else {
            self.revisions.resolve(until).await?
        };
        if until < after {
            return Err(Invalid::new(
                "until",
                format!("is revision {until}, but the watch starts after {after}"),
            )
            .into());
        }
        let (service, place) = (self.clone(), FeedPosition::end_of(after));
        Ok(Watch {
            service,
            query: query.into(),
            place,
            page: VecDeque::new(),
            until,
            marked: None,
            _slot: slot,
        })
    }

    /// Ends every watch, now and from now on, so that none keeps a server from stopping.
    pub fn end_all(&self) {
        self.ended.cancel();
    }

    /// Up to `limit` changes that gave a first or a faster best, the newest first and at most one for each series.
    pub async fn latest_improvements(&self, limit: usize) -> Result<Vec<BestChange>> {
        let mut found = Vec::new();
        for touch in self.store.latest_bests(RECENT_SERIES, 10 * limit).await? {
            for change in self.changes_of(&RecordQuery::default(), touch).await? {
                let improves = |record: RecordRef| {
                    change
                        .previous
                        .is_none_or(|previous| record.rank_key() < previous.rank_key())
                };
                if found.len() < limit && change.record.is_some_and(improves) {
                    found.push(self.with_records(change).await?);
                }
            }
            if found.len() == limit {
                break;
            }
        }
        Ok(found)
    }

    /// The first changes in a span of the feed, and the place that they reach.
    async fn page_of_changes(
        &self,
        query: &RecordQuery,
        span: (FeedPosition, Revision),
    ) -> Result<(VecDeque<BestChange<RecordRef>>, FeedPosition)> {
        let watched = match query.workload.as_ref().map(|reference| &reference.by) {
            None => Watched::All,
            Some(IdOrKey::Id(ids)) => Watched::Ids(ids.clone()),
            Some(IdOrKey::Key(key)) => Watched::Lookup(key.lookup_hash()),
        };
        let touches = self
            .store
            .feed_positions(&watched, &query.filter, span.0, span.1, PAGE_TOUCHES)
            .await?;
        let mut page = VecDeque::new();
        for &touch in &touches {
            page.extend(self.changes_of(query, touch).await?);
        }
        Ok((
            page,
            touches
                .get(PAGE_TOUCHES - 1)
                .copied()
                .unwrap_or(FeedPosition::end_of(span.1)),
        ))
    }

    async fn changes_of(
        &self,
        query: &RecordQuery,
        touch: FeedPosition,
    ) -> Result<Vec<BestChange<RecordRef>>> {
        let mut rest = self.store.series_at(touch).await?;
        rest.retain(|entry| chooses(query, &entry.series));
        let mut changes = Vec::new();
        while let Some(first) = rest
            .iter()
            .find(|entry| entry.changed)
            .map(|entry| entry.series.clone())
        {
            let place = place_of(&first);
            let rivals: Vec<_> = rest
                .extract_if(.., |entry| place_of(&entry.series) == place)
                .map(|entry| entry.series)
                .collect();
            let record = self.winner(&rivals, touch.revision).await?;
            let previous = self.winner(&rivals, touch.revision - 1).await?;
            if record.map(|placed| placed.seq) != previous.map(|placed| placed.seq) {
                changes.push(BestChange {
                    revision: touch.revision,
                    record,
                    previous,
                });
            }
        }
        Ok(changes)
    }

    async fn winner(
        &self,
        series: &[Arc<Series>],
        revision: Revision,
    ) -> Result<Option<RecordRef>> {
        let contenders = Contenders::of_series(&self.store, series, revision).await?;
        let winner = winners(&self.store, &contenders, Rank::Lowest).await?.pop();
        Ok(winner.map(|winner| winner.record))
    }

    async fn with_records(&self, change: BestChange<RecordRef>) -> Result<BestChange> {
        Ok(BestChange {
            revision: change.revision,
            record: self.store.records(change.record.as_slice()).await?.pop(),
            previous: self.store.records(change.previous.as_slice()).await?.pop(),
        })
    }
}

/// The parts of a query that the feed's own statement cannot settle for each series.
fn chooses(RecordQuery { workload, filter }: &RecordQuery, series: &Series) -> bool {
    filter
        .parts()
        .series
        .accepts(&series.setup, series.device.as_ref())
        && workload
            .as_ref()
            .is_none_or(|reference| reference.names(&series.setup.workload))
}
