//! Runs long changes, and lets urgent writes through while one is under way in any process.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Lane, task::WriterTask};
use crate::{
    model::Revision,
    service::{Error, Result},
    store::{self, Authors, ChangeInProgress, LongChange, NextRevision},
};

/// Another process asks for SQLite's lock every few milliseconds, so this lets it have a turn.
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(5);
/// How often to look whether another process has ended its long change.
const CLAIM_POLL: Duration = Duration::from_millis(20);

impl WriterTask {
    pub(super) async fn write_long<C: LongChange>(
        &mut self,
        change: C,
        authors: Authors,
        cancelled: CancellationToken,
    ) -> Result<(C::Outcome, Revision)> {
        self.writer.write_for(authors);
        let outcome = self.run_steps(change, &cancelled).await;
        // Lookups of the records that it has moved are slow until they are back.
        self.take_back_abandoned().await.ok();
        outcome
    }

    async fn run_steps<C: LongChange>(
        &mut self,
        change: C,
        cancelled: &CancellationToken,
    ) -> Result<(C::Outcome, Revision)> {
        // A write only borrows its input, since it may be tried again.
        let run = Mutex::new(ChangeInProgress::new(change).until(cancelled.clone()));
        while !cancelled.is_cancelled() {
            let advanced = self.write(Lane::Bulk, &run, &|writer, run| {
                Box::pin(async move { writer.advance(&mut *run.lock().await).await })
            });
            if let Some((outcome, commit)) = advanced.await? {
                self.announce(&commit).await;
                return Ok((outcome, commit.revision));
            }
            self.pause().await;
            if self.stopping.is_cancelled() {
                break;
            }
        }
        Err(Error::Stopping)
    }

    /// Runs between two tries of a bulk write that found the database busy.
    ///
    /// It gives whether another process is in the middle of a long change.
    pub(super) async fn make_way(&mut self) -> bool {
        self.run_urgent_writes().await;
        let next = self.take_back_abandoned().await;
        match next {
            Ok(NextRevision::Free) | Err(store::Error::Busy) => tokio::task::yield_now().await,
            Ok(_) | Err(_) => tokio::time::sleep(CLAIM_POLL).await,
        }
        matches!(next, Ok(NextRevision::Claimed))
    }

    /// A process that is stopping leaves the rest to the next writer.
    async fn take_back_abandoned(&mut self) -> store::Result<NextRevision> {
        loop {
            let freeing = self.try_write(&(), &|writer, ()| Box::pin(writer.free_next_revision()));
            let next = freeing.await?;
            if next != NextRevision::BeingFreed || self.stopping.is_cancelled() {
                return Ok(next);
            }
            self.pause().await;
        }
    }

    async fn pause(&mut self) {
        tokio::time::sleep(PAUSE_BETWEEN_STEPS).await;
        self.run_urgent_writes().await;
    }
}
