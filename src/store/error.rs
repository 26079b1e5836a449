//! Database failures, sorted by whether trying again can help.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("the database is busy with another writer")]
    Busy,
    #[error("the database's disk is full")]
    Full,
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("the database failed: {0}")]
    Broken(String),
}

impl Error {
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Broken(_))
    }

    pub fn silent() -> Self {
        Self::Unavailable("it does not answer".into())
    }

    /// A stored row that this build cannot make sense of.
    pub(super) fn damaged(what: impl std::fmt::Display) -> Self {
        Self::Broken(format!("a stored row is damaged: {what}"))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
        match &error {
            Database(cause) => from_database(cause.as_ref()),
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Broken(error.to_string()),
        }
    }
}

fn from_database(cause: &dyn sqlx::error::DatabaseError) -> Error {
    let (code, message) = (cause.code().unwrap_or_default(), cause.message().to_owned());
    if cause
        .try_downcast_ref::<sqlx::sqlite::SqliteError>()
        .is_some()
    {
        use libsqlite3_sys::{
            SQLITE_BUSY, SQLITE_CANTOPEN, SQLITE_FULL, SQLITE_IOERR, SQLITE_LOCKED, SQLITE_PROTOCOL,
        };
        // The low byte of an extended result code is its primary code.
        return match code.parse::<i32>().unwrap_or(0) & 0xff {
            SQLITE_BUSY | SQLITE_LOCKED | SQLITE_PROTOCOL => Error::Busy,
            SQLITE_FULL => Error::Full,
            SQLITE_IOERR | SQLITE_CANTOPEN => Error::Unavailable(message),
            _ => Error::Broken(message),
        };
    }
    match &*code {
        "55P03" | "40001" | "40P01" => Error::Busy,
        "53100" => Error::Full,
        // An idle transaction was ended; a standby is not yet promoted.
        "25P03" | "25006" => Error::Unavailable(message),
        // Connection, resource, shutdown and system errors.
        _ if ["08", "53", "57", "58"]
            .iter()
            .any(|class| code.starts_with(class)) =>
        {
            Error::Unavailable(message)
        }
        _ => Error::Broken(message),
    }
}
