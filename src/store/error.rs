//! Database failures, sorted by whether trying again can help.

use std::{
    fmt::Display,
    sync::{Mutex, PoisonError},
};

use libsqlite3_sys::{
    SQLITE_BUSY, SQLITE_CANTOPEN, SQLITE_CORRUPT, SQLITE_FULL, SQLITE_IOERR, SQLITE_LOCKED,
    SQLITE_NOTADB, SQLITE_PROTOCOL, SQLITE_READONLY,
};
use sqlx::{error::DatabaseError, sqlite::SqliteError};

use super::schema::known_version;

pub type Result<T> = std::result::Result<T, Error>;

/// The latest damage that any statement has met. A server has one database, and every failure of a
/// statement passes through this file, so no query has to report damage itself.
static DAMAGE_MET: Mutex<Option<Error>> = Mutex::new(None);

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("the database is busy with another writer")]
    Busy,
    #[error("the database's disk is full")]
    Full,
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// It counts as transient, since a newer server can take the same call.
    #[error(
        "a newer tunedb has upgraded the database to schema version {found}, but this build knows \
         only up to {}; upgrade tunedb",
        known_version()
    )]
    NewerSchema { found: i64 },
    /// It counts as transient, as the next two do, since another server may take the same call.
    #[error("the database is read-only: {0}")]
    ReadOnly(String),
    #[error("the database does not allow its role this: {0}")]
    Denied(String),
    #[error("the database's {0} while it was open; start tunedb again")]
    Replaced(&'static str),
    #[error("the database is damaged ({0}); restore it from a backup")]
    Damaged(String),
    /// The database cannot be opened in the way that it is named or set up.
    #[error("{0}")]
    Setup(String),
    #[error("{0} cannot be read, because records of it have been purged")]
    Purged(String),
    /// Only on PostgreSQL. A unique index has refused a row.
    #[error("the database failed: {0}")]
    KeyTaken(String),
    #[error("the database failed: {0}")]
    Broken(String),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        !matches!(
            self,
            Self::Damaged(_)
                | Self::Setup(_)
                | Self::Purged(_)
                | Self::KeyTaken(_)
                | Self::Broken(_)
        )
    }

    /// The database has not answered in time.
    pub fn silent() -> Self {
        Self::Unavailable("it does not answer".into())
    }

    /// The damage that this process has met since the last call, if any.
    pub fn take_damage_met() -> Option<Self> {
        let mut met = DAMAGE_MET.lock().unwrap_or_else(PoisonError::into_inner);
        met.take()
    }

    fn met_damage(message: String) -> Self {
        let mut met = DAMAGE_MET.lock().unwrap_or_else(PoisonError::into_inner);
        met.insert(Self::Damaged(message)).clone()
    }

    /// A stored row that this build cannot make sense of.
    pub(super) fn damaged(what: impl Display) -> Self {
        Self::Broken(format!("a stored row is damaged: {what}"))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            sqlx::Error::Database(cause) => from_database(cause.as_ref()),
            sqlx::Error::Io(_)
            | sqlx::Error::Tls(_)
            | sqlx::Error::Protocol(_)
            | sqlx::Error::PoolTimedOut
            | sqlx::Error::PoolClosed
            | sqlx::Error::WorkerCrashed => Self::Unavailable(error.to_string()),
            sqlx::Error::ColumnDecode { .. } => Self::damaged(error),
            _ => Self::Broken(error.to_string()),
        }
    }
}

fn from_database(cause: &dyn DatabaseError) -> Error {
    let code = cause.code().unwrap_or_default();
    let message = cause.message().to_owned();
    match cause.try_downcast_ref::<SqliteError>() {
        Some(_) => from_sqlite(&code, message),
        None => from_postgres(&code, message),
    }
}

fn from_sqlite(extended_code: &str, message: String) -> Error {
    // The low byte of an extended result code is its primary code.
    let primary_code = extended_code.parse::<i32>().unwrap_or(0) & 0xff;
    match primary_code {
        SQLITE_BUSY | SQLITE_LOCKED | SQLITE_PROTOCOL => Error::Busy,
        SQLITE_FULL => Error::Full,
        SQLITE_IOERR | SQLITE_CANTOPEN => Error::Unavailable(message),
        SQLITE_READONLY => Error::ReadOnly(message),
        SQLITE_CORRUPT | SQLITE_NOTADB => Error::met_damage(message),
        _ => Error::Broken(message),
    }
}

fn from_postgres(code: &str, message: String) -> Error {
    const LOCK_NOT_AVAILABLE: &str = "55P03";
    const SERIALIZATION_FAILURE: &str = "40001";
    const DEADLOCK: &str = "40P01";
    const DISK_FULL: &str = "53100";
    const IDLE_TRANSACTION_ENDED: &str = "25P03";
    const LONG_TRANSACTION_ENDED: &str = "25P04";
    const UNIQUE_VIOLATION: &str = "23505";
    const NO_PRIVILEGE: &str = "42501";
    const DAMAGED_TABLE: &str = "XX001";
    const DAMAGED_INDEX: &str = "XX002";
    /// A standby answers so until it is promoted.
    const READ_ONLY: &str = "25006";
    /// The function `check_schema_version` raises this, with the version as its message.
    const NEWER_SCHEMA: &str = "TD001";
    /// The codes of connection, resource, shutdown and system errors start with these.
    const OUTAGE_CLASSES: [&str; 4] = ["08", "53", "57", "58"];

    let is_outage = OUTAGE_CLASSES.iter().any(|class| code.starts_with(class));
    match code {
        LOCK_NOT_AVAILABLE | SERIALIZATION_FAILURE | DEADLOCK => Error::Busy,
        // A full /dev/shm has the same code.
        DISK_FULL if message.contains("shared memory") => Error::Unavailable(message),
        DISK_FULL => Error::Full,
        NEWER_SCHEMA => match message.parse() {
            Ok(found) => Error::NewerSchema { found },
            Err(_) => Error::Broken(message),
        },
        IDLE_TRANSACTION_ENDED | LONG_TRANSACTION_ENDED => Error::Unavailable(message),
        READ_ONLY => Error::ReadOnly(message),
        UNIQUE_VIOLATION => Error::KeyTaken(message),
        NO_PRIVILEGE => Error::Denied(message),
        DAMAGED_TABLE | DAMAGED_INDEX => Error::met_damage(message),
        _ if is_outage => Error::Unavailable(message),
        _ => Error::Broken(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_or_a_lack_of_shared_memory_is_an_outage() {
        for (code, message) in [
            ("25P04", "terminating connection due to transaction timeout"),
            ("53100", "could not resize shared memory segment"),
        ] {
            let error = from_postgres(code, message.into());
            assert!(matches!(error, Error::Unavailable(_)), "{code}: {error}");
        }
    }
}
