//! All SQL, written once for SQLite and PostgreSQL.
//!
//! Reads name a revision and give the same answer for ever, so none holds a transaction open. Writes go through a
//! [`StoreWriter`] and are on disk when it returns.

mod amend;
mod backup;
mod body;
mod catalog;
mod changes;
mod copy;
mod error;
mod families;
mod fleet;
mod ingest;
mod intern;
mod leaders;
mod location;
mod metrics;
mod open;
mod pool;
mod scan;
mod search;
mod selection;
mod series;
mod snapshots;
mod sql;
mod survey;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;
mod watch;
mod writer;

use std::sync::Arc;

pub use amend::{AmendOutcome, Amendment};
pub use catalog::{DeviceCounts, SeriesCounts, StoredWorkload};
pub use copy::{Copied, copy};
pub use error::{Error, Result};
pub use fleet::{
    ACTIVE_MINUTES, Activity, FleetTransaction, MissCount, MissFilter, MissRank, StoredModule,
};
pub use ingest::{IngestOutcome, NewRecord};
pub use leaders::WorkloadBests;
pub use location::Location;
pub use metrics::WorkerCounts;
pub use open::{OpenError, OpenMode};
pub use scan::ScanOrder;
pub use selection::Selection;
pub use series::Series;
pub use snapshots::Snapshot;
use sqlx::{Any, pool::PoolConnection};
pub use survey::OperatorCounts;
pub use watch::{FeedPosition, Watched};
pub use writer::{Commit, StoreWriter};

/// A handle to one database. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    location: Arc<Location>,
    readers: pool::Pool,
    /// One connection, so that writes never wait behind reads.
    writers: pool::Pool,
    /// One connection for the polls of the revision and the tokens, which must not wait behind reads either.
    probe: pool::Pool,
    reconnected: tokio::sync::watch::Sender<()>,
    fixed_rows: Arc<series::FixedRows>,
}

impl Store {
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Waits for connections in use. Closing the last one to a SQLite file folds its WAL back in.
    pub async fn close(&self) {
        for pool in [&self.probe, &self.readers, &self.writers] {
            pool.close().await;
        }
    }

    async fn reader(&self) -> Result<PoolConnection<Any>> {
        self.readers.acquire().await
    }

    fn sql(&self, text: &str) -> sql::Sql {
        sql::Sql::new(self.location.engine(), text)
    }

    /// Runs one read statement.
    async fn read(&self, sql: sql::Sql) -> Result<Vec<sqlx::any::AnyRow>> {
        sql.fetch(&mut *self.reader().await?).await
    }
}
