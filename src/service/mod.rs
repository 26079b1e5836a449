//! What tunedb does, in the model's terms: which record answers, what a write means, and who has to wait.

mod access;
mod amend;
mod backup;
mod best;
mod catalog;
mod error;
mod export;
mod fleet;
mod freshness;
mod import;
mod learning;
mod metrics;
mod naming;
mod records;
mod revisions;
mod submit;
mod survey;
mod watch;
mod writer;

use std::sync::Arc;

pub use best::{Answer, BestQuery, Choice, Match, MissKind, Policy, Rank};
pub use catalog::{Coverage, WorkloadSummary};
pub use error::{Error, Result};
pub use export::{ExportOptions, Piece};
pub use fleet::{Lease, MissedLookup, WorkerStatus};
pub use import::{Chunk, ImportOptions, ImportReport};
pub use learning::{DatasetQuery, Subject, SuggestQuery, Suggestions};
pub use naming::{By, RecordQuery, WorkloadRef};
pub use records::Measured;
pub use revisions::At;
pub use submit::{Fields, Item, ItemOutcome, Submission};
pub use survey::{Cell, NEAR_BEST, Operator, Place, Progress, Tried};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use watch::{BestChange, WatchEvent};

use crate::{
    model::limits::{EXPORT_STREAMS, IMPORT_STREAMS},
    store::{self, Store},
};

/// The memory for cached best answers unless the operator says otherwise.
pub const DEFAULT_CACHE_MIB: u64 = 32;

/// The time now, in Unix seconds.
pub fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Service {
    store: Store,
    freshness: Arc<freshness::Freshness>,
    answers: Arc<best::Cache>,
    learning: Arc<learning::Shared>,
    writes: writer::Queue,
    keyring: Arc<access::Keyring>,
    metrics: Arc<metrics::Metrics>,
    /// One for each core: more threads would only take them from reads.
    parsers: Arc<Semaphore>,
    imports: Slots,
    exports: Slots,
    watches: watch::Watches,
    fleet: Arc<fleet::State>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Service {
    /// Starts the writer task, the poll for other processes' writes and the flushing of counts.
    pub async fn start(store: Store, cache_mib: u64) -> Result<Self> {
        let (stopping, tasks) = (CancellationToken::new(), TaskTracker::new());
        let freshness = Arc::new(freshness::Freshness::new(store.clone(), store.head().await?));
        let (keyring, metrics) = (access::Keyring::load(store.clone()).await?, Arc::<metrics::Metrics>::default());
        let (writes, writer) = writer::Queue::new(store.clone(), freshness.clone(), metrics.clone());
        tasks.spawn(stopping.clone().run_until_cancelled_owned(keyring.clone().poll()));
        writer.start(stopping.clone(), &tasks)?;
        tasks.spawn(stopping.clone().run_until_cancelled_owned(freshness.clone().poll()));
        let service = Self {
            answers: Arc::new(best::Cache::new(cache_mib.saturating_mul(1 << 20))),
            learning: Arc::default(),
            parsers: Arc::new(Semaphore::new(Handle::current().metrics().num_workers())),
            imports: Slots::new("imports", IMPORT_STREAMS),
            exports: Slots::new("outgoing streams", EXPORT_STREAMS),
            watches: watch::Watches::new(&stopping),
            fleet: Arc::default(),
            store,
            freshness,
            writes,
            keyring,
            metrics,
            stopping,
            tasks,
        };
        service.tasks.spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().keep_flushing_counts()));
        Ok(service)
    }

    /// Finishes the writes that are waiting, refuses later ones, and closes the database.
    pub async fn stop(&self) {
        self.flush_counts(now()).await;
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.store.close().await;
    }

    /// Whether the database answered when it was last polled.
    pub fn health(&self) -> tokio::sync::watch::Receiver<bool> {
        self.freshness.healthy.subscribe()
    }

    /// Ends when the connections to the database are next given up. What waits for one of them should stop then.
    pub fn database_lost(&self) -> impl Future<Output = Error> + use<> {
        let mut reconnections = self.store.reconnections();
        async move { reconnections.changed().await.map_or(Error::Stopping, |()| store::Error::silent().into()) }
    }

    /// Ends if the database is found at an earlier revision than before. Nothing that is cached can be trusted then.
    pub async fn database_went_back(&self) {
        self.freshness.went_back.cancelled().await;
    }
}

/// A limit on how many calls of one kind run at once.
#[derive(Clone)]
struct Slots {
    what: &'static str,
    limit: usize,
    free: Arc<Semaphore>,
}

impl Slots {
    fn new(what: &'static str, limit: usize) -> Self {
        Self { what, limit, free: Arc::new(Semaphore::new(limit)) }
    }

    fn take(&self) -> Result<OwnedSemaphorePermit> {
        self.free.clone().try_acquire_owned().map_err(|_| Error::Overloaded { what: self.what, limit: self.limit })
    }
}
