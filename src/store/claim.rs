//! A long change's hold on the next revision, and how other writers tell that it is abandoned.
//!
//! To take a live claim for an abandoned one does no damage: each of its transactions checks that
//! the claim is still its own, so the change fails whole.

use std::{
    fs::{File, TryLockError},
    io,
};

use sqlx::{AnyConnection, FromRow};

use super::{
    Error, Result, Store,
    location::Engine,
    sql::{SqlText, sql},
    writer::WriteTransaction,
};

/// `head.claim` when there is none.
pub(super) const NO_CLAIM: i64 = 0;
/// `head.claim` while an abandoned change is being taken back, which any writer may go on with.
pub(super) const TAKING_BACK: i64 = -1;

/// An owner that has committed nothing for this many seconds is taken to be frozen.
const SILENT_SECONDS: f64 = 30.0;

/// Dropping it abandons the change.
pub(super) struct Claim {
    pub id: i64,
    /// On SQLite, a lock on the WAL shows that the owner lives. SQLite itself never locks it.
    _locked_wal: Option<File>,
}

/// What `head` says about the claim.
#[derive(FromRow)]
pub(super) struct SeenClaim {
    pub id: i64,
    silent_seconds: f64,
    /// 1 if its owner is another session of PostgreSQL, which is still open.
    other_sessions: i64,
}

impl Claim {
    pub fn new(store: &Store) -> Result<Self> {
        let random = getrandom::u32().map_err(|error| Error::Broken(error.to_string()))?;
        let locked_wal = lock_wal(store).map_err(cannot_lock)?;
        Ok(Self {
            id: i64::from(random) + 1,
            _locked_wal: locked_wal,
        })
    }
}

impl SeenClaim {
    /// It must be read through the writer's connection.
    pub async fn read(connection: &mut AnyConnection) -> Result<Self> {
        let engine = Engine::of(connection);
        let other_sessions = match engine {
            Engine::Sqlite => SqlText("0"),
            Engine::Postgres => SqlText(
                "(SELECT count(*) FROM pg_stat_activity
                  WHERE pid = head.claim_session AND pid <> pg_backend_pid())",
            ),
        };
        let query = sql!(
            "SELECT claim AS id, {now} - claim_time AS silent_seconds,
                    {other_sessions} AS other_sessions
             FROM head",
            now = database_time(engine),
            other_sessions,
        );
        query.fetch_one(connection).await
    }

    pub fn is_abandoned(&self, store: &Store) -> Result<bool> {
        if self.id == TAKING_BACK || self.silent_seconds > SILENT_SECONDS {
            return Ok(true);
        }
        match store.location.engine() {
            Engine::Sqlite => is_wal_free(store).map_err(cannot_lock),
            Engine::Postgres => Ok(self.other_sessions == 0),
        }
    }
}

impl WriteTransaction<'_> {
    /// Commits what has been done for the pending revision, but leaves the head where it was.
    pub async fn commit_unseen(mut self, claim: &Claim) -> Result<()> {
        let engine = self.store.location.engine();
        let session = match engine {
            Engine::Sqlite => SqlText("0"),
            Engine::Postgres => SqlText("pg_backend_pid()"),
        };
        let update = sql!(
            "UPDATE head
             SET revision = revision - 1, checked = revision - 1, moved = revision,
                 claim = {id}, claim_time = {now}, claim_session = {session}",
            id = claim.id,
            now = database_time(engine),
            session,
        );
        update.execute(&mut self.transaction).await?;
        self.commit().await
    }

    pub async fn end_claim(&mut self) -> Result<()> {
        let update = sql!("UPDATE head SET claim = {NO_CLAIM}", NO_CLAIM);
        update.execute(&mut self.transaction).await?;
        Ok(())
    }
}

/// Unix seconds by the database's clock, which is the same for every server.
pub(super) fn database_time(engine: Engine) -> SqlText {
    match engine {
        Engine::Sqlite => SqlText("unixepoch('subsec')"),
        Engine::Postgres => SqlText("date_part('epoch', statement_timestamp())"),
    }
}

/// `None` on PostgreSQL, and for a backup that has never been served.
fn open_wal(store: &Store) -> io::Result<Option<File>> {
    let wal = store.file().map(|file| &file.wal);
    wal.filter(|wal| wal.exists()).map(File::open).transpose()
}

/// The lock is shared, so that a frozen owner does not keep the next one out.
fn lock_wal(store: &Store) -> io::Result<Option<File>> {
    let wal = open_wal(store)?;
    wal.iter().try_for_each(File::lock_shared)?;
    Ok(wal)
}

fn is_wal_free(store: &Store) -> io::Result<bool> {
    let Some(wal) = open_wal(store)? else {
        return Ok(true);
    };
    match wal.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn cannot_lock(error: io::Error) -> Error {
    Error::Unavailable(format!("cannot lock its -wal file: {error}"))
}
