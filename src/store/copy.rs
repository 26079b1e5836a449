//! Copies a SQLite database into an empty PostgreSQL one, row for row and all or nothing.
//!
//! It knows no table by name but `head`: it copies the tables and columns that it finds. It
//! resets no sequence, so no table may have a column that numbers itself.

use futures_util::{Stream, TryStreamExt};
use indexmap::IndexMap;
use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, FromRow, Row, any::AnyRow};

use super::{
    Error, Location, OpenError, OpenMode, Result, Store,
    feed::read_head,
    location::Engine,
    sql::{Column, Rows, Sql, SqlValue, chunks, sql},
};
use crate::model::Revision;

/// Rows are read until there are this many, or until they have this many bytes, and then written.
const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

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
    /// The source's revision afterwards, which is later if something wrote to it meanwhile.
    pub source_revision: Revision,
}

struct SchemaTable {
    name: String,
    /// How many rows it has in a new database.
    initial_rows: i64,
}

/// A column as PostgreSQL describes it.
#[derive(FromRow)]
struct SchemaColumn {
    name: String,
    data_type: String,
}

/// After each batch, `progress` is told the table and how many of its rows have been copied.
pub async fn copy(
    from: &Location,
    to: &Location,
    mut progress: impl FnMut(&str, u64),
) -> CopyResult<Copied> {
    if from.engine() != Engine::Sqlite || to.engine() != Engine::Postgres {
        return Err(CopyError::WrongEngines);
    }
    // Opening brings each database to this build's schema.
    let source = Store::open(from, OpenMode::Existing).await?;
    let copied = copy_to_location(&source, to, &mut progress).await;
    source.close().await;
    copied
}

async fn copy_to_location(
    source: &Store,
    to: &Location,
    progress: &mut impl FnMut(&str, u64),
) -> CopyResult<Copied> {
    let target = Store::open(to, OpenMode::Create).await?;
    let copied = copy_tables(source, &target, progress).await;
    target.close().await;
    copied
}

async fn copy_tables(
    source: &Store,
    target: &Store,
    progress: &mut impl FnMut(&str, u64),
) -> CopyResult<Copied> {
    let mut source_connection = source.reader().await?;
    let mut target_connection = target.reader().await?;
    // One transaction sees the source at one moment, whatever is written to it.
    let mut reading = source_connection.begin().await?;
    let revision = read_head(&mut reading).await?;
    let schema = schema_tables().await?;

    let mut writing = target_connection.begin().await?;
    let durable = sql!("SET LOCAL synchronous_commit = on");
    durable.execute(&mut writing).await?;
    run_on_all("LOCK TABLE", &schema, &mut writing).await?;
    if let Some(table) = first_used_table(&schema, &mut writing).await? {
        let location = target.location().clone();
        return Err(CopyError::NotEmpty { location, table });
    }
    run_on_all("TRUNCATE", &schema, &mut writing).await?;

    let mut tables = IndexMap::new();
    for table in &schema {
        let table = table.name.clone();
        let rows = match copy_table(&table, &mut reading, &mut writing, progress).await {
            Ok(rows) => rows,
            Err(cause) => return Err(CopyError::Table { table, cause }),
        };
        tables.insert(table, rows);
    }
    run_on_all("ANALYZE", &schema, &mut writing).await?;
    writing.commit().await?;
    Ok(Copied {
        tables,
        revision,
        source_revision: source.head().await?,
    })
}

