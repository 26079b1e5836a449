//! The fleet's tables: workers, misses and jobs.
//!
//! Unlike records they hold only the present, so a write takes a lock and makes no revision.

mod cohorts;
mod jobs;
mod joined_misses;
mod misses;
mod modules;
mod needs;
mod queue;
mod records;
mod workers;

pub use joined_misses::JoinedMisses;
pub use misses::{MissCount, MissFilter, MissRank, MissWeight};
pub use modules::StoredModule;
pub use queue::{Line, QueuePosition};
use sqlx::{Any, AnyConnection, Transaction, pool::PoolConnection};
pub use workers::{ACTIVE_MINUTES, Activity, WorkerCounts};

use super::{
    Error, Result, Store, StoreWriter,
    location::Engine,
    sql::{NamedRow, Scalar, Sql, SqlText},
};
use crate::model::{Rules, fleet::Resources};

// PostgreSQL's locks, which last as long as the transaction. Each statement gives 1 if it has taken
// its lock. The numbers are arbitrary.
const LOCK_JOBS: SqlText = SqlText("SELECT count(*) FROM pg_advisory_xact_lock(7474756, 1)");
const TRY_LOCK_COUNTS: SqlText =
    SqlText("SELECT count(*) FROM pg_try_advisory_xact_lock(7474756, 2) taken WHERE taken");

/// Reads or changes the fleet as it stands at the time `now`.
///
/// It holds a connection, so drop it before any other read.
pub struct FleetTransaction<'a> {
    store: &'a Store,
    connection: FleetConnection<'a>,
    /// They are read only when needed, so that an idle worker's heartbeat does not pay for them.
    rules: Option<Rules>,
    pub now: f64,
}

enum FleetConnection<'a> {
    Reading(PoolConnection<Any>),
    Writing(Transaction<'a, Any>),
}

impl Store {
    /// For reading. A lease that has expired shows as ended, even if no write has ended it yet.
    pub async fn fleet(&self, now: f64) -> Result<FleetTransaction<'_>> {
        let connection = FleetConnection::Reading(self.reader().await?);
        Ok(FleetTransaction::new(self, connection, now))
    }
}

impl StoreWriter {
    /// For changing workers and jobs. No other process can until this is committed or dropped.
    ///
    /// The caller must first save the [expired jobs](FleetTransaction::expired_jobs), so that a
    /// server with a slower clock cannot renew their leases afterwards.
    pub async fn fleet(&mut self, now: f64) -> Result<FleetTransaction<'_>> {
        self.lock_fleet(LOCK_JOBS, now).await
    }

    /// For adding to counts. It fails as busy instead of waiting for another process.
    pub async fn fleet_counts(&mut self, now: f64) -> Result<FleetTransaction<'_>> {
        self.lock_fleet(TRY_LOCK_COUNTS, now).await
    }

    async fn lock_fleet(&mut self, lock: SqlText, now: f64) -> Result<FleetTransaction<'_>> {
        let write = self.begin().await?;
        let store = write.store;
        let mut transaction = write.transaction;
        // SQLite has locked the whole file already.
        if Engine::of(&transaction) == Engine::Postgres {
            let locks_taken = Sql::from(lock).fetch_number(&mut transaction).await?;
            if locks_taken == 0 {
                return Err(Error::Busy);
            }
        }
        let connection = FleetConnection::Writing(transaction);
        Ok(FleetTransaction::new(store, connection, now))
    }
}

impl<'a> FleetTransaction<'a> {
    fn new(store: &'a Store, connection: FleetConnection<'a>, now: f64) -> Self {
        Self {
            store,
            connection,
            rules: None,
            now,
        }
    }

    pub async fn commit(self) -> Result<()> {
        if let FleetConnection::Writing(transaction) = self.connection {
            transaction.commit().await?;
            self.store.check_in_place()?;
        }
        Ok(())
    }

    /// The latest rules, which say what names a device has.
    async fn rules(&mut self) -> Result<Rules> {
        if let Some(rules) = &self.rules {
            return Ok(rules.clone());
        }
        let store = self.store;
        let rules = store.latest_rules_on(self.connection()).await?;
        Ok(self.rules.insert(rules).clone())
    }

    fn connection(&mut self) -> &mut AnyConnection {
        match &mut self.connection {
            FleetConnection::Reading(connection) => connection,
            FleetConnection::Writing(transaction) => transaction,
        }
    }

    async fn read<T: NamedRow>(&mut self, query: Sql) -> Result<Vec<T>> {
        query.fetch_all(self.connection()).await
    }

    async fn read_column<T: Scalar>(&mut self, query: Sql) -> Result<Vec<T>> {
        query.fetch_column(self.connection()).await
    }

    async fn read_number(&mut self, query: Sql) -> Result<i64> {
        query.fetch_number(self.connection()).await
    }

    async fn execute(&mut self, statement: Sql) -> Result<()> {
        let is_writing = matches!(self.connection, FleetConnection::Writing(_));
        debug_assert!(is_writing, "a change needs the lock");
        statement.execute(self.connection()).await?;
        Ok(())
    }
}

/// Reads a `resources` column, which has `name=quantity` pairs with spaces between.
fn stored_resources(text: &str) -> Result<Resources> {
    let amounts = text.split(' ').filter_map(|amount| amount.split_once('='));
    Resources::parse(amounts).map_err(Error::damaged)
}
