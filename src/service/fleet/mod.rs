//! Workers, misses and jobs. Calls are given the time, so that no rule here depends on a clock of its own.

mod counts;
mod jobs;
mod leases;
mod misses;
#[cfg(test)]
mod tests;
mod workers;

use super::{best::Best, health::Health, revisions::Revisions, writes::Queue};
use crate::store::Store;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::future::BoxFuture;
pub use leases::Lease;
pub use misses::MissedLookup;
pub use workers::WorkerStatus;

use super::{Error, Result};
use crate::store::FleetTransaction;

pub struct Fleet {
    store: Store,
    health: Arc<Health>,
    writes: Queue,
    revisions: Arc<Revisions>,
    best: Arc<Best>,
    off: AtomicBool,
    counts: counts::Counts,
}

impl Fleet {
    pub fn new(
        store: &Store,
        health: &Arc<Health>,
        writes: &Queue,
        revisions: &Arc<Revisions>,
        best: &Arc<Best>,
    ) -> Self {
        Self {
            store: store.clone(),
            health: health.clone(),
            writes: writes.clone(),
            revisions: revisions.clone(),
            best: best.clone(),
            off: AtomicBool::new(false),
            counts: counts::Counts::default(),
        }
    }

    pub fn is_on(&self) -> bool {
        !self.off.load(Relaxed)
    }

    /// From now on nothing is counted, and the API refuses the fleet's calls.
    pub fn switch_off(&self) {
        self.off.store(true, Relaxed);
    }

    /// Runs `change` while no other process changes workers or jobs. It must refuse before it writes, since even a
    /// refusal commits: a lease that was reported lost has to stay lost.
    async fn change_fleet<I, T>(
        &self,
        now: f64,
        input: I,
        change: for<'a, 'b> fn(&'a mut FleetTransaction<'b>, &'a I) -> BoxFuture<'a, Result<T>>,
    ) -> Result<T>
    where
        I: Send + Sync + 'static,
        T: Send + 'static,
    {
        let written = self
            .writes
            .run_without_revision(input, move |writer, input| {
                Box::pin(async move {
                    let mut fleet = writer.fleet(now).await?;
                    let outcome = change(&mut fleet, input).await;
                    if let Err(Error::Store(error)) = outcome {
                        return Err(error);
                    }
                    fleet.commit().await?;
                    Ok(outcome)
                })
            });
        written.await?
    }
}