/// This build's tables, in the order in which they are made. They are read from a new database.
async fn schema_tables() -> CopyResult<Vec<SchemaTable>> {
    let folder = tempfile::tempdir()
        .map_err(|error| Error::Broken(format!("no temporary folder: {error}")))?;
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

/// The first table that has more rows than it has in a new database.
async fn first_used_table(
    tables: &[SchemaTable],
    connection: &mut AnyConnection,
) -> Result<Option<String>> {
    for table in tables {
        let count = sql!(
            "SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT {enough}) first_rows",
            table = Sql::raw(quoted(&table.name)),
            enough = table.initial_rows + 1,
        );
        if count.fetch_number(connection).await? > table.initial_rows {
            return Ok(Some(table.name.clone()));
        }
    }
    Ok(None)
}

/// Gives the number of rows.
async fn copy_table(
    table: &str,
    source: &mut AnyConnection,
    target: &mut AnyConnection,
    progress: &mut impl FnMut(&str, u64),
) -> Result<u64> {
    let columns = columns_of(table, target).await?;
    let names: Vec<String> = columns.iter().map(|column| quoted(&column.name)).collect();
    let select = format!("SELECT {} FROM {}", names.join(", "), quoted(table));
    let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(source);

    let mut copied = 0;
    loop {
        let batch = next_batch(&mut rows, &columns).await?;
        for chunk in chunks(&batch.rows) {
            copied += insert_statement(table, &names, chunk)
                .execute(target)
                .await?;
        }
        progress(table, copied);
        if batch.is_last {
            return Ok(copied);
        }
    }
}

async fn columns_of(table: &str, target: &mut AnyConnection) -> Result<Vec<SchemaColumn>> {
    let query = sql!(
        "SELECT CAST(column_name AS TEXT) AS name, CAST(data_type AS TEXT) AS data_type
         FROM information_schema.columns
         WHERE table_schema = current_schema() AND table_name = {table}
         ORDER BY ordinal_position",
        table,
    );
    query.fetch_all(target).await
}

#[derive(Default)]
struct CopyBatch {
    rows: Vec<Vec<SqlValue>>,
    is_last: bool,
}

async fn next_batch(
    rows: &mut (impl Stream<Item = sqlx::Result<AnyRow>> + Unpin),
    columns: &[SchemaColumn],
) -> Result<CopyBatch> {
    let mut batch = CopyBatch::default();
    let mut bytes = 0;
    while batch.rows.len() < BATCH_ROWS && bytes < BATCH_BYTES {
        let Some(row) = rows.try_next().await? else {
            batch.is_last = true;
            break;
        };
        let values = columns.iter().map(|column| column.value_in(&row));
        let values: Vec<SqlValue> = values.try_collect()?;
        bytes += values.iter().map(variable_bytes).sum::<usize>();
        batch.rows.push(values);
    }
    Ok(batch)
}

fn insert_statement(table: &str, quoted_columns: &[String], rows: &[Vec<SqlValue>]) -> Sql {
    let named_rows = rows.iter().map(|values| {
        let pairs = quoted_columns.iter().zip(values.iter().cloned());
        pairs.map(|(name, value)| Column { name, value })
    });
    sql!("INSERT INTO ").then(Rows::of(named_rows).for_insert(&quoted(table)))
}

impl SchemaColumn {
    /// Reads this column of a row of the source, as the type that the target has for it.
    fn value_in(&self, row: &AnyRow) -> Result<SqlValue> {
        let name = self.name.as_str();
        let value = match self.data_type.as_str() {
            "bigint" | "integer" | "smallint" => {
                row.try_get::<Option<_>, _>(name)?.map(SqlValue::Integer)
            }
            "double precision" => row.try_get::<Option<_>, _>(name)?.map(SqlValue::Float),
            "text" => row.try_get::<Option<_>, _>(name)?.map(SqlValue::Text),
            "bytea" => row.try_get::<Option<_>, _>(name)?.map(SqlValue::Bytes),
            other => {
                let cause = format!("the column `{name}` has the unknown type {other}");
                return Err(Error::Broken(cause));
            }
        };
        Ok(value.unwrap_or(SqlValue::Null))
    }
}

/// The size of a text or of bytes. Numbers are too small to count.
fn variable_bytes(value: &SqlValue) -> usize {
    match value {
        SqlValue::Text(text) => text.len(),
        SqlValue::Bytes(bytes) => bytes.len(),
        SqlValue::Null | SqlValue::Integer(_) | SqlValue::Float(_) => 0,
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
