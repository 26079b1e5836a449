//! Whether the service can do its work, and if not, why.
//!
//! Every process polls the database, which also tells it what other processes have written. A
//! server runs the checks on writes and on damage too.

mod damage;
mod fault;
#[cfg(test)]
mod tests;
mod writing;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::sync::{SetOnce, watch};
use tokio_util::sync::CancellationToken;

pub use self::fault::{Fault, FaultKind};
use super::{Error, freshness::Freshness, poll::with_poll_timeout, writes::Queue};
use crate::store::{self, Store};

/// Another process's write shows in cached answers after this long, plus two queries.
const POLL_EVERY: Duration = Duration::from_millis(50);
const CHECK_EVERY: Duration = Duration::from_millis(500);

/// Each check sets and clears its own fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Check {
    Files,
    Reads,
    Writes,
    Damage,
}

#[derive(Default)]
struct Findings {
    faults: BTreeMap<Check, Fault>,
    read_only_cause: Option<String>,
}

pub struct Health {
    store: Store,
    freshness: Arc<Freshness>,
    writes: Queue,
    findings: Mutex<Findings>,
    is_serving: watch::Sender<bool>,
    went_back: CancellationToken,
    newer_schema: SetOnce<store::Error>,
    replaced: SetOnce<store::Error>,
}

impl Health {
    pub async fn new(store: &Store, freshness: &Arc<Freshness>, writes: &Queue) -> Self {
        let health = Self {
            store: store.clone(),
            freshness: freshness.clone(),
            writes: writes.clone(),
            findings: Mutex::default(),
            is_serving: watch::Sender::new(true),
            went_back: CancellationToken::new(),
            newer_schema: SetOnce::new(),
            replaced: SetOnce::new(),
        };
        health.refresh_read_only_cause().await;
        health
    }

    /// Whether the database answered when it was last polled.
    pub fn is_up(&self) -> bool {
        !self.has_failed(Check::Reads)
    }

    /// Whether it answers, and from the files that it was opened on.
    pub fn answers_reads(&self) -> bool {
        self.is_up() && !self.has_failed(Check::Files)
    }

    /// Whether a write is worth trying when nobody waits for it.
    pub fn may_take_writes(&self) -> bool {
        self.answers_reads() && self.read_only_cause().is_none()
    }

    /// The gravest thing that is wrong.
    pub fn fault(&self) -> Option<Fault> {
        self.findings().faults.values().min().cloned()
    }

    /// A database that has been read-only from the start is no fault.
    pub fn read_only_cause(&self) -> Option<String> {
        self.findings().read_only_cause.clone()
    }

    /// Follows whether there is no fault.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.is_serving.subscribe()
    }

    /// Ends when the connections to the database are next given up as dead.
    ///
    /// A call that is waiting on one of them would wait for ever, so it should race this.
    pub fn database_lost(&self) -> impl Future<Output = Error> + use<> {
        let mut reconnections = self.store.reconnections();
        async move {
            match reconnections.changed().await {
                Ok(()) => store::Error::silent().into(),
                Err(_) => Error::Stopping,
            }
        }
    }

    /// Ends if the database is found at an earlier revision than before, as after a restore.
    ///
    /// Nothing that is cached can be trusted then.
    pub async fn database_went_back(&self) {
        self.went_back.cancelled().await;
    }

    /// Ends if a newer build upgrades the database, after which this one cannot use it.
    pub async fn database_upgraded(&self) -> Error {
        self.newer_schema.wait().await.clone().into()
    }

    /// Ends if a SQLite database's files are replaced or deleted.
    pub async fn database_replaced(&self) -> Error {
        self.replaced.wait().await.clone().into()
    }

    /// Runs the checks that only a server needs.
    pub async fn keep_checking(&self) -> ! {
        tokio::select! {
            never = self.follow_writes(writing::STUCK_AFTER) => never,
            never = self.follow_damage() => never,
        }
    }

    /// Polls until the database goes back or is upgraded.
    pub(super) async fn poll(self: Arc<Self>) {
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            self.check_files().await;
            let seen = self.freshness.seen();
            let head = with_poll_timeout(self.store.probe_head()).await;
            self.note_outcome(Check::Reads, &head);
            match head {
                Ok(head) if head < seen => {
                    self.went_back.cancel();
                    return;
                }
                Ok(head) => self.freshness.catch_up(head).await,
                Err(error @ store::Error::NewerSchema { .. }) => {
                    self.newer_schema.set(error).ok();
                    return;
                }
                // What broke this connection has most likely broken the others.
                Err(_) => self.store.reconnect(),
            }
        }
    }

    async fn check_files(&self) {
        let in_place = self.store.check_in_place();
        self.note_outcome(Check::Files, &in_place);
        if let Err(error @ store::Error::Replaced(_)) = in_place
            && !self.replaced.initialized()
            && self.store.rescue_commits().await.is_ok()
        {
            self.replaced.set(error).ok();
        }
    }

    async fn refresh_read_only_cause(&self) {
        // A failure is left for the poll to report.
        if let Ok(cause) = with_poll_timeout(self.store.read_only_cause()).await {
            self.findings().read_only_cause = cause;
        }
    }

    fn note_outcome<T>(&self, check: Check, outcome: &store::Result<T>) {
        let error = outcome.as_ref().err();
        let fault = error.map(|error| Fault::of(error, FaultKind::Unreachable));
        self.note(check, fault);
    }

    /// Only a change is announced and logged, since checks are frequent.
    fn note(&self, check: Check, fault: Option<Fault>) {
        let mut findings = self.findings();
        let earlier = findings.faults.remove(&check);
        if let Some(fault) = fault {
            if earlier.is_none_or(|earlier| earlier.kind != fault.kind) {
                tracing::error!("{}", fault.cause);
            }
            findings.faults.insert(check, fault);
        }
        let is_serving = findings.faults.is_empty();
        if is_serving != *self.is_serving.borrow() {
            self.is_serving.send_replace(is_serving);
            if is_serving {
                tracing::info!("serving again");
            }
        }
    }

    fn has_failed(&self, check: Check) -> bool {
        self.findings().faults.contains_key(&check)
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
