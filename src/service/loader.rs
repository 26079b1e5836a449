//! Merges the reads that many callers are waiting for into one.
//!
//! Most of a statement's cost is fixed, so one statement for many workloads is far cheaper than
//! one for each.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Mutex, MutexGuard, PoisonError},
};

use itertools::Itertools;
use tokio::sync::{Semaphore, oneshot};

use super::Result;

/// With two, the database works on one read while the rows of the other are being decoded.
const READS_AT_ONCE: usize = 2;

struct Waiter<Key, Value> {
    key: Key,
    reply: oneshot::Sender<Result<Value>>,
}

pub struct Loader<Key, Value> {
    waiters: Mutex<Vec<Waiter<Key, Value>>>,
    turns: Semaphore,
}

impl<Key: Clone + Eq + Hash, Value: Clone> Loader<Key, Value> {
    pub fn new() -> Self {
        Self {
            waiters: Mutex::default(),
            turns: Semaphore::new(READS_AT_ONCE),
        }
    }

    /// The key's value, from a read that starts after this call does.
    ///
    /// Whichever caller gets a turn calls its `read` for all who are waiting. `read` must give a
    /// value for every key.
    pub async fn load<Read>(&self, key: Key, read: impl Fn(Vec<Key>) -> Read) -> Result<Value>
    where
        Read: Future<Output = Result<HashMap<Key, Value>>>,
    {
        loop {
            let (reply, mut replied) = oneshot::channel();
            let key = key.clone();
            self.waiters().push(Waiter { key, reply });
            let received = tokio::select! {
                biased;
                received = &mut replied => received,
                turn = self.turns.acquire() => {
                    self.read_for_all(&read).await;
                    drop(turn);
                    replied.await
                }
            };
            // There is no reply if the caller that was reading for this one went away. Ask again.
            if let Ok(value) = received {
                return value;
            }
        }
    }

    async fn read_for_all<Read>(&self, read: impl Fn(Vec<Key>) -> Read)
    where
        Read: Future<Output = Result<HashMap<Key, Value>>>,
    {
        let waiters = std::mem::take(&mut *self.waiters());
        if waiters.is_empty() {
            return;
        }
        let keys = waiters.iter().map(|waiter| &waiter.key).unique();
        let values = read(keys.cloned().collect()).await;
        for Waiter { key, reply } in waiters {
            let value = match &values {
                Ok(values) => Ok(values[&key].clone()),
                Err(error) => Err(error.clone()),
            };
            reply.send(value).ok();
        }
    }

    fn waiters(&self) -> MutexGuard<'_, Vec<Waiter<Key, Value>>> {
        self.waiters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    /// A database whose reads wait until it is opened. A key's value is ten times the key.
    struct SlowDatabase {
        open: Semaphore,
        reads: Mutex<Vec<Vec<u32>>>,
        loader: Loader<u32, u32>,
    }

    impl SlowDatabase {
        fn new() -> Self {
            Self {
                open: Semaphore::new(0),
                reads: Mutex::default(),
                loader: Loader::new(),
            }
        }

        async fn load(&self, key: u32) -> u32 {
            let read = |keys: Vec<u32>| async move {
                self.reads.lock().unwrap().push(keys.clone());
                let _open = self.open.acquire().await;
                Ok(keys.into_iter().map(|key| (key, 10 * key)).collect())
            };
            self.loader.load(key, read).await.unwrap()
        }
    }

    #[tokio::test]
    async fn callers_that_wait_for_a_turn_share_one_read() {
        let database = SlowDatabase::new();
        let mut loads = join_all((1..=5).map(|key| database.load(key)));
        assert!((&mut loads).now_or_never().is_none());

        database.open.add_permits(1);

        assert_eq!(loads.await, [10, 20, 30, 40, 50]);
        let reads = database.reads.into_inner().unwrap();
        assert_eq!(reads, [vec![1], vec![2], vec![3, 4, 5]]);
    }

    #[tokio::test]
    async fn a_caller_asks_again_when_the_one_reading_for_it_goes_away() {
        let database = SlowDatabase::new();
        let [mut first, mut second, mut reader, mut follower] =
            [1, 2, 3, 4].map(|key| Box::pin(database.load(key)));
        for load in [&mut first, &mut second, &mut reader, &mut follower] {
            assert!(load.now_or_never().is_none());
        }
        drop(first);
        assert!((&mut reader).now_or_never().is_none());
        assert_eq!(database.reads.lock().unwrap().last().unwrap(), &[3, 4]);

        drop(reader);
        database.open.add_permits(2);

        assert_eq!(tokio::join!(second, follower), (20, 40));
    }
}
