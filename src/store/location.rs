//! Where a database is: a SQLite file or a PostgreSQL URL.

use std::{convert::Infallible, fmt, path::PathBuf, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    Sqlite,
    Postgres,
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
        Ok(match text.split_once("://") {
            Some(("sqlite", path)) => Self::File(path.into()),
            // A mistyped scheme is refused on opening; as a path, it would print its password.
            Some(_) => Self::Postgres(text.into()),
            None if text.contains("password=")
                || (text.starts_with("postgres") && text.contains('@')) =>
            {
                Self::Postgres(text.into())
            }
            None => Self::File(text.into()),
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Postgres(url) => {
                // A password may stand before the host or among the parameters, and may itself hold either mark.
                let Some((scheme, rest)) = url.split_once("://") else {
                    return formatter.write_str("the database");
                };
                let rest = rest.split("password=").next().unwrap_or_default();
                let place = rest
                    .rsplit('@')
                    .next()
                    .and_then(|place| place.split('?').next())
                    .unwrap_or_default();
                write!(formatter, "{scheme}://{place}")
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
