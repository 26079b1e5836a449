//! Copies a SQLite database into an empty PostgreSQL one, row for row and all or nothing.
//!
//! It knows no table by name but `head`: it copies the tables and columns that it finds. It
//! resets no sequence, so no table may have a column that numbers itself.

mod rows;

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use sqlx::{AnyConnection, Connection};
use tempfile::TempDir;

use self::rows::{copy_table, quoted};
use super::{
    Error, Location, OpenError, OpenMode, Result, Schema, Store,
    feed::read_head,
    location::Engine,
    schema::{begin_checked, table_names},
    sql::{Sql, sql},
};
use crate::model::Revision;

type CopyResult<T> = std::result::Result<T, CopyError>;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("only a SQLite file can be copied, and only to a postgres:// URL")]
    WrongEngines,
    #[error("{location} is not empty: it has rows in `{table}`; copy into a new database")]
    NotEmpty { location: Location, table: String },
    #[error("cannot copy `{table}`, so nothing was copied: {cause}")]
    Table { table: String, cause: Error },
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Store(#[from] Error),
}

impl From<sqlx::Error> for CopyError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

pub struct Copied {
    /// How many rows each table has, in the order in which they were copied.
    pub tables: IndexMap<String, u64>,
    pub revision: Revision,
    /// The source's revision afterwards, if something wrote to it meanwhile.
    pub source_went_on_to: Option<Revision>,
}

struct SchemaTable {
    name: String,
    /// How many rows it has in a new database.
    initial_rows: i64,
}

/// After each batch, `progress` is told the table and how many of its rows have been copied.
pub async fn copy(
    from: &Location,
    to: &Location,
    mut progress: impl FnMut(&str, u64),
) -> CopyResult<Copied> {
    let (Location::File(file), Engine::Postgres) = (from, to.engine()) else {
        return Err(CopyError::WrongEngines);
    };
    let source = Store::open(from, OpenMode::AsItIs).await?;
    let copied = match source.schema() {
        Schema::Outdated => copy_outdated(&source, file, to, &mut progress).await,
        _ => copy_to_location(&source, to, &mut progress).await,
    };
    source.close().await;
    copied
}

/// Upgrades a backup and copies that, so that the older release can still open the file.
async fn copy_outdated(
    source: &Store,
    file: &Path,
    to: &Location,
    progress: &mut impl FnMut(&str, u64),
) -> CopyResult<Copied> {
    let revision = source.head().await?;
    // The system's temporary folder comes second, since it may be in memory.
    let beside = TempDir::with_prefix_in(".tunedb-copy-", file.with_file_name(""));
    let folder = beside.or_else(|_| TempDir::new()).map_err(no_folder)?;
    let backup = folder.path().join("backup");
    source.copy_to(&backup).await?;

    let upgraded = Store::open(&Location::File(backup), OpenMode::Existing).await?;
    let copied = copy_to_location(&upgraded, to, progress).await;
    upgraded.close().await;
    Ok(Copied {
        source_went_on_to: head_if_not(source, revision).await?,
        ..copied?
    })
}

async fn head_if_not(store: &Store, revision: Revision) -> Result<Option<Revision>> {
    let head = store.head().await?;
    Ok((head != revision).then_some(head))
}

fn no_folder(error: std::io::Error) -> Error {
    Error::Broken(format!("no temporary folder: {error}"))
}

async fn copy_to_location(
    source: &Store,
    to: &Location,
    progress: &mut impl FnMut(&str, u64),
) -> CopyResult<Copied> {
    let schema = schema_tables().await?;
    let target = open_target(to, &schema).await?;
    let copied = copy_tables(source, &target, &schema, progress).await;
    target.close().await;
    copied
}

/// Refuses a database that has rows before it upgrades one.
async fn open_target(to: &Location, schema: &[SchemaTable]) -> CopyResult<Store> {
    match Store::open(to, OpenMode::AsItIs).await {
        Ok(target) => {
            let checked = check_empty(to, schema, &mut *target.reader().await?).await;
            target.close().await;
            checked?;
        }
        Err(OpenError::Missing(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(Store::open(to, OpenMode::Create).await?)
}

async fn copy_tables(
    source: &Store,
    target: &Store,
    schema: &[SchemaTable],
    progress: &mut impl FnMut(&str, u64),
) -> CopyResult<Copied> {
    let mut source_connection = source.reader().await?;
    let mut target_connection = target.reader().await?;
    // One transaction sees the source at one moment, whatever is written to it.
    let mut reading = source_connection.begin().await?;
    let revision = read_head(&mut reading).await?;

    let mut writing = begin_checked(&mut target_connection).await?;
    let durable = sql!("SET LOCAL synchronous_commit = on");
    durable.execute(&mut writing).await?;
    run_on_all("LOCK TABLE", schema, &mut writing).await?;
    check_empty(target.location(), schema, &mut writing).await?;
    run_on_all("TRUNCATE", schema, &mut writing).await?;

    let mut tables = IndexMap::new();
    for table in schema {
        let table = table.name.clone();
        let rows = match copy_table(&table, &mut reading, &mut writing, progress).await {
            Ok(rows) => rows,
            Err(cause) => return Err(CopyError::Table { table, cause }),
        };
        tables.insert(table, rows);
    }
    run_on_all("ANALYZE", schema, &mut writing).await?;
    writing.commit().await?;
    Ok(Copied {
        tables,
        revision,
        source_went_on_to: head_if_not(source, revision).await?,
    })
}

/// This build's tables, in the order in which they are made. They are read from a new database.
async fn schema_tables() -> CopyResult<Vec<SchemaTable>> {
    let folder = TempDir::new().map_err(no_folder)?;
    let location = Location::File(folder.path().join("fresh"));
    let fresh = Store::open(&location, OpenMode::Create).await?;

    let list = sql!(
        "SELECT name FROM sqlite_schema
         WHERE type = 'table' AND name <> '_sqlx_migrations' AND substr(name, 1, 7) <> 'sqlite_'
         ORDER BY rowid"
    );
    let mut tables = Vec::new();
    for name in fresh.read_column::<String>(list).await? {
        let table = Sql::raw(quoted(&name));
        let count = sql!("SELECT count(*) FROM {table}", table);
        let initial_rows = fresh.read_number(count).await?;
        tables.push(SchemaTable { name, initial_rows });
    }
    fresh.close().await;
    Ok(tables)
}

/// Runs a command that takes a list of tables.
async fn run_on_all(
    command: &str,
    tables: &[SchemaTable],
    connection: &mut AnyConnection,
) -> Result<()> {
    let names = tables.iter().map(|table| quoted(&table.name)).join(", ");
    let statement = Sql::raw(format!("{command} {names}"));
    statement.execute(connection).await?;
    Ok(())
}

/// Refuses if a table has more rows than it has in a new database.
async fn check_empty(
    location: &Location,
    tables: &[SchemaTable],
    connection: &mut AnyConnection,
) -> CopyResult<()> {
    // An older schema lacks some of the tables.
    let present = table_names(connection).await?;
    for table in tables.iter().filter(|table| present.contains(&table.name)) {
        let count = sql!(
            "SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT {enough}) first_rows",
            table = Sql::raw(quoted(&table.name)),
            enough = table.initial_rows + 1,
        );
        if count.fetch_number(connection).await? > table.initial_rows {
            return Err(CopyError::NotEmpty {
                location: location.clone(),
                table: table.name.clone(),
            });
        }
    }
    Ok(())
}
