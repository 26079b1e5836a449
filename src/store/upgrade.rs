//! Brings a database to this build's schema, in one transaction.
//!
//! It changes neither another program's database, nor one that a newer build has migrated, nor one
//! that an older build is using.

use std::time::{Duration, Instant};

use sqlx::{
    AnyConnection, ConnectOptions, Connection,
    any::AnyConnectOptions,
    migrate::{Migrate, MigrateError},
};

use super::{
    Error, Location, OpenError, OpenMode,
    exclusive::{self, Access},
    location::Engine,
    lookups::rehash_keys,
    purge::make_shrinkable,
    schema::{find_schema, known_version, migrations},
    sql::sql,
};

/// How long other users get to leave. Those that start with this process only look, and then go.
const IN_USE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long to wait while another process has locked a SQLite file, as its upgrade does.
const LOCKED_TIMEOUT: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_millis(150);

/// What opening a database found, and did about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Schema {
    /// It is new, or needed no upgrade.
    Current,
    /// It has an older version, and was left so.
    Outdated,
    Upgraded {
        from: i64,
        to: i64,
    },
}

pub(super) async fn update_schema(
    location: &Location,
    options: &AnyConnectOptions,
    mode: OpenMode,
) -> Result<Schema, OpenError> {
    let started = Instant::now();
    let mut in_use_since = None;
    loop {
        let outcome = try_on_own_connection(location, options, mode).await;
        let should_retry = match &outcome {
            Err(OpenError::InUse { .. }) => {
                in_use_since.get_or_insert_with(Instant::now).elapsed() < IN_USE_TIMEOUT
            }
            Err(error) if is_locked(error) => {
                tracing::info!("waiting for another process, which has locked {location}");
                started.elapsed() < LOCKED_TIMEOUT
            }
            _ => false,
        };
        if !should_retry {
            return outcome;
        }
        tokio::time::sleep(random_pause()).await;
    }
}

fn is_locked(error: &OpenError) -> bool {
    let (OpenError::Failed { cause, .. } | OpenError::Upgrade { cause, .. }) = error else {
        return false;
    };
    matches!(cause, Error::Busy)
}

/// Processes that got in each other's way must not all try again at the same moment.
fn random_pause() -> Duration {
    let fraction = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
    LONGEST_PAUSE.mul_f64(fraction)
}

/// Closing the connection frees its locks, and rolls back an upgrade that has failed.
async fn try_on_own_connection(
    location: &Location,
    options: &AnyConnectOptions,
    mode: OpenMode,
) -> Result<Schema, OpenError> {
    let connected = options.connect().await;
    let mut connection = connected.map_err(|cause| OpenError::failed(location, cause.into()))?;
    let outcome = try_update(location, &mut connection, mode).await;
    connection.close().await.ok();
    outcome
}

async fn try_update(
    location: &Location,
    connection: &mut AnyConnection,
    mode: OpenMode,
) -> Result<Schema, OpenError> {
    let failed = |cause| OpenError::failed(location, cause);
    configure(connection).await.map_err(failed)?;
    let version = usable_version(location, connection, mode).await?;

    let schema = if version == known_version() {
        Schema::Current
    } else if mode == OpenMode::AsItIs {
        Schema::Outdated
    } else {
        migrate_from(version, location, connection).await?
    };

    // Not only a new database needs this: a backup is made without a WAL.
    let needs_wal = mode == OpenMode::Create || matches!(schema, Schema::Upgraded { .. });
    if needs_wal && location.engine() == Engine::Sqlite {
        let use_wal = sql!("PRAGMA journal_mode = WAL");
        use_wal.execute(connection).await.map_err(failed)?;
    }
    Ok(schema)
}

async fn configure(connection: &mut AnyConnection) -> Result<(), Error> {
    let settings = match Engine::of(connection) {
        Engine::Sqlite => {
            "PRAGMA busy_timeout = 10000; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA cache_size = -48000"
        }
        // This upgrade, or another server's, may take long.
        Engine::Postgres => {
            "SET client_min_messages = warning; SET lock_timeout = 0; SET statement_timeout = 0"
        }
    };
    sqlx::raw_sql(settings).execute(connection).await?;
    Ok(())
}

