//! The queue that every write of this process goes through.
//!
//! - Transactions run one at a time. Those of one lane run in the order in which they were queued.
//! - An urgent write waits for at most one bulk transaction, also during a long change.
//! - A write is acknowledged only after its commit, and after [`Freshness`] has been told of it.
//! - A queued write runs to its end even if its caller has gone, so no cache misses a commit.
//!   Only a long change is cancelled, between two of its transactions.

mod author;
mod group;
mod long;
mod task;
#[cfg(test)]
mod tests;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures_util::future::BoxFuture;
use tokio::sync::{
    mpsc::{self, error::TrySendError},
    oneshot, watch,
};
use tokio_util::sync::CancellationToken;

pub use self::author::writing_as;
use self::task::WriterTask;
use super::{
    Error, Result,
    freshness::Freshness,
    metrics::{Metrics, QueueDepthGuard},
};
use crate::{
    model::{
        Revision,
        limits::{QUEUED_BYTES, URGENT_WRITES},
    },
    store::{
        self, Author, Authors, Commit, IngestOutcome, LongChange, NewRecord, Store, StoreWriter,
    },
};

/// What a write other than a batch of records counts for against the queue's limit.
const SMALL_WRITE_BYTES: usize = 4096;

/// What became of each record of a batch, and the revision after it.
pub type Ingested = Result<(Vec<IngestOutcome>, Revision)>;

/// A function that runs one transaction on the writer, and gives a `T`.
///
/// It is called again if another process has the lock, so it only borrows its input.
pub trait WriteFn<Input, T>:
    for<'a> Fn(&'a mut StoreWriter, &'a Input) -> BoxFuture<'a, store::Result<T>> + Send + Sync
{
}

impl<Input, T, F> WriteFn<Input, T> for F where
    F: for<'a> Fn(&'a mut StoreWriter, &'a Input) -> BoxFuture<'a, store::Result<T>> + Send + Sync
{
}

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    /// Heartbeats, leases, jobs and tokens.
    Urgent,
    Bulk,
}

/// How the writer is faring.
#[derive(Debug, Clone)]
pub enum WriterState {
    Working,
    /// A write has failed so, and none has been committed since.
    Failing(store::Error),
    /// Its thread has ended.
    Dead,
}

/// A write in the bulk lane.
enum QueuedWrite {
    /// Records, which may share a transaction with other batches.
    Ingest(IngestBatch),
    /// Anything else. It has a transaction of its own, and sends its own reply.
    Other(OtherWrite),
}

type OtherWrite = Box<dyn for<'a> FnOnce(&'a mut WriterTask) -> BoxFuture<'a, ()> + Send>;

struct IngestBatch {
    records: Vec<NewRecord>,
    author: Author,
    dry_run: bool,
    reply: oneshot::Sender<Acknowledgement>,
    permit: Option<QueuePermit>,
    _depth: QueueDepthGuard,
}

/// It takes the records back to their sender, since freeing them would hold up the next commit.
struct Acknowledgement {
    ingested: Ingested,
    _records: Vec<NewRecord>,
    _permit: Option<QueuePermit>,
}

impl IngestBatch {
    fn acknowledge(self, ingested: Ingested) {
        let acknowledgement = Acknowledgement {
            ingested,
            _records: self.records,
            _permit: self.permit,
        };
        // The caller may have gone.
        self.reply.send(acknowledgement).ok();
    }
}

