//! Workers, misses and jobs.
//!
//! Nothing here makes a revision. Calls are given the time, so that no rule depends on a clock of
//! its own. The rules are in `policy`, `retries`, `waits` and `crowding`, and on the model's `Job`
//! and `Standing`.

mod backlog;
mod blame;
mod budgets;
mod choosing;
mod confirming;
mod counter;
mod crowding;
mod heartbeats;
mod jobs;
mod leases;
mod listed;
mod misses;
mod modules;
mod needs;
mod pending;
mod plan;
mod policy;
mod repeats;
mod retries;
mod rounds;
#[cfg(test)]
mod samples;
mod suite_jobs;
#[cfg(test)]
mod tests;
mod waits;
mod workers;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;

pub use self::{
    confirming::ConfirmJobs,
    counter::FleetCounter,
    leases::Lease,
    listed::{MissListQuery, MissLists},
    misses::MissedLookup,
    workers::WorkerStatus,
};
use self::{heartbeats::Heartbeat, leases::Poll, rounds::Rounds};
pub(super) use self::{
    needs::{need_of, unstored_workload},
    plan::JOB_BYTES,
    policy::{needs_module, tuning_would_help},
    suite_jobs::{Readiness, is_borrowing},
};
use super::{Answer, BestQuery, Error, Result, best::Best, revisions::Revisions, writes::Queue};
use crate::store::{FleetTransaction, Store};

/// A function that changes workers or jobs. See [`Fleet::change`].
type ChangeFn<Input, T> =
    for<'a, 'b> fn(&'a mut FleetTransaction<'b>, &'a Input) -> BoxFuture<'a, Result<T>>;

/// Clones share all their state.
#[derive(Clone)]
pub struct Fleet {
    store: Store,
    writes: Queue,
    revisions: Arc<Revisions>,
    best: Arc<Best>,
    counter: Arc<FleetCounter>,
    heartbeats: Arc<Rounds<Heartbeat, Vec<String>>>,
    polls: Arc<Rounds<Poll, Option<f64>>>,
    /// When this process last looked for workers to forget.
    forgot_workers_at: Arc<Mutex<f64>>,
}

impl Fleet {
    pub fn new(
        store: &Store,
        writes: &Queue,
        revisions: &Arc<Revisions>,
        best: &Arc<Best>,
        counter: &Arc<FleetCounter>,
    ) -> Self {
        Self {
            store: store.clone(),
            writes: writes.clone(),
            revisions: revisions.clone(),
            best: best.clone(),
            counter: counter.clone(),
            heartbeats: Arc::new(Rounds::new("waiting heartbeats")),
            polls: Arc::new(Rounds::new("waiting requests for a job")),
            forgot_workers_at: Arc::new(Mutex::new(f64::NEG_INFINITY)),
        }
    }

    pub fn is_on(&self) -> bool {
        self.counter.is_on()
    }

    /// After this nothing is counted, and the API refuses the fleet's calls.
    pub fn switch_off(&self) {
        self.counter.switch_off();
    }

    /// Counts a caller's lookup if it missed or borrowed. It does no I/O.
    pub fn count_lookup(&self, query: &BestQuery, answer: &Answer) {
        self.counter.count_lookup(query, answer);
    }

    /// Runs `change` in a transaction, while no other process changes workers or jobs.
    ///
    /// The transaction first ends the leases that have expired. It commits even if `change`
    /// refuses the request, because a lease that was reported lost has to stay lost. So `change`
    /// must do all its checks before it writes.
    async fn change<Input: Send + Sync + 'static, T: Send + 'static>(
        &self,
        now: f64,
        input: Input,
        change: ChangeFn<Input, T>,
    ) -> Result<T> {
        let committed = self.writes.run_urgent(input, move |writer, input| {
            Box::pin(async move {
                let mut fleet = writer.fleet(now).await?;
                blame::end_expired_leases(&mut fleet).await?;
                let outcome = change(&mut fleet, input).await;
                if let Err(Error::Store(error)) = outcome {
                    return Err(error);
                }
                fleet.commit().await?;
                Ok(outcome)
            })
        });
        committed.await?
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
