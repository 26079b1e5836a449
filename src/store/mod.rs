//! All SQL, written once for SQLite and PostgreSQL.
//!
//! A read names a revision and gives the same answer for ever, so none holds a transaction open.
//! A write goes through a [`StoreWriter`], and is on disk when it returns.
//!
//! Statements give each table the same letter: `w` for workloads, `u` for setups, `s` for series,
//! `r` for records, `m` for moves and `c` for changes.

#![allow(private_interfaces, reason = "only the store implements LongChange")]

mod additions;
mod aliases;
mod amend;
mod attachments;
mod authors;
mod backup;
mod bans;
mod bests;
mod body;
mod bulk;
mod catalog;
mod check;
mod checkup;
mod claim;
mod conditions;
mod contexts;
mod copy;
mod device_names;
mod error;
mod exclusive;
mod feed;
mod file;
mod file_end;
mod file_records;
mod fleet;
mod ingest;
mod intern;
mod inventory;
mod likeness;
mod listings;
mod location;
mod log;
mod long_change;
mod lookups;
mod names;
mod open;
mod pool;
mod purge;
mod recency;
mod record_rows;
mod records;
mod renewals;
mod revert;
mod revision;
mod rules;
mod scan;
mod schema;
mod search;
mod selection;
mod series;
mod series_changes;
mod series_pages;
mod signed_series;
mod snapshots;
mod sources;
mod sql;
mod suites;
mod survey;
mod take_back;
mod targets;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;
mod twins;
mod upgrade;
mod weights;
mod workloads;
mod writer;

use std::sync::Arc;

pub use aliases::AliasOutcome;
pub use amend::{AmendOutcome, Amending, Amendment};
pub use authors::{Author, Authors};
pub use bans::{BanOutcome, BanReach, BanSubject, Unbanned};
pub use bests::{FEW_SERIES, WorkloadBests, WorkloadPart};
pub use bulk::{as_bulk_work, is_bulk_work};
pub use catalog::{DeviceCounts, SeriesCounts};
pub use check::CheckReport;
pub use copy::{Copied, copy};
pub use error::{Error, Result};
pub use feed::{FeedPosition, FeedSeries, Watched};
pub use file::FileStamp;
pub use file_end::FileEnd;
pub use fleet::{
    ACTIVE_MINUTES, Activity, FleetTransaction, JoinedMisses, Line, MissCount, MissFilter,
    MissRank, MissWeight, QueuePosition, StoredModule, WorkerCounts,
};
pub use ingest::{IngestOutcome, NewRecord, StoredRecord};
pub use inventory::{SourceCounts, SourceTally, ToolchainCounts};
pub use likeness::{DeviceWorkload, WorkingSeries};
pub use listings::FileEntries;
pub use location::Location;
pub use log::{ChangedRecords, LogEntry, LogFilter, LogKey, Period};
pub use long_change::{ChangeInProgress, LongChange};
pub use names::StoredName;
pub use open::{NO_AUTHORITIES, OpenError, OpenMode};
pub use purge::{Hidden, Hiding, Sweep};
pub use revert::{Irreversible, Revert, RevertRefusal, RevertRequest, RevertScope, Reverted};
pub use revision::Commit;
pub use scan::{NO_RECORD, ScanOrder};
pub use selection::Selection;
pub use series::Series;
pub use series_pages::SeriesOutline;
pub use snapshots::Snapshot;
use sqlx::{Any, pool::PoolConnection};
pub use suites::SuiteOutcome;
pub use survey::{OperatorCounts, WorkloadColumn, WorkloadListing, WorkloadOrder};
pub use take_back::NextRevision;
use tokio::sync::watch;
pub use upgrade::Schema;
pub use workloads::StoredWorkload;
pub use writer::StoreWriter;

use self::{
    bulk::BulkReaders,
    pool::Pool,
    rules::KnownRules,
    series::RowCache,
    sql::{NamedRow, Scalar, Sql},
};

/// A handle to one database. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    location: Arc<Location>,
    opened: Arc<open::Opened>,
    schema: Schema,
    /// For lookups, and all else but bulk work.
    readers: Pool,
    bulk_readers: BulkReaders,
    /// One connection, so that writes never wait behind reads.
    writers: Pool,
    /// One connection for polling the revision and the tokens, which must not wait behind reads.
    probe: Pool,
    reconnected: watch::Sender<()>,
    row_cache: Arc<RowCache>,
    known_rules: Arc<KnownRules>,
}

impl Store {
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// What opening found, and did about it.
    pub fn schema(&self) -> Schema {
        self.schema
    }

    /// Waits for the connections in use. Closing the last one to a SQLite file empties its WAL.
    pub async fn close(&self) {
        if let Err(Error::Replaced(_)) = self.check_in_place() {
            return self.abandon().await;
        }
        self.bulk_readers.pool.close().await;
        for pool in [&self.probe, &self.readers, &self.writers] {
            pool.close().await;
        }
    }

    async fn reader(&self) -> Result<PoolConnection<Any>> {
        if bulk::is_bulk_work() {
            return self.bulk_readers.acquire().await;
        }
        self.readers.acquire().await
    }

    /// Runs a query on a connection of its own.
    async fn read<T: NamedRow>(&self, query: Sql) -> Result<Vec<T>> {
        query.fetch_all(&mut *self.reader().await?).await
    }

    /// As [`Self::read`], for a query with one column.
    async fn read_column<T: Scalar>(&self, query: Sql) -> Result<Vec<T>> {
        query.fetch_column(&mut *self.reader().await?).await
    }

    /// As [`Self::read`], for a query that gives one integer.
    async fn read_number(&self, query: Sql) -> Result<i64> {
        query.fetch_number(&mut *self.reader().await?).await
    }
}
