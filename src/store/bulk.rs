//! Gives bulk work connections of its own, so that a lookup never waits for one behind it.
//!
//! Being bulk work goes with the task. So it holds for every part of the service that the task
//! calls, also for those that lookups share.

use std::sync::Arc;

use sqlx::{Any, pool::PoolConnection};
use tokio::sync::Mutex;

use super::{Result, pool::Pool};

/// A backup may keep one for minutes, which leaves two.
pub(super) const CONNECTIONS: u32 = 3;

tokio::task_local! {
    static IS_BULK: ();
}

/// Runs `work`, and has all its reads use the connections for bulk work.
pub fn as_bulk_work<F: Future>(work: F) -> impl Future<Output = F::Output> {
    IS_BULK.scope((), work)
}

pub fn is_bulk_work() -> bool {
    IS_BULK.try_with(|()| ()).is_ok()
}

#[derive(Clone)]
pub(super) struct BulkReaders {
    pub pool: Pool,
    /// Callers queue here and not in the pool, which takes a long wait for an outage.
    queue: Arc<Mutex<()>>,
}

impl BulkReaders {
    pub fn new(pool: Pool) -> Self {
        let queue = Arc::default();
        Self { pool, queue }
    }

    pub async fn acquire(&self) -> Result<PoolConnection<Any>> {
        let _first_in_queue = self.queue.lock().await;
        self.pool.acquire().await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::store::{Store, tests::on_both_engines};

    async fn a_lookup_reads_while_bulk_work_holds_all_that_it_may(store: Store) {
        let mut held = Vec::new();
        for _ in 0..CONNECTIONS {
            held.push(as_bulk_work(store.reader()).await.unwrap());
        }
        let mut bulk_read = Box::pin(as_bulk_work(store.head()));

        for _ in 0..10 {
            assert!((&mut bulk_read).now_or_never().is_none());
            store.head().await.unwrap();
        }

        held.pop();
        bulk_read.await.unwrap();
    }

    on_both_engines!(a_lookup_reads_while_bulk_work_holds_all_that_it_may);
}
