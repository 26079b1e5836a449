//! Finds damage: what calls have met, and what a scan of a small SQLite file shows.

use std::time::{Duration, Instant};

use super::{CHECK_EVERY, Check, Fault, FaultKind, Health};
use crate::store::{self, FileStamp};

/// A larger file is not scanned, since its WAL cannot be emptied for as long as a scan takes.
const SCANNED_BYTES: u64 = 256 << 20;
/// The pause after a scan, as a multiple of the time that it took.
const PAUSE_PER_SCAN: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

impl Health {
    /// Damage counts until a thorough scan finds none.
    pub(super) async fn follow_damage(&self) -> ! {
        let mut judged: Option<FileStamp> = None;
        let mut next_scan = Instant::now();
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let stamp = self.store.file_stamp();
            let is_small = stamp.is_some_and(|stamp| stamp.bytes <= SCANNED_BYTES);
            if let Some(error) = store::Error::take_damage_met() {
                self.note(Check::Damage, Some(Fault::new(FaultKind::Damaged, error)));
                judged = None;
            }
            if is_small && stamp != judged && Instant::now() >= next_scan {
                let started = Instant::now();
                if self.scan().await.is_ok() {
                    judged = stamp;
                }
                next_scan = Instant::now() + LONGEST_PAUSE.min(started.elapsed() * PAUSE_PER_SCAN);
            }
        }
    }

    /// An error means that the scan came to no verdict.
    async fn scan(&self) -> store::Result<()> {
        self.store.check_in_place()?;
        let was_damaged = self.has_failed(Check::Damage);
        match self.store.check_pages(was_damaged).await {
            Ok(()) if was_damaged => {
                self.store.forget_pages().await?;
                self.note(Check::Damage, None);
            }
            Ok(()) => {}
            Err(error @ store::Error::Damaged(_)) => {
                self.note(Check::Damage, Some(Fault::new(FaultKind::Damaged, error)));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
