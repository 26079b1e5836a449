//! Counts misses and workers' records in bounded memory, and adds them to the database in the background.
//!
//! Counts are advice, not records: those of the last second are lost in a crash, and no caller fails for their sake.

use super::Fleet;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::Notify;

use super::misses::need_of;
use crate::{
    model::{Workload, fleet::NeedId, limits::MISSES},
    service::{Answer, BestQuery, Error, IdOrKey, Match, MissKind, Result},
    store::{self, Activity, MissCount, StoreWriter},
};

const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// How long a flush keeps trying for a lock that another process has. A command that only read waits this long at most.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
/// Past this, only what is counted already goes on being counted until the next flush, which starts at half of it.
const HELD_BYTES: usize = 8 << 20;
const ENTRY_BYTES: usize = 512;
const MISS_KEPT_SECONDS: f64 = 30.0 * 86_400.0;

#[derive(Default)]
pub struct Counts {
    pending: Mutex<Pending>,
    hasher: RandomState,
    filling: Notify,
    /// What was taken from `pending` and is not yet stored. Locked for the whole of a flush.
    unwritten: tokio::sync::Mutex<Option<Arc<Batch>>>,
}

#[derive(Default)]
struct Pending {
    /// By a hash of the query as it was spelt, which is cheaper than finding what it means.
    misses: HashMap<u64, Missed>,
    sent: HashMap<String, Activity>,
    tuned: HashSet<NeedId>,
    bytes: usize,
}

struct Missed {
    query: BestQuery,
    workload: Option<Arc<Workload>>,
    lookups: u64,
    borrowed: u64,
}

struct Batch {
    misses: Vec<MissCount>,
    sent: Vec<(String, Activity)>,
    tuned: Vec<NeedId>,
    time: f64,
}

impl Counts {
    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admit(&self, pending: &mut Pending, bytes: usize) -> bool {
        if pending.bytes >= HELD_BYTES / 2 {
            self.filling.notify_one();
        }
        let has_room = pending.bytes < HELD_BYTES;
        pending.bytes += if has_room { ENTRY_BYTES + bytes } else { 0 };
        has_room
    }

    pub fn note_tuned(&self, need: NeedId) {
        self.pending().tuned.insert(need);
    }

    fn take(&self, time: f64) -> Option<Arc<Batch>> {
        let Pending {
            misses,
            sent,
            tuned,
            ..
        } = std::mem::take(&mut *self.pending());
        let mut by_need = BTreeMap::new();
        for Missed {
            query,
            workload,
            lookups,
            borrowed,
        } in misses.into_values()
        {
            let Ok(need) = need_of(&query, workload) else {
                continue;
            };
            let sum = by_need.entry(need.id()).or_insert(MissCount {
                need,
                lookups: 0,
                borrowed: 0,
                last_time: time,
            });
            sum.lookups += lookups;
            sum.borrowed += borrowed;
        }
        (by_need.len() + sent.len() + tuned.len() > 0).then(|| {
            let (sent, tuned) = (sent.into_iter().collect(), tuned.into_iter().collect());
            Arc::new(Batch {
                misses: by_need.into_values().collect(),
                sent,
                tuned,
                time,
            })
        })
    }
}

impl Batch {
    async fn write(&self, writer: &mut StoreWriter) -> store::Result<()> {
        let mut fleet = writer.fleet_counts(self.time).await?;
        if !self.tuned.is_empty() {
            fleet.forget_misses(&self.tuned).await?;
        }
        if !self.misses.is_empty() {
            fleet.add_misses(&self.misses).await?;
            fleet
                .trim_misses(self.time - MISS_KEPT_SECONDS, MISSES)
                .await?;
        }
        if !self.sent.is_empty() {
            fleet.add_activity(&self.sent).await?;
        }
        fleet.commit().await
    }
}

