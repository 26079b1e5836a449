//! Pools of connections that outlive a session's end, and that can be given up all at once.
//!
//! When PostgreSQL's host vanishes, its connections neither answer nor fail until TCP gives up, a
//! quarter of an hour later. A pool would wait on each of them, so the whole pool is replaced.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use sqlx::{Any, AnyConnection, AnyPool, Connection, any::AnyPoolOptions, pool::PoolConnection};
use tokio::{sync::watch, time::timeout};

use super::{
    Error, Result, Store,
    file::{Access, DatabaseFile, connect_options},
    location::Engine,
    open::Opened,
    schema::read_head_checked,
};
use crate::model::Revision;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that has been idle for longer is tested before use. A busy server never pays that.
const TEST_AFTER_IDLE: Duration = Duration::from_millis(100);
const TEST_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Pool {
    usual: Arc<RwLock<AnyPool>>,
    /// For a read-only file, until another process writes to it. Closing one of these connections
    /// would free the process's lock on the file, so they stay open beside the usual ones.
    unchanging: Option<AnyPool>,
    opened: Arc<Opened>,
}

impl Pool {
    /// Connects on demand, and runs `settings` on each new connection.
    pub fn new(opened: &Arc<Opened>, size: u32, settings: &'static str) -> Self {
        let options = pool_options(opened.clone(), size, settings);
        let unchanging = match &opened.file {
            Some(file) if file.read_only_cause.is_some() => {
                let connect = connect_options(&file.path, Access::Unchanging);
                Some(options.clone().connect_lazy_with(connect))
            }
            _ => None,
        };
        let usual = options.connect_lazy_with(opened.options.clone());
        Self {
            usual: Arc::new(RwLock::new(usual)),
            unchanging,
            opened: opened.clone(),
        }
    }

    pub async fn acquire(&self) -> Result<PoolConnection<Any>> {
        if let Some(file) = &self.opened.file {
            file.check_readable()?;
        }
        Ok(self.current().acquire().await?)
    }

    /// Waits a while for the connections in use, but not for one that has gone dead.
    pub async fn close(&self) {
        timeout(CLOSE_TIMEOUT, self.current().close()).await.ok();
    }

    fn current(&self) -> AnyPool {
        let file = self.opened.file.as_ref();
        if let Some(pool) = &self.unchanging
            && file.is_some_and(DatabaseFile::is_unchanging)
        {
            return pool.clone();
        }
        let pool = self.usual.read().unwrap_or_else(PoisonError::into_inner);
        pool.clone()
    }

    fn replace(&self) {
        let mut pool = self.usual.write().unwrap_or_else(PoisonError::into_inner);
        let pool_options = pool.options().clone();
        *pool = pool_options.connect_lazy_with(self.opened.options.clone());
    }

    async fn connect_all(&self) -> Result<()> {
        let size = self.current().options().get_max_connections();
        try_join_all((0..size).map(|_| self.acquire())).await?;
        Ok(())
    }
}

fn pool_options(opened: Arc<Opened>, size: u32, settings: &'static str) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .max_lifetime(None)
        .idle_timeout(None)
        .before_acquire(|connection, about| {
            // An error, unlike `false`, drops the connection without waiting for a goodbye.
            Box::pin(async move { check_alive(connection, about.idle_for).await.map(|()| true) })
        })
        .after_connect(move |connection, _| {
            // A first statement would join this connection to whichever files have the names.
            let in_place = opened
                .file
                .iter()
                .try_for_each(DatabaseFile::check_in_place);
            Box::pin(async move {
                in_place.map_err(sqlx::Error::config)?;
                sqlx::raw_sql(settings).execute(connection).await?;
                Ok(())
            })
        })
}

/// PostgreSQL, a pooler or a firewall may have ended a session while it was idle.
async fn check_alive(connection: &mut AnyConnection, idle_for: Duration) -> sqlx::Result<()> {
    if idle_for < TEST_AFTER_IDLE || Engine::of(connection) == Engine::Sqlite {
        return Ok(());
    }
    let answer = timeout(TEST_TIMEOUT, connection.ping()).await;
    answer.map_err(|silence| sqlx::Error::Io(silence.into()))?
}

/// The connection that a writer keeps between its transactions.
#[derive(Default)]
pub(super) struct HeldConnection(Option<(PoolConnection<Any>, Instant)>);

impl HeldConnection {
    /// Fails if the store must not be written to. It connects if there is no live connection.
    pub async fn get(&mut self, store: &Store) -> Result<&mut AnyConnection> {
        if let Some(cause) = &store.opened.read_only_cause {
            return Err(Error::ReadOnly(cause.clone()));
        }
        store.check_in_place()?;
        let connection = match self.take_if_alive().await {
            Some(connection) => connection,
            None => store.writers.acquire().await?,
        };
        let (connection, _used_at) = self.0.insert((connection, Instant::now()));
        Ok(connection)
    }

    async fn take_if_alive(&mut self) -> Option<PoolConnection<Any>> {
        let (mut connection, used_at) = self.0.take()?;
        if check_alive(&mut connection, used_at.elapsed())
            .await
            .is_ok()
        {
            return Some(connection);
        }
        // The pool would test it again, and for a silent one that never ends.
        drop(connection.detach());
        None
    }

    pub fn give_up(&mut self) {
        self.0 = None;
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

    /// Gives up the connections that may have cached pages of a file from before its repair.
    pub async fn forget_pages(&self) -> Result<()> {
        self.readers.replace();
        self.bulk_readers.pool.replace();
        self.writers.replace();
        // This makes the writer give up the one that it holds.
        self.reconnected.send_replace(());
        self.connect_all().await
    }

    /// Opens every connection for reading, so that reads go on if the file loses its name.
    pub(super) async fn connect_all(&self) -> Result<()> {
        self.probe.connect_all().await?;
        self.bulk_readers.pool.connect_all().await?;
        self.readers.connect_all().await
    }
}
