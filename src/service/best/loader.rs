//! Reads the standings that many callers are waiting for in one statement, since a statement's fixed cost is most of it.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{Semaphore, oneshot};

use super::cache::Entry;
use crate::{
    model::LookupHash,
    service::{Result, Service},
};

/// With two, one is being answered by the database while the other's rows are read.
const STATEMENTS_AT_ONCE: usize = 2;

type Waiter = (LookupHash, oneshot::Sender<Result<Arc<Entry>>>);

pub struct Loader {
    waiting: Mutex<Vec<Waiter>>,
    turns: Semaphore,
}

impl Default for Loader {
    fn default() -> Self {
        Self { waiting: Mutex::default(), turns: Semaphore::new(STATEMENTS_AT_ONCE) }
    }
}

impl Service {
    /// The latest standings, from a statement that starts after this call does. Whichever caller gets a turn reads for
    /// all who wait; if that caller goes away, they ask again.
    pub(super) async fn load(&self, lookup: LookupHash) -> Result<Arc<Entry>> {
        let loader = &self.answers.loader;
        let waiting = || loader.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let (reply, mut replied) = oneshot::channel();
            waiting().push((lookup, reply));
            let loaded = tokio::select! {
                biased;
                loaded = &mut replied => loaded,
                turn = loader.turns.acquire() => {
                    let waiters = std::mem::take(&mut *waiting());
                    self.load_for(waiters).await;
                    drop(turn);
                    replied.await
                }
            };
            if let Ok(loaded) = loaded {
                return loaded;
            }
        }
    }

    async fn load_for(&self, waiters: Vec<Waiter>) {
        let loaded = self.read_latest(&waiters.iter().map(|(lookup, _)| *lookup).collect::<Vec<_>>()).await;
        for (lookup, reply) in waiters {
            reply.send(loaded.as_ref().map(|entries| entries[&lookup].clone()).map_err(Clone::clone)).ok();
        }
    }
}
