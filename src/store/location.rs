//! Where a database is: a SQLite file or a PostgreSQL URL. No password is ever printed.

use std::{convert::Infallible, fmt, path::PathBuf, str::FromStr};

use sqlx::{AnyConnection, Database, Sqlite};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    pub fn of(connection: &AnyConnection) -> Self {
        if connection.backend_name() == Sqlite::NAME {
            Self::Sqlite
        } else {
            Self::Postgres
        }
    }
}

/// Prints without its password, also in `Debug`.
#[derive(Clone)]
pub enum Location {
    File(PathBuf),
    Postgres(String),
}

impl Location {
    pub(super) fn engine(&self) -> Engine {
        match self {
            Self::File(_) => Engine::Sqlite,
            Self::Postgres(_) => Engine::Postgres,
        }
    }
}

impl FromStr for Location {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        // A mistyped URL is still taken for one, and is refused on opening. As a path, it would be
        // printed with its password.
        Ok(match text.split_once("://") {
            Some(("sqlite", path)) => Self::File(path.into()),
            Some(_) => Self::Postgres(text.into()),
            None if may_hold_password(text) => Self::Postgres(text.into()),
            None => Self::File(text.into()),
        })
    }
}

fn may_hold_password(text: &str) -> bool {
    text.contains("password=") || (text.starts_with("postgres") && text.contains('@'))
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Postgres(url) => match url.split_once("://") {
                Some((scheme, rest)) => write!(formatter, "{scheme}://{}", host_and_path(rest)),
                None => formatter.write_str("the database"),
            },
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Cuts the user and the parameters from what follows a URL's scheme.
///
/// A password may be in either, and may itself hold `@` or `?`, so the order of the cuts matters.
fn host_and_path(rest: &str) -> &str {
    let before_password = rest.split("password=").next().unwrap_or_default();
    let after_user = before_password.rsplit('@').next().unwrap_or_default();
    after_user.split('?').next().unwrap_or_default()
}
