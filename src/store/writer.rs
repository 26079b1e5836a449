//! The one connection that a process writes through, and its transactions.

use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join};
use sqlx::{Any, AnyConnection, FromRow, Transaction};

use super::{
    Authors, Error, Result, Store,
    intern::Interned,
    location::Engine,
    pool::HeldConnection,
    schema::{begin_checked, begin_unchecked},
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
    connection: HeldConnection,
    interned: Interned,
    pub(super) authors: Authors,
    /// How many records it has been given since the last that was stored already.
    pub(super) new_in_a_row: usize,
    wal_checked_at: Instant,
}

/// An open transaction. Dropping it rolls it back.
pub(super) struct WriteTransaction<'a> {
    pub store: &'a Store,
    pub transaction: Transaction<'a, Any>,
    pub interned: &'a mut Interned,
    pub authors: &'a Authors,
}

/// What an insert does with a row whose key is taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfTaken {
    Skip,
    /// For PostgreSQL, which then has a third less to do. It fails with [`Error::KeyTaken`].
    Fail,
}

impl Store {
    pub fn writer(&self) -> StoreWriter {
        StoreWriter {
            store: self.clone(),
            connection: HeldConnection::default(),
            interned: Interned::default(),
            authors: Authors::default(),
            new_in_a_row: 0,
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
        self.connection.give_up();
        false
    }

    /// Gives up the connection, and what was learnt through it.
    pub fn forget_connection(&mut self) {
        self.connection.give_up();
        self.interned = Interned::default();
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    /// For a statement outside a transaction.
    pub(super) async fn connection(&mut self) -> Result<&mut AnyConnection> {
        self.connection.get(&self.store).await
    }

    pub(super) async fn begin(&mut self) -> Result<WriteTransaction<'_>> {
        self.begin_by(|connection| Box::pin(begin_checked(connection)))
            .await
    }

    /// The caller's first statement must check the schema's version.
    pub(super) async fn begin_unchecked(&mut self) -> Result<WriteTransaction<'_>> {
        self.begin_by(|connection| Box::pin(begin_unchecked(connection)))
            .await
    }

    async fn begin_by(
        &mut self,
        begin: fn(&mut AnyConnection) -> BoxFuture<'_, Result<Transaction<'_, Any>>>,
    ) -> Result<WriteTransaction<'_>> {
        self.interned.forget_if_unsafe_or_full();
        let connection = self.connection.get(&self.store).await?;
        if self.wal_checked_at.elapsed() >= WAL_CHECK_INTERVAL {
            limit_wal(&self.store, connection).await;
            self.wal_checked_at = Instant::now();
        }
        Ok(WriteTransaction {
            store: &self.store,
            transaction: begin(connection).await?,
            authors: &self.authors,
            interned: &mut self.interned,
        })
    }
}

/// Empties SQLite's WAL if it has grown too large.
///
/// It gives up if a reader outlasts all the attempts, as a backup does. The next check tries again.
async fn limit_wal(store: &Store, connection: &mut AnyConnection) {
    if store
        .file()
        .is_none_or(|file| file.wal_bytes() <= WAL_BYTES)
    {
        return;
    }
    for _ in 0..CHECKPOINT_ATTEMPTS {
        let was_blocked = matches!(try_empty_wal(connection).await, Ok(false));
        if !was_blocked {
            return;
        }
    }
}

/// Moves the WAL's commits into the file. It gives `false` if another connection was in the way.
pub(super) async fn try_empty_wal(connection: &mut AnyConnection) -> Result<bool> {
    #[derive(FromRow)]
    struct CheckpointRow {
        busy: i64,
    }

    let checkpoint = sql!("PRAGMA wal_checkpoint(TRUNCATE)");
    let outcome: CheckpointRow = checkpoint.fetch_one(connection).await?;
    Ok(outcome.busy == 0)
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
        let inserted = self.insert(table, items, IfTaken::Skip, row_of).await?;
        Ok(inserted.iter().sum())
    }

    /// Inserts a row for each item. Gives the number of new rows in each of the items' [`chunks`].
    pub async fn insert<T, const N: usize>(
        &mut self,
        table: &str,
        items: &[T],
        if_taken: IfTaken,
        row_of: impl Fn(&T) -> [Column<'static>; N],
    ) -> Result<Vec<u64>> {
        let engine = self.store.location.engine();
        let mut chunks = chunks(items);
        let mut next_insert = || {
            let rows = Rows::of(chunks.next()?.iter().map(&row_of)).for_insert(table);
            Some(insert_statement(engine, rows, if_taken))
        };
        let mut inserted = Vec::new();
        let mut next = next_insert();
        while let Some(insert) = next {
            // The next statement is built while the engine runs this one.
            let running = insert.execute(&mut self.transaction);
            let count;
            (count, next) = join(running, async { next_insert() }).await;
            inserted.push(count?);
        }
        Ok(inserted)
    }

    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await?;
        self.interned.note_committed();
        // The file may have been replaced since the transaction began.
        self.store.check_in_place()
    }
}

fn insert_statement(engine: Engine, rows: Sql, if_taken: IfTaken) -> Sql {
    match (engine, if_taken) {
        (_, IfTaken::Fail) => sql!("INSERT INTO ").then(rows),
        // Unlike ON CONFLICT, this needs no statement journal.
        (Engine::Sqlite, IfTaken::Skip) => sql!("INSERT OR IGNORE INTO ").then(rows),
        (Engine::Postgres, IfTaken::Skip) => sql!("INSERT INTO ")
            .then(rows)
            .then(sql!(" ON CONFLICT DO NOTHING")),
    }
}
