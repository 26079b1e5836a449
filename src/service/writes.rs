//! The one task that writes. Whatever is waiting goes into one transaction, and is acknowledged after its commit.
//!
//! A write that has been queued runs to its end even if its caller has gone, so the cache never misses a commit.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Error, Result,
    freshness::Freshness,
    metrics::{Metrics, Queued},
};
use crate::{
    model::{Revision, limits::QUEUED_BYTES},
    store::{self, Commit, IngestOutcome, NewRecord, Store, StoreWriter},
};

/// A transaction stops taking more batches at this size, so that none waits long behind it.
const GROUP_RECORDS: usize = 8192;
/// A write of bounded size takes this long only on a dead connection.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub type Ingested = Result<(Vec<IngestOutcome>, Revision)>;

struct Batch {
    arrivals: Vec<NewRecord>,
    dry_run: bool,
    reply: oneshot::Sender<Ingested>,
    _room: Option<QueuePermit>,
    _queued: Queued,
}

enum Job {
    Ingest(Batch),
    Other(OtherWrite),
}

type OtherWrite = Box<dyn for<'a> FnOnce(&'a mut Task) -> BoxFuture<'a, ()> + Send>;

#[derive(Clone)]
pub struct Queue {
    jobs: mpsc::UnboundedSender<Job>,
    queued_bytes: Arc<AtomicUsize>,
    metrics: Arc<Metrics>,
}

/// Bytes of the queue, given back when it is dropped.
pub struct QueuePermit(Arc<AtomicUsize>, usize);

impl Drop for QueuePermit {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl Queue {
    pub fn new(store: &Store, freshness: &Arc<Freshness>, metrics: &Arc<Metrics>) -> (Self, Task) {
        let (sender, jobs) = mpsc::unbounded_channel();
        let queue = Self {
            jobs: sender,
            queued_bytes: Arc::default(),
            metrics: metrics.clone(),
        };
        (
            queue,
            Task {
                writer: store.writer(),
                reconnections: store.reconnections(),
                store: store.clone(),
                freshness: freshness.clone(),
                metrics: metrics.clone(),
                jobs,
            },
        )
    }

    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes.load(Relaxed)
    }

    /// Admits any one request while the queue is under its limit, so a large one is not starved by small ones.
    pub fn reserve(&self, bytes: usize) -> Result<QueuePermit> {
        let before = self.queued_bytes.fetch_add(bytes, Relaxed);
        let room = QueuePermit(self.queued_bytes.clone(), bytes);
        if before >= QUEUED_BYTES {
            return Err(Error::Overloaded {
                what: "queued bytes",
                limit: QUEUED_BYTES,
            });
        }
        Ok(room)
    }

    /// Queues records at once; the future only waits for their outcomes. A caller with no `room` bounds itself.
    pub fn ingest(
        &self,
        arrivals: Vec<NewRecord>,
        dry_run: bool,
        room: Option<QueuePermit>,
    ) -> impl Future<Output = Ingested> + use<> {
        let (reply, replied) = oneshot::channel();
        self.jobs
            .send(Job::Ingest(Batch {
                arrivals,
                dry_run,
                reply,
                _room: room,
                _queued: self.metrics.queued(),
            }))
            .ok();
        async { replied.await.unwrap_or(Err(Error::Stopping)) }
    }

    /// Runs any other write on `input`, in a transaction of its own; again if another process has the lock.
    pub async fn run<I: Send + Sync + 'static, T: Send + 'static>(
        &self,
        input: I,
        write: impl for<'a> Fn(&'a mut StoreWriter, &'a I) -> BoxFuture<'a, store::Result<(T, Commit)>>
        + Send
        + Sync
        + 'static,
    ) -> Result<(T, Revision)> {
        self.run_within(WRITE_TIMEOUT, input, write).await
    }

    /// As [`Self::run`], for a write to what has no history, such as tokens and jobs.
    pub async fn run_without_revision<I: Send + Sync + 'static, T: Send + 'static>(
        &self,
        input: I,
        write: impl for<'a> Fn(&'a mut StoreWriter, &'a I) -> BoxFuture<'a, store::Result<T>>
        + Send
        + Sync
        + 'static,
    ) -> Result<T> {
        let written = self.run(input, move |writer, input| {
            let writing = write(writer, input);
            Box::pin(async { Ok((writing.await?, Commit::default())) })
        });
        Ok(written.await?.0)
    }

    /// As [`Self::run`], for a write that may take longer than most.
    pub async fn run_within<I, T>(
        &self,
        timeout: Duration,
        input: I,
        write: impl for<'a> Fn(&'a mut StoreWriter, &'a I) -> BoxFuture<'a, store::Result<(T, Commit)>>
        + Send
        + Sync
        + 'static,
    ) -> Result<(T, Revision)>
    where
        I: Send + Sync + 'static,
        T: Send + 'static,
    {
        let room = (self.reserve(4096)?, self.metrics.queued());
        let (reply, replied) = oneshot::channel();
        let job = Job::Other(Box::new(move |task| {
            Box::pin(async move {
                reply.send(task.write(&input, timeout, &write).await).ok();
                drop(room);
            })
        }));
        self.jobs.send(job).ok();
        replied.await.unwrap_or(Err(Error::Stopping))
    }
}

