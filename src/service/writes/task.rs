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

use super::{IngestBatch, Ingested, Lane, OtherWrite, QueuedWrite, WriteFn, WriterState, group};
use crate::{
    model::Revision,
    service::{Error, Result, freshness::Freshness, metrics::Metrics, now},
    store::{self, Authors, Commit, NewRecord, Store, StoreWriter},
};

/// A transaction takes no more batches once it has this many records, so that none waits long.
const GROUP_RECORDS: usize = 8192;
/// A transaction takes this long only on a dead connection.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct WriterTask {
    store: Store,
    pub(super) writer: StoreWriter,
    reconnections: watch::Receiver<()>,
    freshness: Arc<Freshness>,
    metrics: Arc<Metrics>,
    bulk: mpsc::UnboundedReceiver<QueuedWrite>,
    urgent: mpsc::Receiver<OtherWrite>,
    /// A write that has left the bulk lane but has not run. It comes before the rest.
    held_back: Option<QueuedWrite>,
    state: watch::Sender<WriterState>,
    pub(super) stopping: CancellationToken,
    pub(super) timeout: Duration,
}

impl WriterTask {
    pub(super) fn new(
        store: &Store,
        freshness: &Arc<Freshness>,
        metrics: &Arc<Metrics>,
        bulk: mpsc::UnboundedReceiver<QueuedWrite>,
        urgent: mpsc::Receiver<OtherWrite>,
    ) -> Self {
        Self {
            store: store.clone(),
            writer: store.writer(),
            reconnections: store.reconnections(),
            freshness: freshness.clone(),
            metrics: metrics.clone(),
            bulk,
            urgent,
            held_back: None,
            state: watch::Sender::new(WriterState::Working),
            stopping: CancellationToken::new(),
            timeout: WRITE_TIMEOUT,
        }
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<WriterState> {
        self.state.subscribe()
    }

    /// Runs the task on a thread of its own.
    ///
    /// A commit is a chain of statements. On the runtime's threads, each statement would wait
    /// behind the very requests that are waiting for the commit.
    pub fn start(mut self, stopping: CancellationToken, tasks: &TaskTracker) -> Result<()> {
        self.stopping = stopping;
        let runtime = Handle::current();
        let running = tasks.track_future(self.run());
        thread::Builder::new()
            .name("writer".into())
            .spawn(move || runtime.block_on(running))
            .map_err(|error| Error::Internal(format!("cannot start the writer: {error}")))?;
        Ok(())
    }

    async fn run(mut self) {
        while let Some(write) = self.next_write().await {
            match write {
                QueuedWrite::Other(work) => work(&mut self).await,
                QueuedWrite::Ingest(first) => {
                    let waiting = iter::from_fn(|| self.bulk.try_recv().ok());
                    let group = group::gather(first, waiting, GROUP_RECORDS);
                    self.held_back = group.held_back;
                    self.ingest_and_acknowledge(group.batches).await;
                }
            }
        }
    }

    /// Runs urgent writes until a bulk write is next, or gives `None` once there will be no more.
    async fn next_write(&mut self) -> Option<QueuedWrite> {
        loop {
            self.run_urgent_writes().await;
            if let Some(write) = self.held_back.take() {
                return Some(write);
            }
            tokio::select! {
                biased;
                () = self.stopping.cancelled() => break,
                received = self.bulk.recv() => return received,
                Some(work) = self.urgent.recv() => work(self).await,
            }
        }
        self.bulk.close();
        self.urgent.close();
        self.run_urgent_writes().await;
        self.bulk.try_recv().ok()
    }

    /// Runs those that are waiting, and no later ones, so that bulk writes get their turn too.
    pub(super) async fn run_urgent_writes(&mut self) {
        for _ in 0..self.urgent.len() {
            if let Ok(work) = self.urgent.try_recv() {
                work(self).await;
            }
        }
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
            .write_revision(&records, authors, &|writer, records| {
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
        write: &impl WriteFn<Input, (T, Commit)>,
    ) -> Result<(T, Revision)> {
        self.writer.write_for(authors);
        let (value, commit) = self.write(Lane::Bulk, input, write).await?;
        self.announce(&commit).await;
        Ok((value, commit.revision))
    }

    pub(super) async fn write_without_revision<Input, T>(
        &mut self,
        lane: Lane,
        input: &Input,
        write: &impl WriteFn<Input, T>,
    ) -> Result<T> {
        let value = self.write(lane, input, write).await?;
        self.note_working();
        Ok(value)
    }

    pub(super) async fn announce(&mut self, commit: &Commit) {
        if commit.changed {
            self.note_working();
        }
        self.freshness.committed(commit).await;
    }

    fn note_working(&self) {
        if matches!(*self.state.borrow(), WriterState::Working) {
            return;
        }
        self.state.send_replace(WriterState::Working);
    }

    /// Runs a write, and tries again for a while if another process has the lock.
    pub(super) async fn write<Input, T>(
        &mut self,
        lane: Lane,
        input: &Input,
        write: &impl WriteFn<Input, T>,
    ) -> Result<T> {
        let mut started = Instant::now();
        loop {
            let error = match self.try_write(input, write).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if !self.writer.should_retry(&error, started) {
                tracing::warn!("a write failed: {error}");
                self.state.send_replace(WriterState::Failing(error.clone()));
                return Err(error.into());
            }
            match lane {
                Lane::Urgent => tokio::task::yield_now().await,
                Lane::Bulk => {
                    // A long change may take any time. If its owner freezes, it is taken back.
                    if self.make_way().await && !self.stopping.is_cancelled() {
                        started = Instant::now();
                    }
                }
            }
        }
    }

    /// Runs a write once, and gives it up if its connection is found to be dead.
    ///
    /// A commit that is given up may still go through. The poll then finds it, and the caller's
    /// resend adds nothing.
    pub(super) async fn try_write<Input, T>(
        &mut self,
        input: &Input,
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
            () = tokio::time::sleep(self.timeout) => {
                self.store.reconnect();
                Err(store::Error::silent())
            }
        }
    }
}

/// This also runs if the thread panics.
impl Drop for WriterTask {
    fn drop(&mut self) {
        self.state.send_replace(WriterState::Dead);
    }
}
