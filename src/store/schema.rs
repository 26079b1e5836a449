//! Which schema a database has, and whether this build may use it.
//!
//! A schema's version is the number of its latest migration.

use sqlx::{
    Any, AnyConnection, AssertSqlSafe, Connection, FromRow, Transaction, migrate::Migrator,
};

use super::{
    Error, Result,
    location::Engine,
    sql::{SqlText, sql},
};
use crate::model::Revision;

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("migrations/postgres");

const MIGRATIONS_TABLE: &str = "_sqlx_migrations";
pub(super) const SELECT_VERSION: SqlText =
    SqlText("SELECT coalesce(max(version), 0) FROM _sqlx_migrations");

/// What is in a database.
pub(super) struct FoundSchema {
    /// 0 if no migration has run.
    pub version: i64,
    /// Whether its tables are another program's.
    pub is_foreign: bool,
}

pub(super) fn migrations(engine: Engine) -> &'static Migrator {
    match engine {
        Engine::Sqlite => &SQLITE_MIGRATIONS,
        Engine::Postgres => &POSTGRES_MIGRATIONS,
    }
}

/// The version of this build's schema, which is the same on both engines.
pub(super) fn known_version() -> i64 {
    let versions = SQLITE_MIGRATIONS.iter().map(|migration| migration.version);
    versions.max().unwrap_or(0)
}

pub(super) async fn table_names(connection: &mut AnyConnection) -> Result<Vec<String>> {
    let query = match Engine::of(connection) {
        Engine::Sqlite => sql!("SELECT name FROM sqlite_schema WHERE type = 'table'"),
        Engine::Postgres => sql!(
            "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
        ),
    };
    query.fetch_column(connection).await
}

pub(super) async fn find_schema(connection: &mut AnyConnection) -> Result<FoundSchema> {
    let tables = table_names(connection).await?;
    let has_migrations = tables.iter().any(|table| table == MIGRATIONS_TABLE);
    let has_head = tables.iter().any(|table| table == "head");
    // The table of migrations is alone while release 1 is making the database.
    let is_empty = tables.iter().all(|table| table == MIGRATIONS_TABLE);
    let is_ours = has_migrations && has_head;

    let version = if has_migrations {
        read_version(connection).await?
    } else {
        0
    };
    Ok(FoundSchema {
        version,
        is_foreign: !is_empty && !is_ours,
    })
}

/// Begins a write transaction, unless a newer build has upgraded the database.
pub(super) async fn begin_checked(connection: &mut AnyConnection) -> Result<Transaction<'_, Any>> {
    let mut transaction = begin_unchecked(connection).await?;
    if Engine::of(&transaction) == Engine::Sqlite {
        check_schema(&mut transaction).await?;
    }
    Ok(transaction)
}

/// As [`begin_checked`], for a caller that checks the version with its own first statement.
pub(super) async fn begin_unchecked(
    connection: &mut AnyConnection,
) -> Result<Transaction<'_, Any>> {
    match Engine::of(connection) {
        // A deferred transaction that reads first fails outright when it meets another writer.
        Engine::Sqlite => Ok(connection.begin_with("BEGIN IMMEDIATE").await?),
        Engine::Postgres => {
            // This check also keeps upgrades out. It travels with BEGIN, so it costs no round trip.
            let begin = format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT check_schema_version({})",
                known_version()
            );
            Ok(connection.begin_with(AssertSqlSafe(begin)).await?)
        }
    }
}

/// The latest revision, unless a newer build has upgraded the database.
pub(super) async fn read_head_checked(connection: &mut AnyConnection) -> Result<Revision> {
    #[derive(FromRow)]
    struct HeadRow {
        revision: Revision,
        version: i64,
    }

    let query = sql!(
        "SELECT revision, ({SELECT_VERSION}) AS version FROM head",
        SELECT_VERSION
    );
    match query.fetch_one::<HeadRow>(connection).await {
        Ok(head) => check_version(head.version).map(|()| head.revision),
        Err(error) => Err(blame_newer_schema(error, connection).await),
    }
}

/// The error of a statement that was to read the version, unless a newer schema explains it.
///
/// Such a schema may lack a table or a column that the statement names.
pub(super) async fn blame_newer_schema(error: Error, connection: &mut AnyConnection) -> Error {
    if !matches!(error, Error::Broken(_)) {
        return error;
    }
    match check_schema(connection).await {
        Err(newer @ Error::NewerSchema { .. }) => newer,
        _ => error,
    }
}

/// Fails if a newer build has upgraded the database.
pub(super) async fn check_schema(connection: &mut AnyConnection) -> Result<()> {
    check_version(read_version(connection).await?)
}

async fn read_version(connection: &mut AnyConnection) -> Result<i64> {
    let query = sql!("{SELECT_VERSION}", SELECT_VERSION);
    query.fetch_number(connection).await
}

pub(super) fn check_version(found: i64) -> Result<()> {
    if found > known_version() {
        return Err(Error::NewerSchema { found });
    }
    Ok(())
}
