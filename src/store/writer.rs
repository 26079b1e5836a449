//! Write transactions. Each that changes what reads see makes exactly one revision.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use sqlx::{Any, Connection, Row, Transaction, pool::PoolConnection};

use super::{
    Error, Location, Result, Store,
    intern::Interned,
    location::Engine,
    sql::{self, Sql},
};
use crate::model::{LookupHash, Revision, Status};

/// How long to keep trying for the write lock while another process has it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// Past this size the WAL is emptied by force: readers that always overlap keep SQLite from doing so itself.
const WAL_BYTES: u64 = 96 << 20;

/// The one connection that a process writes through.
pub struct StoreWriter {
    store: Store,
    connection: Option<PoolConnection<Any>>,
    interned: Interned,
    wal_checked: Instant,
}

/// What a write did to the revision.
#[derive(Debug, Default)]
pub struct Commit {
    /// The head afterwards.
    pub revision: Revision,
    /// Whether this write made that revision.
    pub changed: bool,
    /// The workloads whose records it changed.
    pub changed_lookups: HashSet<LookupHash>,
}

/// An open transaction. Dropping it rolls it back.
pub(super) struct WriteTransaction<'a> {
    pub store: &'a Store,
    pub transaction: Transaction<'a, Any>,
    pub interned: &'a mut Interned,
}

/// The revision that a transaction is making.
pub(super) struct PendingRevision {
    pub revision: Revision,
    /// The first of the record numbers that were reserved for it.
    pub first_seq: i64,
    pub changed_lookups: HashSet<LookupHash>,
    /// Set by a change that no series' counts show.
    pub changed: bool,
    moved: bool,
    /// By series: the change in its records, and in its failures.
    counts: BTreeMap<i64, (i64, i64)>,
}

/// A record leaving one series for another. A retracted record's series is negated.
pub(super) struct Move {
    pub seq: i64,
    pub status: Status,
    pub from: i64,
    pub to: i64,
}

impl PendingRevision {
    /// Notes that a series gained (1) or lost (-1) a visible record.
    pub fn count(&mut self, series: i64, status: Status, change: i64) {
        let (records, failures) = self.counts.entry(series).or_default();
        *records += change;
        *failures += if status == Status::Failed { change } else { 0 };
    }
}

impl Store {
    pub fn writer(&self) -> StoreWriter {
        StoreWriter {
            store: self.clone(),
            connection: None,
            interned: Interned::default(),
            wal_checked: Instant::now(),
        }
    }
}

impl StoreWriter {
    pub(super) async fn begin(&mut self) -> Result<WriteTransaction<'_>> {
        self.interned.forget_uncommitted();
        self.bound_wal().await;
        let connection = match &mut self.connection {
            Some(connection) => connection,
            empty => empty.insert(self.store.writers.acquire().await?),
        };
        let begin = match self.store.location.engine() {
            // A deferred transaction that reads first fails outright when it meets another writer.
            Engine::Sqlite => "BEGIN IMMEDIATE",
            Engine::Postgres => "BEGIN ISOLATION LEVEL READ COMMITTED",
        };
        let transaction = connection.begin_with(begin).await?;
        Ok(WriteTransaction {
            store: &self.store,
            transaction,
            interned: &mut self.interned,
        })
    }

    /// Whether to run a write again after it failed with `error`, having first tried it at `started`.
    pub fn should_retry(&mut self, error: &Error, started: Instant) -> bool {
        let busy = matches!(error, Error::Busy);
        if !busy {
            // The connection may be broken; the pool tests one that it takes back.
            self.connection = None;
        }
        busy && started.elapsed() < LOCK_TIMEOUT
    }

    async fn bound_wal(&mut self) {
        let (Location::File(path), Some(connection)) =
            (&*self.store.location, &mut self.connection)
        else {
            return;
        };
        if self.wal_checked.elapsed() < Duration::from_millis(200) {
            return;
        }
        let mut wal = path.clone().into_os_string();
        wal.push("-wal");
        if std::fs::metadata(wal).is_ok_and(|file| file.len() > WAL_BYTES) {
            // It gives up if a reader outlasts the busy timeout, as a backup does; the next check tries again.
            for _ in 0..20 {
                let blocked = self
                    .store
                    .sql("PRAGMA wal_checkpoint(TRUNCATE)")
                    .number(connection)
                    .await;
                if !matches!(blocked, Ok(1)) {
                    break;
                }
            }
        }
        self.wal_checked = Instant::now();
    }
}

