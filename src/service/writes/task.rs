//! The one task that takes writes from the queue and commits them.
//!
//! When it is told to stop, it refuses new writes and finishes those that are waiting.

use std::{
    iter, slice,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tokio::{
    runtime::Handle,
    sync::{mpsc, watch},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{IngestBatch, Ingested, QueuedWrite, WRITE_TIMEOUT, WriteFn, group};
use crate::{
    model::Revision,
    service::{Error, Result, freshness::Freshness, metrics::Metrics, now},
    store::{self, Authors, Commit, NewRecord, Store, StoreWriter},
};

/// A transaction takes no more batches once it has this many records, so that none waits long.
const GROUP_RECORDS: usize = 8192;

pub struct WriterTask {
    store: Store,
    writer: StoreWriter,
    reconnections: watch::Receiver<()>,
    freshness: Arc<Freshness>,
    metrics: Arc<Metrics>,
    queue: mpsc::UnboundedReceiver<QueuedWrite>,
    /// A write that has left the queue but has not run. It comes before the rest.
    held_back: Option<QueuedWrite>,
}

impl WriterTask {
    pub(super) fn new(
        store: &Store,
        freshness: &Arc<Freshness>,
        metrics: &Arc<Metrics>,
        queue: mpsc::UnboundedReceiver<QueuedWrite>,
    ) -> Self {
        Self {
            store: store.clone(),
            writer: store.writer(),
            reconnections: store.reconnections(),
            freshness: freshness.clone(),
            metrics: metrics.clone(),
            queue,
            held_back: None,
        }
    }

    /// Runs the task on a thread of its own.
    ///
    /// A commit is a chain of statements. On the runtime's threads, each statement would wait
    /// behind the very requests that are waiting for the commit.
    pub fn start(self, stopping: CancellationToken, tasks: &TaskTracker) -> Result<()> {
        let runtime = Handle::current();
        let running = tasks.track_future(self.run(stopping));
        thread::Builder::new()
            .name("writer".into())
            .spawn(move || runtime.block_on(running))
            .map_err(|error| Error::Internal(format!("cannot start the writer: {error}")))?;
        Ok(())
    }

    async fn run(mut self, stopping: CancellationToken) {
        while let Some(write) = self.next_write(&stopping).await {
            match write {
                QueuedWrite::Other(work) => work(&mut self).await,
                QueuedWrite::Ingest(first) => {
                    let waiting = iter::from_fn(|| self.queue.try_recv().ok());
                    let group = group::gather(first, waiting, GROUP_RECORDS);
                    self.held_back = group.held_back;
                    self.ingest_and_acknowledge(group.batches).await;
                }
            }
        }
    }

    /// Waits for a write. It gives `None` once the service is stopping and the queue is empty.
    async fn next_write(&mut self, stopping: &CancellationToken) -> Option<QueuedWrite> {
        if let Some(write) = self.held_back.take() {
            return Some(write);
        }
        if let Some(received) = stopping.run_until_cancelled(self.queue.recv()).await {
            return received;
        }
        self.queue.close();
        self.queue.try_recv().ok()
    }

    async fn ingest_and_acknowledge(&mut self, batches: Vec<IngestBatch>) {
        match self.ingest(&batches).await {
            Ok((outcomes, revision)) => {
                let mut outcomes = outcomes.into_iter();
                for batch in batches {
                    let own_outcomes = outcomes.by_ref().take(batch.records.len()).collect();
                    batch.acknowledge(Ok((own_outcomes, revision)));
                }
            }
            // One batch that the database cannot take must not fail the others of its group.
            Err(Error::Store(error)) if !error.is_transient() && batches.len() > 1 => {
                for batch in batches {
                    let ingested = self.ingest(slice::from_ref(&batch)).await;
                    batch.acknowledge(ingested);
                }
            }
            Err(error) => {
                for batch in batches {
                    batch.acknowledge(Err(error.clone()));
                }
            }
        }
    }

    /// Stores the batches in one transaction.
    async fn ingest(&mut self, batches: &[IngestBatch]) -> Ingested {
        let records: Vec<&NewRecord> = batches.iter().flat_map(|batch| &batch.records).collect();
        let dry_run = batches.iter().any(|batch| batch.dry_run);
        let mut authors = Authors::default();
        for batch in batches {
            authors.push(batch.author.clone(), batch.records.len());
        }
        let started = Instant::now();
        let ingested = self
            .write_revision(&records, authors, WRITE_TIMEOUT, &|writer, records| {
                Box::pin(writer.ingest(records, now(), dry_run))
            })
            .await?;
        if !dry_run {
            self.metrics.committed(records.len(), started.elapsed());
        }
        Ok(ingested)
    }

    /// Runs a write, and marks what it changed before anyone can hear that it is done.
    pub(super) async fn write_revision<Input, T>(
        &mut self,
        input: &Input,
        authors: Authors,
        timeout: Duration,
        write: &impl WriteFn<Input, (T, Commit)>,
    ) -> Result<(T, Revision)> {
        self.writer.write_for(authors);
        let (value, commit) = self.write(input, timeout, write).await?;
        self.freshness.committed(&commit).await;
        Ok((value, commit.revision))
    }

    /// Runs a write, and tries again for a while if another process has the lock.
    pub(super) async fn write<Input, T>(
        &mut self,
        input: &Input,
        timeout: Duration,
        write: &impl WriteFn<Input, T>,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            let error = match self.try_write(input, timeout, write).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if !self.writer.should_retry(&error, started) {
                tracing::warn!("a write failed: {error}");
                return Err(error.into());
            }
            tokio::task::yield_now().await;
        }
    }

    /// Runs a write once, and gives it up if its connection is found to be dead.
    ///
    /// A commit that is given up may still go through. The poll then finds it, and the caller's
    /// resend adds nothing.
    async fn try_write<Input, T>(
        &mut self,
        input: &Input,
        timeout: Duration,
        write: &impl WriteFn<Input, T>,
    ) -> store::Result<T> {
        if self.reconnections.has_changed().unwrap_or(false) {
            self.reconnections.mark_unchanged();
            self.writer.forget_connection();
        }
        // Waiting on a clone leaves a reconnection unseen, so the next write connects again.
        let mut reconnections = self.reconnections.clone();
        tokio::select! {
            biased;
            outcome = write(&mut self.writer, input) => outcome,
            _ = reconnections.changed() => Err(store::Error::silent()),
            () = tokio::time::sleep(timeout) => {
                self.store.reconnect();
                Err(store::Error::silent())
            }
        }
    }
}
