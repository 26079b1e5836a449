//! Counts misses and workers' records, and adds them to the database in the background.
//!
//! The counts are only advice. Those of the last second are lost in a crash, and no caller fails
//! because they cannot be stored.

use std::{
    hash::{BuildHasher, RandomState},
    mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use tokio::{
    sync::{Mutex as AsyncMutex, Notify},
    time::{sleep, timeout},
};

use super::{
    backlog::Backlog,
    crowding, locked,
    pending::{CountedLookup, CountsBatch, PendingCounts},
    policy,
    repeats::Repeats,
};
use crate::{
    model::{
        Device, Key, Status, WorkloadId,
        fleet::NeedId,
        limits::{MISS_BYTES, MISSES},
    },
    service::{Answer, BestQuery, Error, IdOrKey, Result, health::Health, now, writes::Queue},
    store::{self, Activity, StoreWriter},
};

const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// How long a read waits for a flush, which may be queued behind a long write.
const FLUSH_BEFORE_READ_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a flush keeps trying for a lock that another process has.
///
/// It is short, because a command that only read has to wait for it before it can exit.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
const LOCK_RETRY_EVERY: Duration = Duration::from_millis(2);
/// A miss that has not come again for this long is forgotten.
const MISS_KEPT_SECONDS: f64 = 30.0 * 86_400.0;

pub struct FleetCounter {
    health: Arc<Health>,
    writes: Queue,
    is_on: AtomicBool,
    hasher: RandomState,
    repeats: Mutex<Repeats>,
    pending: Mutex<PendingCounts>,
    backlog: Mutex<Backlog>,
    flush_early: Notify,
    /// What an earlier flush could not store. It stays locked for the whole of a flush.
    unwritten: AsyncMutex<Option<Arc<CountsBatch>>>,
}

impl FleetCounter {
    pub fn new(health: &Arc<Health>, writes: &Queue) -> Self {
        Self {
            health: health.clone(),
            writes: writes.clone(),
            is_on: AtomicBool::new(true),
            hasher: RandomState::new(),
            repeats: Mutex::default(),
            pending: Mutex::default(),
            backlog: Mutex::default(),
            flush_early: Notify::new(),
            unwritten: AsyncMutex::default(),
        }
    }

    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(super) fn switch_off(&self) {
        self.is_on.store(false, Relaxed);
    }

    pub(super) fn count_lookup(&self, query: &BestQuery, answer: &Answer) {
        if !self.is_on() {
            return;
        }
        let Some(shortfall) = policy::shortfall(answer) else {
            return;
        };
        let key = match (&answer.workload, &query.workload.by) {
            (Some(workload), _) => &workload.key,
            (None, IdOrKey::Key(key)) => key,
            // An id that no workload has does not say what to tune.
            (None, IdOrKey::Id(_)) => return,
        };
        let workload = answer.workload.as_ref();
        let spelling = self.spelling(query, workload.map(|workload| workload.id), key);
        let lookup = CountedLookup {
            query,
            workload,
            key,
            shortfall,
            is_repeat: locked(&self.repeats).note(spelling),
        };
        self.add(|pending| pending.add_lookup(spelling, lookup));
    }

    /// Counts the new records that a worker has submitted, given the status of each.
    pub fn count_sent(&self, worker: &str, statuses: impl Iterator<Item = Status>) {
        if worker.is_empty() || !self.is_on() {
            return;
        }
        let mut sent = Activity::default();
        for status in statuses {
            sent.records += 1;
            if status == Status::Failed {
                sent.failures += 1;
            }
        }
        if sent.records > 0 {
            self.add(|pending| pending.add_sent(worker, sent));
        }
    }

    /// Has the next flush delete the stored count of a need that no longer misses.
    pub(super) fn forget_miss(&self, need: NeedId) {
        locked(&self.pending).add_tuned(need);
    }

    /// Drops the misses that the limit on the rate holds back. There are some only after a flood.
    pub(super) fn drop_backlog(&self) {
        locked(&self.backlog).clear();
    }

    /// Flushes regularly, and sooner when much has been counted. It never ends.
    pub async fn keep_flushing(self: Arc<Self>) {
        loop {
            timeout(FLUSH_EVERY, self.flush_early.notified()).await.ok();
            self.flush(now()).await;
        }
    }

    /// Lets a read show this process's own counts, unless it would have to wait long for that.
    pub(super) async fn flush_before_read(self: &Arc<Self>, now: f64) {
        let counter = self.clone();
        // As a task of its own, the flush runs to its end even if the read stops waiting.
        let flushing = tokio::spawn(async move { counter.flush(now).await });
        timeout(FLUSH_BEFORE_READ_TIMEOUT, flushing).await.ok();
    }

    /// Stores what has been counted. What cannot be stored yet is kept for the next flush.
    pub async fn flush(&self, now: f64) {
        // Trying a database that is down would only keep a server from stopping.
        if !self.health.may_take_writes() {
            return;
        }
        let deadline = Instant::now() + LOCK_TIMEOUT;
        let mut unwritten = self.unwritten.lock().await;
        if let Some(earlier) = unwritten.take() {
            *unwritten = self.write_or_keep(earlier, deadline).await;
        }
        if unwritten.is_some() {
            return;
        }
        locked(&self.repeats).next_round();
        let pending = mem::take(&mut *locked(&self.pending));
        let mut batch = pending.into_batch(now);
        batch.misses = locked(&self.backlog).pass(batch.misses, now);
        if !batch.is_empty() {
            *unwritten = self.write_or_keep(Arc::new(batch), deadline).await;
        }
    }

    /// Gives the batch back if it was not stored and may be on a later try.
    async fn write_or_keep(
        &self,
        batch: Arc<CountsBatch>,
        deadline: Instant,
    ) -> Option<Arc<CountsBatch>> {
        loop {
            match self.try_write(batch.clone()).await {
                Ok(Attempt::Stored) => return None,
                Ok(Attempt::Busy) if Instant::now() <= deadline => sleep(LOCK_RETRY_EVERY).await,
                // A database that is read-only would refuse the batch for ever.
                Err(Error::Store(store::Error::Broken(_))) => return None,
                Ok(Attempt::Busy) | Err(_) => return Some(batch),
            }
        }
    }

    async fn try_write(&self, batch: Arc<CountsBatch>) -> Result<Attempt> {
        let attempt = self.writes.run_without_revision(batch, |writer, batch| {
            Box::pin(async move {
                match write_batch(writer, batch).await {
                    Ok(()) => Ok(Attempt::Stored),
                    Err(store::Error::Busy) => Ok(Attempt::Busy),
                    Err(error) => Err(error),
                }
            })
        });
        attempt.await
    }

    /// A hash that is equal for lookups that are spelt alike.
    fn spelling(&self, query: &BestQuery, workload: Option<WorkloadId>, key: &Key) -> u64 {
        self.hasher.hash_one(Spelling {
            workload,
            key: key.json(),
            tuner: &query.workload.tuner,
            variant: query.workload.variant.as_deref(),
            target: query.target.text(),
            label: query.label.as_ref().map(Device::lowercase),
            toolchain: &query.toolchain,
            code: &query.code,
        })
    }

    fn add(&self, count: impl FnOnce(&mut PendingCounts)) {
        let mut pending = locked(&self.pending);
        let was_half_full = pending.is_half_full();
        count(&mut pending);
        // Only once: while a flush keeps failing, each new count must not make it try again.
        if !was_half_full && pending.is_half_full() {
            self.flush_early.notify_one();
        }
    }
}

/// All that a lookup's need depends on, as the caller wrote it.
#[derive(Hash)]
struct Spelling<'a> {
    workload: Option<WorkloadId>,
    key: &'a str,
    tuner: &'a str,
    variant: Option<&'a str>,
    target: &'a str,
    label: Option<&'a str>,
    toolchain: &'a str,
    code: &'a str,
}

enum Attempt {
    Stored,
    /// Another process has the lock. This is no error, because the queue would retry an error for
    /// a minute, with every other write waiting behind it.
    Busy,
}

async fn write_batch(writer: &mut StoreWriter, batch: &CountsBatch) -> store::Result<()> {
    let mut fleet = writer.fleet_counts(batch.time).await?;
    if !batch.tuned.is_empty() {
        fleet.forget_misses(&batch.tuned).await?;
    }
    if !batch.misses.is_empty() {
        fleet.add_misses(&batch.misses).await?;
        let oldest_kept = batch.time - MISS_KEPT_SECONDS;
        fleet.forget_old_misses(oldest_kept).await?;
        if fleet.misses_exceed(MISSES, MISS_BYTES).await? {
            let surplus = crowding::surplus(fleet.miss_weights().await?);
            fleet.forget_misses(&surplus).await?;
        }
    }
    if !batch.sent.is_empty() {
        fleet.add_activity(&batch.sent).await?;
    }
    fleet.commit().await
}
