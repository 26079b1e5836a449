//! Connecting to a database and bringing its schema up to date.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::{
    ConnectOptions, Row,
    any::AnyConnectOptions,
    migrate::{MigrateError, Migrator},
};

use super::{Error, Location, Store, location::Engine, pool::Pool};

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("migrations/postgres");

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

const SQLITE_READER: &str = "PRAGMA busy_timeout = 10000; PRAGMA cache_size = -4000";
/// `synchronous = FULL` puts each commit on disk before it returns. The busy timeout is short because SQLite's own
/// waits grow to 100 ms, which starves one process behind another; the writer retries instead.
const SQLITE_WRITER: &str =
    "PRAGMA busy_timeout = 10000; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA cache_size = -48000; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 10000;
    PRAGMA journal_size_limit = 67108864; PRAGMA busy_timeout = 5";
/// Keepalives stop a firewall from forgetting an idle connection, and free the place of a server that has vanished.
const POSTGRES_READER: &str =
    "SET jit = off; SET client_min_messages = warning; SET lock_timeout = '5s';
    SET tcp_keepalives_idle = 30";
/// The timeouts keep a frozen server from holding the head row against the others.
const POSTGRES_WRITER: &str = "SET jit = off; SET client_min_messages = warning; SET lock_timeout = '5s';
    SET idle_in_transaction_session_timeout = '10s'; SET tcp_user_timeout = '10s'; SET tcp_keepalives_idle = 30;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    Create,
    Existing,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("there is no database at {0}; `tunedb import` or `tunedb serve` makes one")]
    Missing(Location),
    #[error("{0} is not a tunedb database")]
    Foreign(Location),
    #[error(
        "{location} has schema version {found}, but this build knows only up to {known}; upgrade tunedb"
    )]
    TooNew {
        location: Location,
        found: i64,
        known: i64,
    },
    #[error("cannot open {location}: {cause}")]
    Failed { location: Location, cause: Error },
}

impl Store {
    pub async fn open(location: &Location, mode: OpenMode) -> Result<Self, OpenError> {
        if mode == OpenMode::Existing && matches!(location, Location::File(path) if !path.exists())
        {
            return Err(OpenError::Missing(location.clone()));
        }
        let failed = |cause| OpenError::Failed {
            location: location.clone(),
            cause,
        };
        let options = connect_options(location, mode).map_err(failed)?;
        let (readers, reader, writer) = match location.engine() {
            Engine::Sqlite => (4, SQLITE_READER, SQLITE_WRITER),
            Engine::Postgres => {
                // A pool reports only that it timed out; one direct try gives the cause.
                let first = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
                let first = first
                    .map_err(|_| failed(Error::silent()))?
                    .map_err(|cause| failed(cause.into()))?;
                sqlx::Connection::close(first).await.ok();
                (8, POSTGRES_READER, POSTGRES_WRITER)
            }
        };
        let store = Self {
            location: Arc::new(location.clone()),
            readers: Pool::new(&options, readers, reader),
            writers: Pool::new(&options, 1, writer),
            probe: Pool::new(&options, 1, reader),
            reconnected: Default::default(),
            fixed_rows: Arc::default(),
        };

        // SQLite has no migration lock: of two processes that start together one fails, and then finds the work done.
        let started = Instant::now();
        loop {
            match store.migrate(mode).await {
                Err(OpenError::Failed { cause, .. })
                    if lost_a_race(&cause) && started.elapsed().as_secs() < 30 =>
                {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                outcome => return outcome.map(|()| store),
            }
        }
    }

    async fn migrate(&self, mode: OpenMode) -> Result<(), OpenError> {
        let location = || Location::clone(&self.location);
        let failed = |cause| OpenError::Failed {
            location: location(),
            cause,
        };
        let (migrations, list_tables) = match self.location.engine() {
            Engine::Sqlite => (
                &SQLITE_MIGRATIONS,
                "SELECT name FROM sqlite_schema WHERE type = 'table'",
            ),
            Engine::Postgres => (
                &POSTGRES_MIGRATIONS,
                "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()",
            ),
        };
        let known = migrations
            .iter()
            .map(|migration| migration.version)
            .max()
            .unwrap_or(0);

        let mut connection = self.reader().await.map_err(failed)?;
        let tables = self
            .sql(list_tables)
            .fetch(&mut connection)
            .await
            .map_err(failed)?;
        let has = |table| {
            tables
                .iter()
                .any(|row| row.try_get::<String, _>(0).is_ok_and(|name| name == table))
        };
        let mut found = 0;
        if has("_sqlx_migrations") {
            let applied = self.sql("SELECT coalesce(max(version), 0) FROM _sqlx_migrations");
            found = applied.number(&mut connection).await.map_err(failed)?;
        }
        // An empty migrations table is another process's start.
        let others = tables.len() - usize::from(has("_sqlx_migrations"));
        if others > 0 && !(has("head") && has("_sqlx_migrations")) {
            return Err(OpenError::Foreign(location()));
        }
        if found > known {
            return Err(OpenError::TooNew {
                location: location(),
                found,
                known,
            });
        }
        if found == 0 && mode == OpenMode::Existing {
            return Err(OpenError::Missing(location()));
        }
        // A backup is a plain file until it is first opened, so this is not for new databases alone.
        if self.location.engine() == Engine::Sqlite && (mode == OpenMode::Create || found < known) {
            self.sql("PRAGMA journal_mode = WAL")
                .fetch(&mut connection)
                .await
                .map_err(failed)?;
        }
        if found == known {
            return Ok(());
        }
        // After a failure the connection may still hold PostgreSQL's migration lock.
        connection.close_on_drop();
        if self.location.engine() == Engine::Postgres {
            // Another server's migration may take long.
            self.sql("SET lock_timeout = 0")
                .execute(&mut connection)
                .await
                .map_err(failed)?;
        }
        migrations
            .run_direct(None, &mut *connection, false)
            .await
            .map_err(|error| match error {
                MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => {
                    failed(cause.into())
                }
                other => failed(Error::Broken(other.to_string())),
            })
    }
}

fn lost_a_race(cause: &Error) -> bool {
    matches!(cause, Error::Busy)
        || matches!(cause, Error::Broken(message) if message.contains("already exists"))
}

fn connect_options(location: &Location, mode: OpenMode) -> Result<AnyConnectOptions, Error> {
    sqlx::any::install_default_drivers();
    let url = match location {
        Location::File(path) => {
            // An absolute path cannot be mistaken for `:memory:` or a `file:` URI.
            let path =
                std::path::absolute(path).map_err(|error| Error::Broken(error.to_string()))?;
            let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
            format!(
                "sqlite:{path}?mode={}",
                if mode == OpenMode::Create {
                    "rwc"
                } else {
                    "rw"
                }
            )
        }
        Location::Postgres(url)
            if url.starts_with("postgres://") || url.starts_with("postgresql://") =>
        {
            url.clone()
        }
        Location::Postgres(_) => {
            return Err(Error::Broken(
                "give a file's path or a postgres:// URL".into(),
            ));
        }
    };
    Ok(url
        .parse::<AnyConnectOptions>()?
        .disable_statement_logging())
}