impl Fleet {
    /// Counts a caller's lookup if it missed or borrowed. It does no I/O.
    pub fn count_lookup(&self, query: &BestQuery, answer: &Answer) {
        let borrowed = match &answer.outcome {
            Ok(hit)
                if hit.other_toolchain
                    || matches!(hit.matched, Match::Arch | Match::Family | Match::Key) =>
            {
                true
            }
            // Tuning would not help an ambiguous query.
            Err(miss) if miss.kind != MissKind::Ambiguous => false,
            _ => return,
        };
        let key = match (&answer.workload, &query.workload.by) {
            _ if !self.is_on() => return,
            (Some(workload), _) => &workload.key,
            (None, IdOrKey::Key(key)) => key,
            (None, IdOrKey::Id(_)) => return,
        };
        let counts = &self.counts;
        let workload = (
            answer.workload.as_ref().map(|known| known.id),
            &query.workload.tuner,
            &query.workload.variant,
        );
        let spelling = counts.hasher.hash_one((
            workload,
            key.json(),
            query.target.text(),
            &query.label,
            &query.toolchain,
        ));
        let mut pending = counts.pending();
        if let Some(missed) = pending.misses.get_mut(&spelling) {
            missed.lookups += 1;
            missed.borrowed += u64::from(borrowed);
        } else if counts.admit(
            &mut pending,
            2 * key.json().len() + query.target.text().len() + query.toolchain.len(),
        ) {
            let (query, workload) = (query.clone(), answer.workload.clone());
            pending.misses.insert(
                spelling,
                Missed {
                    query,
                    workload,
                    lookups: 1,
                    borrowed: borrowed.into(),
                },
            );
        }
    }

    /// Counts the new records that a worker submitted, given whether each failed.
    pub(in crate::service) fn count_sent(&self, worker: &str, failed: impl Iterator<Item = bool>) {
        let (records, failures) = failed.fold((0, 0), |(all, bad), failed| {
            (all + 1, bad + u64::from(failed))
        });
        if worker.is_empty() || records == 0 || !self.is_on() {
            return;
        }
        let counts = &self.counts;
        let mut pending = counts.pending();
        if pending.sent.contains_key(worker) || counts.admit(&mut pending, worker.len()) {
            let sent = pending.sent.entry(worker.into()).or_default();
            sent.records += records;
            sent.failures += failures;
        }
    }

    pub(in crate::service) async fn keep_flushing_counts(self: Arc<Self>) {
        loop {
            tokio::time::timeout(FLUSH_EVERY, self.counts.filling.notified())
                .await
                .ok();
            self.flush_counts(crate::service::now()).await;
        }
    }

    /// Lets a list show this process's own counts, unless that would make it wait behind a long write.
    pub(super) async fn settle_counts(self: &std::sync::Arc<Self>, now: f64) {
        let service = self.clone();
        tokio::time::timeout(
            FLUSH_EVERY,
            tokio::spawn(async move { service.flush_counts(now).await }),
        )
        .await
        .ok();
    }

    pub(in crate::service) async fn flush_counts(&self, now: f64) {
        // Trying would only keep a server from stopping.
        if !self.health.is_up() {
            return;
        }
        let started = Instant::now();
        let mut unwritten = self.counts.unwritten.lock().await;
        // First what an earlier flush left, then what is new.
        for _ in 0..=usize::from(unwritten.is_some()) {
            let Some(batch) = unwritten.take().or_else(|| self.counts.take(now)) else {
                return;
            };
            match self.write_counts(&batch, started).await {
                // A database that is read-only would refuse them for ever.
                Ok(()) | Err(Error::Store(store::Error::Broken(_))) => {}
                Err(_) => return *unwritten = Some(batch),
            }
        }
    }

    async fn write_counts(&self, batch: &Arc<Batch>, started: Instant) -> Result<()> {
        loop {
            // The queue itself would try a busy database for a minute, with every other write behind it.
            let attempt = self
                .writes
                .run_without_revision(batch.clone(), |writer, batch| {
                    Box::pin(async move {
                        match batch.write(writer).await {
                            Err(store::Error::Busy) => Ok(false),
                            other => other.map(|()| true),
                        }
                    })
                });
            match attempt.await? {
                true => return Ok(()),
                _ if started.elapsed() > LOCK_TIMEOUT => return Err(store::Error::Busy.into()),
                _ => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    }
}