pub struct Task {
    store: Store,
    writer: StoreWriter,
    reconnections: watch::Receiver<()>,
    freshness: Arc<Freshness>,
    metrics: Arc<Metrics>,
    jobs: mpsc::UnboundedReceiver<Job>,
}

impl Task {
    /// Runs it on a thread of its own. A commit is a chain of statements, and among the runtime's tasks each link
    /// would wait behind the very requests that are waiting for it.
    pub fn start(self, stopping: CancellationToken, tasks: &TaskTracker) -> Result<()> {
        let (runtime, running) = (
            tokio::runtime::Handle::current(),
            tasks.track_future(self.run(stopping)),
        );
        let thread = std::thread::Builder::new()
            .name("writer".into())
            .spawn(move || runtime.block_on(running));
        thread
            .map(drop)
            .map_err(|error| Error::Internal(format!("cannot start the writer: {error}")))
    }

    async fn run(mut self, stopping: CancellationToken) {
        let mut held_back = None;
        loop {
            if held_back.is_none() {
                held_back = stopping
                    .run_until_cancelled(self.jobs.recv())
                    .await
                    .unwrap_or_else(|| {
                        self.jobs.close();
                        self.jobs.try_recv().ok()
                    });
            }
            match held_back.take() {
                None => return,
                Some(Job::Other(job)) => job(&mut self).await,
                Some(Job::Ingest(first)) => {
                    let mut records = first.arrivals.len();
                    let mut group = vec![first];
                    while held_back.is_none() && records < GROUP_RECORDS && !group[0].dry_run {
                        match self.jobs.try_recv() {
                            Ok(Job::Ingest(next)) if !next.dry_run => {
                                records += next.arrivals.len();
                                group.push(next);
                            }
                            Ok(other) => held_back = Some(other),
                            Err(_) => break,
                        }
                    }
                    self.ingest_group(group).await;
                }
            }
        }
    }

    async fn ingest_group(&mut self, group: Vec<Batch>) {
        match self.ingest(&group).await {
            Ok((outcomes, revision)) => {
                let mut outcomes = outcomes.into_iter();
                for batch in group {
                    batch
                        .reply
                        .send(Ok((
                            outcomes.by_ref().take(batch.arrivals.len()).collect(),
                            revision,
                        )))
                        .ok();
                }
            }
            // One batch that the database cannot take must not fail those that happened to be beside it.
            Err(Error::Store(error)) if !error.is_transient() && group.len() > 1 => {
                for batch in group {
                    let alone = self.ingest(std::slice::from_ref(&batch)).await;
                    batch.reply.send(alone).ok();
                }
            }
            Err(error) => group
                .into_iter()
                .for_each(|batch| _ = batch.reply.send(Err(error.clone()))),
        }
    }

    async fn ingest(&mut self, group: &[Batch]) -> Ingested {
        let arrivals: Vec<&NewRecord> = group.iter().flat_map(|batch| &batch.arrivals).collect();
        let input = (arrivals, group[0].dry_run);
        let started = Instant::now();
        let ingested = self
            .write(&input, WRITE_TIMEOUT, |writer, (arrivals, dry_run)| {
                Box::pin(writer.ingest(arrivals, super::now(), *dry_run))
            })
            .await?;
        if !group[0].dry_run {
            self.metrics.committed(input.0.len(), started.elapsed());
        }
        Ok(ingested)
    }

    async fn write<I, T>(
        &mut self,
        input: &I,
        timeout: Duration,
        write: impl for<'a> Fn(&'a mut StoreWriter, &'a I) -> BoxFuture<'a, store::Result<(T, Commit)>>,
    ) -> Result<(T, Revision)> {
        let started = Instant::now();
        loop {
            if self.reconnections.has_changed().unwrap_or(false) {
                self.reconnections.mark_unchanged();
                self.writer = self.store.writer();
            }
            // A commit that is given up may still go through. The poll finds it then, and the caller's resend adds nothing.
            let mut reconnections = self.reconnections.clone();
            let outcome = tokio::select! {
                biased;
                outcome = write(&mut self.writer, input) => outcome,
                _ = reconnections.changed() => Err(store::Error::silent()),
                () = tokio::time::sleep(timeout) => {
                    self.store.reconnect();
                    Err(store::Error::silent())
                }
            };
            match outcome {
                Ok((value, commit)) => {
                    self.freshness.committed(&commit).await;
                    return Ok((value, commit.revision));
                }
                Err(error) if self.writer.should_retry(&error, started) => {
                    tokio::task::yield_now().await
                }
                Err(error) => {
                    tracing::warn!("a write failed: {error}");
                    return Err(error.into());
                }
            }
        }
    }
}
