//! Connections that can be given up all at once.
//!
//! When PostgreSQL's host vanishes, its connections neither answer nor fail until TCP gives up, a
//! quarter of an hour later. A pool would wait on each of them, so the whole pool is replaced.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use sqlx::{
    Any, AnyPool,
    any::{AnyConnectOptions, AnyPoolOptions},
    pool::PoolConnection,
};
use tokio::{sync::watch, time::timeout};

use super::{Result, Store, location::Engine, schema::read_head_checked};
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
                Box::pin(async move {
                    sqlx::raw_sql(settings).execute(connection).await?;
                    Ok(())
                })
            })
            .connect_lazy_with(options.clone());
        Self(Arc::new(RwLock::new(pool)))
    }

    pub async fn acquire(&self) -> Result<PoolConnection<Any>> {
        Ok(self.current().acquire().await?)
    }

    /// Waits a while for the connections in use, but not for one that has gone dead.
    pub async fn close(&self) {
        timeout(CLOSE_TIMEOUT, self.current().close()).await.ok();
    }

    fn current(&self) -> AnyPool {
        let pool = self.0.read().unwrap_or_else(PoisonError::into_inner);
        pool.clone()
    }

    fn replace(&self) {
        let mut pool = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let pool_options = pool.options().clone();
        let connect_options = Arc::unwrap_or_clone(pool.connect_options());
        *pool = pool_options.connect_lazy_with(connect_options);
    }
}

impl Store {
    /// The head, read on a connection that never waits behind queries.
    ///
    /// So if this fails or is slow, the database is at fault, or has a newer schema.
    pub async fn probe_head(&self) -> Result<Revision> {
        read_head_checked(&mut *self.probe.acquire().await?).await
    }

    /// Gives up every connection to PostgreSQL. A connection to SQLite cannot go dead.
    pub fn reconnect(&self) {
        if self.location.engine() == Engine::Postgres {
            for pool in [&self.readers, &self.writers, &self.probe] {
                pool.replace();
            }
            self.bulk_readers.pool.replace();
            self.reconnected.send_replace(());
        }
    }

    /// Changes at each [`Self::reconnect`].
    ///
    /// Whoever is waiting for a statement then should stop, because it may never be answered.
    pub fn reconnections(&self) -> watch::Receiver<()> {
        self.reconnected.subscribe()
    }
}