/// The database's version, if this build can use the database or bring it up to date.
async fn usable_version(
    location: &Location,
    connection: &mut AnyConnection,
    mode: OpenMode,
) -> Result<i64, OpenError> {
    let found = find_schema(connection).await;
    let found = found.map_err(|cause| OpenError::failed(location, cause))?;
    let location = location.clone();
    if found.is_foreign {
        return Err(OpenError::Foreign(location));
    }
    if found.version > known_version() {
        return Err(OpenError::TooNew {
            location,
            found: found.version,
            known: known_version(),
        });
    }
    if found.version == 0 && mode != OpenMode::Create {
        return Err(OpenError::Missing(location));
    }
    Ok(found.version)
}

/// `version` is the one that was found before any lock was taken.
async fn migrate_from(
    version: i64,
    location: &Location,
    connection: &mut AnyConnection,
) -> Result<Schema, OpenError> {
    let location = location.clone();
    let (from, to) = (version, known_version());
    match migrate_if_alone(connection, version).await {
        Ok(Access::Alone) if version == 0 => Ok(Schema::Current),
        Ok(Access::Alone) => Ok(Schema::Upgraded { from, to }),
        Ok(Access::SharedWith(users)) => Err(OpenError::InUse {
            location,
            from,
            to,
            users,
        }),
        Err(cause) if version == 0 => Err(OpenError::Failed { location, cause }),
        Err(cause) => Err(OpenError::Upgrade {
            location,
            from,
            cause,
        }),
    }
}

/// Fails as busy if another process has changed the version first.
async fn migrate_if_alone(connection: &mut AnyConnection, version: i64) -> Result<Access, Error> {
    let engine = Engine::of(connection);
    // On PostgreSQL, processes that start together take turns here.
    connection.lock().await.map_err(migration_error)?;
    check_unchanged(connection, version).await?;
    if version > 0 && engine == Engine::Sqlite {
        let access = exclusive::lock_file(connection).await?;
        if access != Access::Alone {
            return Ok(access);
        }
    }
    if engine == Engine::Sqlite {
        prepare_for_purges(connection).await?;
    }

    let begin = match engine {
        Engine::Sqlite => "BEGIN IMMEDIATE",
        Engine::Postgres => "BEGIN ISOLATION LEVEL READ COMMITTED",
    };
    let mut transaction = connection.begin_with(begin).await?;
    check_unchanged(&mut transaction, version).await?;
    if version > 0 && engine == Engine::Postgres {
        let access = exclusive::lock_head(&mut transaction).await?;
        if access != Access::Alone {
            return Ok(access);
        }
    }

    if version > 0 {
        tracing::info!("upgrading the database from schema version {version}");
    }
    // Inside a transaction, each migration is only a savepoint.
    let migrating = migrations(engine).run_direct(None, &mut *transaction, false);
    migrating.await.map_err(migration_error)?;
    rehash_keys(&mut transaction).await?;
    transaction.commit().await?;
    Ok(Access::Alone)
}

/// Rewriting a file takes as much room again. A disk that lacks it does not stop the upgrade.
async fn prepare_for_purges(connection: &mut AnyConnection) -> Result<(), Error> {
    match make_shrinkable(connection).await {
        Err(error @ (Error::Full | Error::Unavailable(_))) => {
            tracing::warn!("a purge will not make this file smaller: cannot rewrite it: {error}");
            Ok(())
        }
        outcome => outcome,
    }
}

async fn check_unchanged(connection: &mut AnyConnection, version: i64) -> Result<(), Error> {
    if find_schema(connection).await?.version != version {
        return Err(Error::Busy);
    }
    Ok(())
}

fn migration_error(error: MigrateError) -> Error {
    match error {
        MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => cause.into(),
        other => Error::Broken(other.to_string()),
    }
}
