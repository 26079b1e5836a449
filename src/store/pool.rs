//! Connections that can be given up all at once.
//!
//! When PostgreSQL's host vanishes, its connections neither answer nor fail until TCP gives up, a quarter of an hour
//! later. A pool would wait on each of them, so the whole pool is replaced instead.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use sqlx::{
    Any, AnyPool,
    any::{AnyConnectOptions, AnyPoolOptions},
    pool::PoolConnection,
};
use tokio::sync::watch;

use super::{Result, Store, location::Engine};
use crate::model::Revision;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Pool(Arc<RwLock<AnyPool>>);

impl Pool {
    /// Connects on demand, and runs `settings` on each new connection.
    pub fn new(options: &AnyConnectOptions, size: u32, settings: &'static str) -> Self {
        let pool = AnyPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .max_lifetime(None)
            .idle_timeout(None)
            .after_connect(move |connection, _| {
                Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options.clone());
        Self(Arc::new(RwLock::new(pool)))
    }

    pub async fn acquire(&self) -> Result<PoolConnection<Any>> {
        Ok(self.current().acquire().await?)
    }

    pub async fn close(&self) {
        tokio::time::timeout(CLOSE_TIMEOUT, self.current().close())
            .await
            .ok();
    }

    fn current(&self) -> AnyPool {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn replace(&self) {
        let mut pool = self.0.write().unwrap_or_else(PoisonError::into_inner);
        *pool = pool
            .options()
            .clone()
            .connect_lazy_with(AnyConnectOptions::clone(&pool.connect_options()));
    }
}

impl Store {
    /// The head, read on a connection that never waits behind queries: if this fails, the database is at fault.
    pub async fn probe_head(&self) -> Result<Revision> {
        self.sql("SELECT revision FROM head")
            .number(&mut *self.probe.acquire().await?)
            .await
    }

    /// Gives up every connection to PostgreSQL. SQLite's cannot go dead.
    pub fn reconnect(&self) {
        if self.location.engine() == Engine::Postgres {
            [&self.readers, &self.writers, &self.probe]
                .into_iter()
                .for_each(Pool::replace);
            self.reconnected.send_replace(());
        }
    }

    /// Changes at each [`Self::reconnect`]. Whoever is waiting for a statement then may wait for ever, and should stop.
    pub fn reconnections(&self) -> watch::Receiver<()> {
        self.reconnected.subscribe()
    }
}
