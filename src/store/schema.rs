//! Brings a database to this build's schema.
//!
//! It changes neither another program's database nor one that a newer build has migrated.

use std::time::{Duration, Instant};

use sqlx::{
    Any, AnyConnection,
    migrate::{MigrateError, Migrator},
    pool::PoolConnection,
};

use super::{Error, OpenError, OpenMode, Store, location::Engine, sql::sql};

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("migrations/postgres");

const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

/// How long to keep trying while another process migrates the same SQLite file.
const RACE_TIMEOUT: Duration = Duration::from_secs(30);
const RACE_PAUSE: Duration = Duration::from_millis(20);

/// What is in a database.
struct FoundSchema {
    /// 0 if no migration has run.
    version: i64,
    /// Whether its tables are another program's.
    is_foreign: bool,
}

impl Store {
    pub(super) async fn update_schema(&self, mode: OpenMode) -> Result<(), OpenError> {
        // SQLite has no lock for migrations. Of two processes that start together one fails, and
        // on its next try finds the work done.
        let started = Instant::now();
        loop {
            let outcome = self.try_update_schema(mode).await;
            let has_lost_race = outcome.as_ref().is_err_and(is_lost_race);
            if !has_lost_race || started.elapsed() >= RACE_TIMEOUT {
                return outcome;
            }
            tokio::time::sleep(RACE_PAUSE).await;
        }
    }

    async fn try_update_schema(&self, mode: OpenMode) -> Result<(), OpenError> {
        let location = self.location();
        let engine = location.engine();
        let failed = |cause| OpenError::failed(location, cause);

        let mut connection = self.reader().await.map_err(failed)?;
        let found = find_schema(&mut connection).await.map_err(failed)?;
        let known = latest_version(engine);
        if found.is_foreign {
            return Err(OpenError::Foreign(location.clone()));
        }
        if found.version > known {
            return Err(OpenError::TooNew {
                location: location.clone(),
                found: found.version,
                known,
            });
        }
        if found.version == 0 && mode == OpenMode::Existing {
            return Err(OpenError::Missing(location.clone()));
        }

        let is_outdated = found.version < known;
        // Not only a new database needs this: a backup is made without a WAL.
        if engine == Engine::Sqlite && (mode == OpenMode::Create || is_outdated) {
            let use_wal = sql!("PRAGMA journal_mode = WAL");
            use_wal.execute(&mut connection).await.map_err(failed)?;
        }
        if is_outdated {
            migrate(connection).await.map_err(failed)?;
        }
        Ok(())
    }
}

fn migrations(engine: Engine) -> &'static Migrator {
    match engine {
        Engine::Sqlite => &SQLITE_MIGRATIONS,
        Engine::Postgres => &POSTGRES_MIGRATIONS,
    }
}

fn latest_version(engine: Engine) -> i64 {
    let versions = migrations(engine).iter().map(|migration| migration.version);
    versions.max().unwrap_or(0)
}

async fn find_schema(connection: &mut AnyConnection) -> Result<FoundSchema, Error> {
    let list_tables = match Engine::of(connection) {
        Engine::Sqlite => sql!("SELECT name FROM sqlite_schema WHERE type = 'table'"),
        Engine::Postgres => sql!(
            "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
        ),
    };
    let tables: Vec<String> = list_tables.fetch_column(connection).await?;
    let has_migrations = tables.iter().any(|table| table == MIGRATIONS_TABLE);
    let has_head = tables.iter().any(|table| table == "head");
    // The table of migrations is alone while another process is making the database.
    let is_empty = tables.iter().all(|table| table == MIGRATIONS_TABLE);
    let is_ours = has_migrations && has_head;

    let version = if has_migrations {
        let latest = sql!("SELECT coalesce(max(version), 0) FROM _sqlx_migrations");
        latest.fetch_number(connection).await?
    } else {
        0
    };
    Ok(FoundSchema {
        version,
        is_foreign: !is_empty && !is_ours,
    })
}

async fn migrate(mut connection: PoolConnection<Any>) -> Result<(), Error> {
    // After a failure the connection may still hold PostgreSQL's lock for migrations.
    connection.close_on_drop();
    let engine = Engine::of(&connection);
    if engine == Engine::Postgres {
        // Another server's migration may take long.
        let wait_for_ever = sql!("SET lock_timeout = 0");
        wait_for_ever.execute(&mut connection).await?;
    }
    let migrating = migrations(engine).run_direct(None, &mut *connection, false);
    migrating.await.map_err(|error| match error {
        MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => cause.into(),
        other => Error::Broken(other.to_string()),
    })
}

fn is_lost_race(error: &OpenError) -> bool {
    let OpenError::Failed { cause, .. } = error else {
        return false;
    };
    match cause {
        Error::Busy => true,
        Error::Broken(message) => message.contains("already exists"),
        Error::Full | Error::Unavailable(_) => false,
    }
}
