//! The one connection that a process writes through, and its transactions.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use sqlx::{Any, AnyConnection, FromRow, Transaction, pool::PoolConnection};

use super::{
    Authors, Error, Location, Result, Store,
    intern::Interned,
    location::Engine,
    schema::begin_checked,
    sql::{Column, Rows, Sql, chunks, sql},
};

/// How long to keep trying for the write lock while another process has it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// A larger WAL is emptied by force. Readers that always overlap keep SQLite from emptying it.
const WAL_BYTES: u64 = 96 << 20;
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const CHECKPOINT_ATTEMPTS: usize = 20;

/// Writes to the store, one transaction at a time.
pub struct StoreWriter {
    store: Store,
    connection: Option<PoolConnection<Any>>,
    interned: Interned,
    pub(super) authors: Authors,
    wal_checked_at: Instant,
}

/// An open transaction. Dropping it rolls it back.
pub(super) struct WriteTransaction<'a> {
    pub store: &'a Store,
    pub transaction: Transaction<'a, Any>,
    pub interned: &'a mut Interned,
    pub authors: &'a Authors,
}

impl Store {
    pub fn writer(&self) -> StoreWriter {
        StoreWriter {
            store: self.clone(),
            connection: None,
            interned: Interned::default(),
            authors: Authors::default(),
            wal_checked_at: Instant::now(),
        }
    }
}

impl StoreWriter {
    /// Whether to run a write again after it failed with `error`. It was first tried at `started`.
    pub fn should_retry(&mut self, error: &Error, started: Instant) -> bool {
        if matches!(error, Error::Busy) && started.elapsed() < LOCK_TIMEOUT {
            return true;
        }
        // The connection may be broken, or have a rollback to send. The pool sees to both.
        self.connection = None;
        false
    }

    /// Gives up the connection, and what was learnt through it.
    pub fn forget_connection(&mut self) {
        self.connection = None;
        self.interned = Interned::default();
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    /// For a statement outside a transaction.
    pub(super) async fn connection(&mut self) -> Result<&mut AnyConnection> {
        connect(&mut self.connection, &self.store).await
    }

    pub(super) async fn begin(&mut self) -> Result<WriteTransaction<'_>> {
        self.interned.forget_if_unsafe_or_full();
        self.limit_wal().await;
        let connection = connect(&mut self.connection, &self.store).await?;
        Ok(WriteTransaction {
            store: &self.store,
            transaction: begin_checked(connection).await?,
            authors: &self.authors,
            interned: &mut self.interned,
        })
    }

    /// Empties SQLite's WAL if it has grown too large.
    async fn limit_wal(&mut self) {
        let Location::File(database) = &*self.store.location else {
            return;
        };
        let Some(connection) = &mut self.connection else {
            return;
        };
        if self.wal_checked_at.elapsed() < WAL_CHECK_INTERVAL {
            return;
        }
        let wal = wal_path(database).and_then(fs::metadata);
        if wal.is_ok_and(|file| file.len() > WAL_BYTES) {
            empty_wal(connection).await;
        }
        self.wal_checked_at = Instant::now();
    }
}

async fn connect<'a>(
    held: &'a mut Option<PoolConnection<Any>>,
    store: &Store,
) -> Result<&'a mut AnyConnection> {
    match held {
        Some(connection) => Ok(connection),
        empty => Ok(empty.insert(store.writers.acquire().await?)),
    }
}

/// SQLite keeps the WAL beside the real file, and not beside a symbolic link to it.
pub(super) fn wal_path(database: &Path) -> io::Result<PathBuf> {
    let mut wal = fs::canonicalize(database)?.into_os_string();
    wal.push("-wal");
    Ok(wal.into())
}

/// Gives up if a reader outlasts all the attempts, as a backup does. The next check tries again.
async fn empty_wal(connection: &mut AnyConnection) {
    #[derive(FromRow)]
    struct CheckpointRow {
        busy: i64,
    }

    for _ in 0..CHECKPOINT_ATTEMPTS {
        let checkpoint = sql!("PRAGMA wal_checkpoint(TRUNCATE)");
        let outcome = checkpoint.fetch_one::<CheckpointRow>(connection).await;
        let was_blocked = outcome.is_ok_and(|row| row.busy == 1);
        if !was_blocked {
            return;
        }
    }
}

impl WriteTransaction<'_> {
    /// Inserts a row for each item, but passes over those whose key is taken.
    ///
    /// Gives the number of new rows.
    pub async fn insert_new<T, const N: usize>(
        &mut self,
        table: &str,
        items: &[T],
        row_of: impl Fn(&T) -> [Column<'static>; N],
    ) -> Result<u64> {
        let engine = self.store.location.engine();
        let mut inserted = 0;
        for chunk in chunks(items) {
            let rows = Rows::of(chunk.iter().map(&row_of)).for_insert(table);
            let insert = insert_unless_present(engine, rows);
            inserted += insert.execute(&mut self.transaction).await?;
        }
        Ok(inserted)
    }

    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await?;
        self.interned.note_committed();
        Ok(())
    }
}

fn insert_unless_present(engine: Engine, rows: Sql) -> Sql {
    match engine {
        // Unlike ON CONFLICT, this needs no statement journal.
        Engine::Sqlite => sql!("INSERT OR IGNORE INTO ").then(rows),
        Engine::Postgres => sql!("INSERT INTO ")
            .then(rows)
            .then(sql!(" ON CONFLICT DO NOTHING")),
    }
}
