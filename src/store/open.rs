//! Connects to a database, with settings under which a commit is on disk when it returns.

use std::{
    path::{self, Path},
    sync::Arc,
    time::Duration,
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::{ConnectOptions, Connection, any::AnyConnectOptions};
use tokio::time::timeout;

use super::bulk::{BulkReaders, CONNECTIONS};
use super::{Error, Location, Schema, Store, location::Engine, pool::Pool, upgrade::update_schema};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// How the connections to one engine are set up.
struct EngineSettings {
    reader_count: u32,
    for_readers: &'static str,
    for_writer: &'static str,
}

const SQLITE: EngineSettings = EngineSettings {
    reader_count: 4,
    for_readers: "PRAGMA busy_timeout = 10000; PRAGMA cache_size = -4000",
    // `synchronous = FULL` puts each commit on disk before it returns.
    //
    // The busy timeout is long only while these settings are made. SQLite's own waits grow to
    // 100 ms, which starves one process behind another, so afterwards the writer retries instead.
    for_writer: "
        PRAGMA busy_timeout = 10000;
        PRAGMA synchronous = FULL;
        PRAGMA fullfsync = ON;
        PRAGMA cache_size = -48000;
        PRAGMA temp_store = MEMORY;
        PRAGMA wal_autocheckpoint = 10000;
        PRAGMA journal_size_limit = 67108864;
        PRAGMA busy_timeout = 5",
};

const POSTGRES: EngineSettings = EngineSettings {
    reader_count: 8,
    // Keepalives stop a firewall from forgetting an idle connection. They also let PostgreSQL free
    // the connections of a server that has vanished.
    for_readers: "
        SET jit = off;
        SET client_min_messages = warning;
        SET lock_timeout = '5s';
        SET tcp_keepalives_idle = 30",
    // The timeouts keep a frozen server from holding the lock on `head` against the others.
    for_writer: "
        SET jit = off;
        SET client_min_messages = warning;
        SET lock_timeout = '5s';
        SET idle_in_transaction_session_timeout = '10s';
        SET tcp_user_timeout = '10s';
        SET tcp_keepalives_idle = 30;
        SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'",
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    /// Makes the database if there is none.
    Create,
    Existing,
    /// Does not upgrade it either, so only a backup or a copy can rely on its tables.
    AsItIs,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("there is no database at {0}; `tunedb import` or `tunedb serve` makes one")]
    Missing(Location),
    #[error("{0} is not a tunedb database")]
    Foreign(Location),
    #[error(
        "{location} has schema version {found}, but this build knows only up to {known}; \
         upgrade tunedb"
    )]
    TooNew {
        location: Location,
        found: i64,
        known: i64,
    },
    #[error(
        "{location} needs an upgrade from schema version {from} to {to}, but it is in use by \
         {users}, so nothing was changed; stop every older tunedb server and command that is \
         running on it and try again, or work through that server with --server"
    )]
    InUse {
        location: Location,
        from: i64,
        to: i64,
        users: String,
    },
    #[error("cannot upgrade {location} from schema version {from}: {cause}")]
    Upgrade {
        location: Location,
        from: i64,
        cause: Error,
    },
    #[error("cannot open {location}: {cause}")]
    Failed { location: Location, cause: Error },
}

impl OpenError {
    pub(super) fn failed(location: &Location, cause: Error) -> Self {
        let location = location.clone();
        Self::Failed { location, cause }
    }
}

impl Store {
    /// Opens a database, and brings its schema up to date.
    pub async fn open(location: &Location, mode: OpenMode) -> Result<Self, OpenError> {
        let is_missing_file = matches!(location, Location::File(path) if !path.exists());
        if is_missing_file && mode != OpenMode::Create {
            return Err(OpenError::Missing(location.clone()));
        }
        let failed = |cause| OpenError::failed(location, cause);
        let options = connect_options(location, mode).map_err(failed)?;
        if location.engine() == Engine::Postgres {
            check_reachable(&options).await.map_err(failed)?;
        }
        let schema = update_schema(location, &options, mode).await?;
        let store = Self::new(location, &options, schema);
        // On SQLite, an open connection is what shows that the file is in use.
        store.head().await.map_err(failed)?;
        Ok(store)
    }

    fn new(location: &Location, options: &AnyConnectOptions, schema: Schema) -> Self {
        let settings = match location.engine() {
            Engine::Sqlite => SQLITE,
            Engine::Postgres => POSTGRES,
        };
        Self {
            schema,
            location: Arc::new(location.clone()),
            readers: Pool::new(options, settings.reader_count, settings.for_readers),
            bulk_readers: BulkReaders::new(Pool::new(options, CONNECTIONS, settings.for_readers)),
            writers: Pool::new(options, 1, settings.for_writer),
            probe: Pool::new(options, 1, settings.for_readers),
            reconnected: Default::default(),
            row_cache: Arc::default(),
            known_rules: Arc::default(),
        }
    }
}

/// Connects once without a pool. A pool would report only that it timed out, and not the cause.
async fn check_reachable(options: &AnyConnectOptions) -> Result<(), Error> {
    let Ok(connected) = timeout(CONNECT_TIMEOUT, options.connect()).await else {
        return Err(Error::silent());
    };
    connected?.close().await.ok();
    Ok(())
}

fn connect_options(location: &Location, mode: OpenMode) -> Result<AnyConnectOptions, Error> {
    sqlx::any::install_default_drivers();
    let url = match location {
        Location::File(path) => sqlite_url(path, mode)?,
        Location::Postgres(url) if is_postgres_url(url) => url.clone(),
        Location::Postgres(_) => {
            let remedy = "give a file's path or a postgres:// URL";
            return Err(Error::Broken(remedy.into()));
        }
    };
    let options: AnyConnectOptions = url.parse()?;
    Ok(options.disable_statement_logging())
}

fn is_postgres_url(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

fn sqlite_url(file: &Path, mode: OpenMode) -> Result<String, Error> {
    // An absolute path cannot be mistaken for `:memory:` or a `file:` URI.
    let absolute = path::absolute(file).map_err(|error| Error::Broken(error.to_string()))?;
    let encoded = percent_encode(absolute.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let access = match mode {
        OpenMode::Create => "rwc",
        OpenMode::Existing | OpenMode::AsItIs => "rw",
    };
    Ok(format!("sqlite:{encoded}?mode={access}"))
}
