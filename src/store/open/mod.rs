//! Connects to a database, with settings under which a commit is on disk when it returns.

mod postgres;
mod postgres_url;
mod sqlite;

use std::sync::Arc;

use sqlx::any::AnyConnectOptions;

pub use self::postgres_url::NO_AUTHORITIES;
use super::{
    Error, Location, Schema, Store,
    bulk::{BulkReaders, CONNECTIONS},
    file::DatabaseFile,
    location::Engine,
    pool::Pool,
};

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
    //
    // The default cost of a page is a spinning disk's. With it, PostgreSQL scans all setups and
    // workloads for each page of an export, instead of looking up the page's own.
    for_readers: "
        SET jit = off;
        SET random_page_cost = 1.1;
        SET client_min_messages = warning;
        SET lock_timeout = '5s';
        SET tcp_keepalives_idle = 30",
    // The timeouts keep a frozen server from holding the lock on `head` against the others.
    for_writer: "
        SET jit = off;
        SET random_page_cost = 1.1;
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

/// How to connect to a database, and what opening it has found out.
pub(super) struct Opened {
    pub options: AnyConnectOptions,
    /// `None` on PostgreSQL, and for a temporary copy.
    pub file: Option<DatabaseFile>,
    /// Only on SQLite. PostgreSQL may start or stop taking writes at any time.
    pub read_only_cause: Option<String>,
    caution: Option<String>,
}

impl Opened {
    fn with(options: AnyConnectOptions) -> Self {
        Self {
            options,
            file: None,
            read_only_cause: None,
            caution: None,
        }
    }
}

impl Store {
    /// Opens a database, and brings its schema up to date.
    pub async fn open(location: &Location, mode: OpenMode) -> Result<Self, OpenError> {
        sqlite::stop_counting_memory();
        sqlx::any::install_default_drivers();
        let store = match location {
            Location::File(path) => sqlite::open(location, path, mode).await?,
            Location::Postgres(url) => postgres::open(location, url, mode).await?,
        };
        let failed = |cause| OpenError::failed(location, cause);
        // On SQLite, an open connection is what shows that the file is in use.
        store.probe_head().await.map_err(failed)?;
        if let Some(file) = store.file() {
            file.remember_originals();
            // Servers open in this mode. Most commands need only one connection.
            if mode == OpenMode::Create {
                store.connect_all().await.map_err(failed)?;
            }
        }
        Ok(store)
    }

    /// What whoever has opened the database should be warned of.
    pub fn caution(&self) -> Option<&str> {
        self.opened.caution.as_deref()
    }

    pub(super) fn file(&self) -> Option<&DatabaseFile> {
        self.opened.file.as_ref()
    }

    fn new(location: &Location, opened: Opened, schema: Schema) -> Self {
        let settings = match location.engine() {
            Engine::Sqlite => SQLITE,
            Engine::Postgres => POSTGRES,
        };
        let opened = Arc::new(opened);
        Self {
            schema,
            location: Arc::new(location.clone()),
            readers: Pool::new(&opened, settings.reader_count, settings.for_readers),
            bulk_readers: BulkReaders::new(Pool::new(&opened, CONNECTIONS, settings.for_readers)),
            writers: Pool::new(&opened, 1, settings.for_writer),
            probe: Pool::new(&opened, 1, settings.for_readers),
            opened,
            reconnected: Default::default(),
            row_cache: Arc::default(),
            known_rules: Arc::default(),
        }
    }
}