impl WriteTransaction<'_> {
    pub fn sql(&self, text: &str) -> Sql {
        self.store.sql(text)
    }

    pub async fn insert_new<T>(
        &mut self,
        table: &str,
        items: &[T],
        row: impl FnMut(&mut Sql, &T),
    ) -> Result<u64> {
        sql::insert_new(
            self.store.location.engine(),
            &mut self.transaction,
            table,
            items,
            row,
        )
        .await
    }

    /// Starts the next revision and reserves `seqs` record numbers. On PostgreSQL this takes the write lock.
    pub async fn draft(&mut self, seqs: usize) -> Result<PendingRevision> {
        let mut sql = self.sql("UPDATE head SET revision = revision + 1, last_seq = last_seq + ");
        sql.bind(seqs as i64).push(" RETURNING revision, last_seq");
        let row = sql::only(sql.fetch(&mut self.transaction).await?)?;
        Ok(PendingRevision {
            revision: row.try_get(0)?,
            first_seq: row.try_get::<i64, _>(1)? - seqs as i64 + 1,
            changed_lookups: HashSet::new(),
            changed: false,
            moved: false,
            counts: BTreeMap::new(),
        })
    }

    /// Reserves `count` more numbers, and gives the first.
    pub async fn reserve(&mut self, count: usize) -> Result<i64> {
        if count == 0 {
            return Ok(0);
        }
        let mut sql = self.sql("UPDATE head SET last_seq = last_seq + ");
        sql.bind(count as i64).push(" RETURNING last_seq");
        Ok(sql.number(&mut self.transaction).await? - count as i64 + 1)
    }

    pub async fn move_records(
        &mut self,
        draft: &mut PendingRevision,
        moves: &[Move],
    ) -> Result<()> {
        for chunk in sql::chunks(moves) {
            let mut history =
                self.sql("INSERT INTO moves (record, until, since, series) SELECT seq, ");
            history
                .bind(draft.revision)
                .push(", since, series FROM records WHERE seq");
            history.is_in_numbers(&chunk.iter().map(|moved| moved.seq).collect::<Vec<_>>());
            history.execute(&mut self.transaction).await?;

            let mut update = self.sql("UPDATE records SET series = v.column2, since = ");
            update.bind(draft.revision).push(" FROM (VALUES ");
            update.rows(chunk, |row, moved| _ = row.value(moved.seq).value(moved.to));
            update.push(") v WHERE records.seq = v.column1");
            update.execute(&mut self.transaction).await?;
        }
        for moved in moves {
            for (series, change) in [(moved.from, -1), (moved.to, 1)]
                .into_iter()
                .filter(|(series, _)| *series > 0)
            {
                draft.count(series, moved.status, change);
            }
            draft.moved = true;
        }
        Ok(())
    }

    /// Commits the revision, or rolls back if it changed nothing or this is a dry run.
    pub async fn finish(mut self, draft: PendingRevision, dry_run: bool) -> Result<Commit> {
        let PendingRevision {
            revision,
            changed_lookups,
            changed,
            moved,
            counts,
            ..
        } = draft;
        if dry_run || (counts.is_empty() && !changed) {
            self.transaction.rollback().await?;
            return Ok(Commit {
                revision: revision - 1,
                ..Commit::default()
            });
        }
        let counts: Vec<_> = counts.into_iter().collect();
        let change = |row: &mut Sql, &(series, (records, failures)): &(i64, (i64, i64))| {
            row.value(revision)
                .value(series)
                .value(records)
                .value(failures);
        };
        self.insert_new(
            "changes (revision, series, records, failures)",
            &counts,
            change,
        )
        .await?;
        let mut tally = self.sql(
            "UPDATE series SET records = series.records + c.records, failures = series.failures + c.failures,
             changed = c.revision FROM changes c WHERE series.seq = c.series AND c.revision = ",
        );
        tally.bind(revision);
        tally.execute(&mut self.transaction).await?;
        if moved {
            self.sql("UPDATE head SET moved = revision")
                .execute(&mut self.transaction)
                .await?;
        }
        self.transaction.commit().await?;
        self.interned.committed();
        Ok(Commit {
            revision,
            changed: true,
            changed_lookups,
        })
    }
}
