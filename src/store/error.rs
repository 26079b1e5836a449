//! Database failures, sorted by whether trying again can help.

use std::fmt::Display;

use libsqlite3_sys::{
    SQLITE_BUSY, SQLITE_CANTOPEN, SQLITE_FULL, SQLITE_IOERR, SQLITE_LOCKED, SQLITE_PROTOCOL,
};
use sqlx::{error::DatabaseError, sqlite::SqliteError};

use super::schema::known_version;

pub type Result<T> = std::result::Result<T, Error>;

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
    #[error("the database failed: {0}")]
    Broken(String),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Broken(_))
    }

    /// The database has not answered in time.
    pub fn silent() -> Self {
        Self::Unavailable("it does not answer".into())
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
        _ => Error::Broken(message),
    }
}

fn from_postgres(code: &str, message: String) -> Error {
    const LOCK_NOT_AVAILABLE: &str = "55P03";
    const SERIALIZATION_FAILURE: &str = "40001";
    const DEADLOCK: &str = "40P01";
    const DISK_FULL: &str = "53100";
    const IDLE_TRANSACTION_ENDED: &str = "25P03";
    /// A standby answers so until it is promoted.
    const READ_ONLY: &str = "25006";
    /// The function `check_schema_version` raises this, with the version as its message.
    const NEWER_SCHEMA: &str = "TD001";
    /// The codes of connection, resource, shutdown and system errors start with these.
    const OUTAGE_CLASSES: [&str; 4] = ["08", "53", "57", "58"];

    let is_outage = OUTAGE_CLASSES.iter().any(|class| code.starts_with(class));
    match code {
        LOCK_NOT_AVAILABLE | SERIALIZATION_FAILURE | DEADLOCK => Error::Busy,
        DISK_FULL => Error::Full,
        NEWER_SCHEMA => match message.parse() {
            Ok(found) => Error::NewerSchema { found },
            Err(_) => Error::Broken(message),
        },
        IDLE_TRANSACTION_ENDED | READ_ONLY => Error::Unavailable(message),
        _ if is_outage => Error::Unavailable(message),
        _ => Error::Broken(message),
    }
}
