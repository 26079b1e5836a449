//! The queue that every write of this process goes through.
//!
//! - Writes run one at a time, in the order in which they were queued.
//! - A write is acknowledged only after its commit, and after [`Freshness`] has been told of it.
//! - A queued write runs to its end even if its caller has gone, so no cache misses a commit.

mod author;
mod group;
mod task;
#[cfg(test)]
mod tests;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

pub use self::author::writing_as;
use self::task::WriterTask;
use super::{
    Error, Result,
    freshness::Freshness,
    metrics::{Metrics, QueueDepthGuard},
};
use crate::{
    model::{Revision, limits::QUEUED_BYTES},
    store::{self, Author, Authors, Commit, IngestOutcome, NewRecord, Store, StoreWriter},
};

/// A write of bounded size takes this long only on a dead connection.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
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
    reply: oneshot::Sender<Ingested>,
    _permit: Option<QueuePermit>,
    _depth: QueueDepthGuard,
}

impl IngestBatch {
    fn acknowledge(self, ingested: Ingested) {
        // The caller may have gone.
        self.reply.send(ingested).ok();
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
    sender: mpsc::UnboundedSender<QueuedWrite>,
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
        let (sender, receiver) = mpsc::unbounded_channel();
        let queue = Self {
            sender,
            queued_bytes: Arc::default(),
            metrics: metrics.clone(),
            author: None,
        };
        (queue, WriterTask::new(store, freshness, metrics, receiver))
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
            _permit: permit,
            _depth: self.metrics.count_queued_write(),
        };
        self.send(QueuedWrite::Ingest(batch), replied)
    }

    /// Runs a write that may make a revision. It gives the write's value and the revision after it.
    pub async fn run<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        input: Input,
        write: impl WriteFn<Input, (T, Commit)> + 'static,
    ) -> Result<(T, Revision)> {
        self.run_within(WRITE_TIMEOUT, input, write).await
    }

    /// Runs a write to something that has no history, such as tokens or jobs.
    pub async fn run_without_revision<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        input: Input,
        write: impl WriteFn<Input, T> + 'static,
    ) -> Result<T> {
        self.run_alone(move |task| {
            Box::pin(async move { task.write(&input, WRITE_TIMEOUT, &write).await })
        })
        .await
    }

    /// As [`Self::run`], for a write that may take longer than most.
    pub async fn run_within<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        timeout: Duration,
        input: Input,
        write: impl WriteFn<Input, (T, Commit)> + 'static,
    ) -> Result<(T, Revision)> {
        let authors = Authors::only(self.author());
        self.run_alone(move |task| {
            Box::pin(async move { task.write_revision(&input, authors, timeout, &write).await })
        })
        .await
    }

    /// Queues `work` to have the writer to itself, and waits for its outcome.
    async fn run_alone<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut WriterTask) -> BoxFuture<'_, Result<T>> + Send + 'static,
    ) -> Result<T> {
        let permit = self.reserve(SMALL_WRITE_BYTES)?;
        let depth = self.metrics.count_queued_write();
        let (reply, replied) = oneshot::channel();
        let work_and_reply: OtherWrite = Box::new(move |task| {
            Box::pin(async move {
                let _held_until_done = (permit, depth);
                reply.send(work(task).await).ok();
            })
        });
        self.send(QueuedWrite::Other(work_and_reply), replied).await
    }

    fn send<T>(
        &self,
        write: QueuedWrite,
        replied: oneshot::Receiver<Result<T>>,
    ) -> impl Future<Output = Result<T>> + use<T> {
        // If the writer has stopped, the write is dropped here, and no reply comes.
        self.sender.send(write).ok();
        async { replied.await.unwrap_or(Err(Error::Stopping)) }
    }
}
