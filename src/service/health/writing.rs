//! Finds out whether writes work, also while no caller is writing.
//!
//! One failure proves little, and neither does one success. So a failure starts test writes, and
//! those decide, until one of them goes through.

use std::{pin::pin, time::Duration};

use tokio::time::{sleep, timeout};

use super::{CHECK_EVERY, Check, Fault, FaultKind, Health};
use crate::{
    service::{Error, Result, writes::WriterState},
    store,
};

/// It is longer than a frozen server can hold PostgreSQL's lock.
pub(super) const STUCK_AFTER: Duration = Duration::from_secs(20);

impl Health {
    pub(super) async fn follow_writes(&self, stuck_after: Duration) -> ! {
        let mut states = self.writes.writer_state();
        let mut was_writable = false;
        loop {
            // A failure may already have been followed by a success.
            let has_changed = states.has_changed().unwrap_or(true);
            let state = states.borrow_and_update().clone();
            let read_only_cause = self.read_only_cause();
            was_writable |= read_only_cause.is_none();

            match (state, read_only_cause) {
                (WriterState::Dead, _) => {
                    let cause = "the writer has died; start the server again";
                    self.note(
                        Check::Writes,
                        Some(Fault::new(FaultKind::WriterDead, cause)),
                    );
                }
                // Another check reports these two.
                _ if !self.answers_reads() => {}
                (_, Some(cause)) if was_writable => {
                    self.note_write_error(&store::Error::ReadOnly(cause));
                }
                (_, Some(_)) => {}
                (state, None) => {
                    // Such a write has waited long already, and a test would wait as long again.
                    if let WriterState::Failing(error @ store::Error::Busy) = &state {
                        self.note_write_error(error);
                    }
                    let is_in_doubt = has_changed || self.has_failed(Check::Writes);
                    self.check_writes(is_in_doubt, stuck_after).await;
                }
            }
            sleep(CHECK_EVERY).await;
            self.refresh_read_only_cause().await;
        }
    }

    async fn check_writes(&self, is_in_doubt: bool, stuck_after: Duration) {
        let mut probing = pin!(self.probe_writer(is_in_doubt));
        let Ok(outcome) = timeout(stuck_after, &mut probing).await else {
            let cause = format!("a write has not ended in {} seconds", stuck_after.as_secs());
            self.note(
                Check::Writes,
                Some(Fault::new(FaultKind::WriterStuck, cause)),
            );
            // Whatever comes of it, the next test write decides.
            probing.await.ok();
            return;
        };
        match outcome {
            Ok(()) => self.note(Check::Writes, None),
            Err(Error::Store(error)) => self.note_write_error(&error),
            // The lane is full, or the writer has just died. The next check tells which.
            Err(_) => {}
        }
    }

    /// Unless writes are in doubt, it only sees that the writer takes its turn.
    async fn probe_writer(&self, is_in_doubt: bool) -> Result<()> {
        self.store.check_room()?;
        let probe = self.writes.run_urgent(is_in_doubt, |writer, is_in_doubt| {
            Box::pin(async move {
                if *is_in_doubt {
                    writer.test_writing().await?;
                }
                Ok(())
            })
        });
        probe.await
    }

    fn note_write_error(&self, error: &store::Error) {
        self.note(Check::Writes, Some(Fault::of(error, FaultKind::WritesFail)));
    }
}