/// A share of the queue's memory, which is given back when this is dropped.
pub struct QueuePermit {
    queued_bytes: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for QueuePermit {
    fn drop(&mut self) {
        self.queued_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// Clones share the queue.
#[derive(Clone)]
pub struct Queue {
    bulk: mpsc::UnboundedSender<QueuedWrite>,
    urgent: mpsc::Sender<OtherWrite>,
    writer_state: watch::Receiver<WriterState>,
    queued_bytes: Arc<AtomicUsize>,
    metrics: Arc<Metrics>,
    /// Whose the writes are, if they are not queued by their call's own task.
    author: Option<Author>,
}

impl Queue {
    /// Nothing is written until the task is started.
    pub fn new(
        store: &Store,
        freshness: &Arc<Freshness>,
        metrics: &Arc<Metrics>,
    ) -> (Self, WriterTask) {
        let (bulk, bulk_lane) = mpsc::unbounded_channel();
        let (urgent, urgent_lane) = mpsc::channel(URGENT_WRITES);
        let task = WriterTask::new(store, freshness, metrics, bulk_lane, urgent_lane);
        let queue = Self {
            bulk,
            urgent,
            writer_state: task.subscribe(),
            queued_bytes: Arc::default(),
            metrics: metrics.clone(),
            author: None,
        };
        (queue, task)
    }

    pub fn writer_state(&self) -> watch::Receiver<WriterState> {
        self.writer_state.clone()
    }

    /// A clone for another thread, whose writes still belong to the call that is running.
    pub fn for_this_call(&self) -> Self {
        Self {
            author: Some(self.author()),
            ..self.clone()
        }
    }

    fn author(&self) -> Author {
        self.author.clone().unwrap_or_else(author::current)
    }

    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes.load(Relaxed)
    }

    /// Takes a share of the queue's memory, or refuses at once if the queue is full.
    ///
    /// A request of any size is admitted while the queue is under its limit. Otherwise small
    /// requests could keep a large one out for ever.
    pub fn reserve(&self, bytes: usize) -> Result<QueuePermit> {
        let bytes_before = self.queued_bytes.fetch_add(bytes, Relaxed);
        // It is made before the check, so that a refusal gives the bytes back too.
        let permit = QueuePermit {
            queued_bytes: self.queued_bytes.clone(),
            bytes,
        };
        if bytes_before >= QUEUED_BYTES {
            return Err(Error::Overloaded {
                what: "queued bytes",
                limit: QUEUED_BYTES,
            });
        }
        Ok(permit)
    }

    /// Queues records at once. The future only waits for their outcomes.
    ///
    /// A caller that brings no permit must itself limit how much it has in the queue.
    pub fn ingest(
        &self,
        records: Vec<NewRecord>,
        dry_run: bool,
        permit: Option<QueuePermit>,
    ) -> impl Future<Output = Ingested> + use<> {
        let (reply, replied) = oneshot::channel();
        let batch = IngestBatch {
            records,
            author: self.author(),
            dry_run,
            reply,
            permit,
            _depth: self.metrics.count_queued_write(),
        };
        self.send_bulk(QueuedWrite::Ingest(batch));
        async {
            let acknowledgement = replied.await.map_err(|_| Error::Stopping)?;
            acknowledgement.ingested
        }
    }

    /// Runs a write that may make a revision. It gives the write's value and the revision after it.
    pub async fn run<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        input: Input,
        write: impl WriteFn<Input, (T, Commit)> + 'static,
    ) -> Result<(T, Revision)> {
        let authors = Authors::only(self.author());
        self.run_alone(Lane::Bulk, move |task, _| {
            Box::pin(async move { task.write_revision(&input, authors, &write).await })
        })
        .await
    }

    /// Runs a change of any size as one revision. Dropping the future cancels it.
    pub async fn run_long<C: LongChange>(&self, change: C) -> Result<(C::Outcome, Revision)> {
        let authors = Authors::only(self.author());
        self.run_alone(Lane::Bulk, move |task, cancelled| {
            Box::pin(task.write_long(change, authors, cancelled))
        })
        .await
    }

    /// Runs a write to something that has no history, such as counts or snapshots.
    pub async fn run_without_revision<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        input: Input,
        write: impl WriteFn<Input, T> + 'static,
    ) -> Result<T> {
        self.run_in(Lane::Bulk, input, write).await
    }

    /// As [`Self::run_without_revision`], ahead of every bulk write. It must be short.
    pub async fn run_urgent<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        input: Input,
        write: impl WriteFn<Input, T> + 'static,
    ) -> Result<T> {
        self.run_in(Lane::Urgent, input, write).await
    }

    async fn run_in<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        lane: Lane,
        input: Input,
        write: impl WriteFn<Input, T> + 'static,
    ) -> Result<T> {
        self.run_alone(lane, move |task, _| {
            Box::pin(async move { task.write_without_revision(lane, &input, &write).await })
        })
        .await
    }

    /// Queues `work` to have the writer to itself, and waits for its outcome.
    ///
    /// The work is given a token that is cancelled if the caller goes.
    async fn run_alone<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&mut WriterTask, CancellationToken) -> BoxFuture<'_, Result<T>>
        + Send
        + 'static,
    ) -> Result<T> {
        let permit = match lane {
            Lane::Bulk => Some(self.reserve(SMALL_WRITE_BYTES)?),
            Lane::Urgent => None,
        };
        let depth = self.metrics.count_queued_write();
        let cancelled = CancellationToken::new();
        let _cancel_when_gone = cancelled.clone().drop_guard();
        let (reply, replied) = oneshot::channel();
        let work_and_reply: OtherWrite = Box::new(move |task| {
            Box::pin(async move {
                let _held_until_done = (permit, depth);
                reply.send(work(task, cancelled).await).ok();
            })
        });
        match lane {
            Lane::Bulk => self.send_bulk(QueuedWrite::Other(work_and_reply)),
            Lane::Urgent => self.send_urgent(work_and_reply)?,
        }
        replied.await.unwrap_or(Err(Error::Stopping))
    }

    fn send_bulk(&self, write: QueuedWrite) {
        // If the writer has stopped, the write is dropped here, and no reply comes.
        self.bulk.send(write).ok();
    }

    fn send_urgent(&self, write: OtherWrite) -> Result<()> {
        self.urgent.try_send(write).map_err(|error| match error {
            TrySendError::Closed(_) => Error::Stopping,
            TrySendError::Full(_) => Error::Overloaded {
                what: "urgent writes",
                limit: URGENT_WRITES,
            },
        })
    }
}
