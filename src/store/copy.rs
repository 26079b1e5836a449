//! Copies a SQLite database into an empty PostgreSQL one, row for row and all or nothing.
//!
//! It knows no table by name but `head`: it copies the tables and columns that it finds.

use futures_util::TryStreamExt;
use indexmap::IndexMap;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row, any::AnyRow};

use super::{
    Error, Location, OpenError, OpenMode, Result, Store,
    location::Engine,
    sql::{Sql, chunks},
};
use crate::model::Revision;

const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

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

pub struct Copied {
    /// Each table, and how many rows it has.
    pub tables: IndexMap<String, u64>,
    pub revision: Revision,
    /// The source's revision afterwards, which is later if something wrote to it meanwhile.
    pub source_revision: Revision,
}

#[derive(Clone, Copy)]
enum Kind {
    Integer,
    Float,
    Text,
    Bytes,
}

enum Value {
    Null,
    Integer(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
}

/// `progress` is told each table's rows so far.
pub async fn copy(
    from: &Location,
    to: &Location,
    mut progress: impl FnMut(&str, u64),
) -> std::result::Result<Copied, CopyError> {
    if (from.engine(), to.engine()) != (Engine::Sqlite, Engine::Postgres) {
        return Err(CopyError::WrongEngines);
    }
    // Opening brings both to this build's schema.
    let source = Store::open(from, OpenMode::Existing).await?;
    let copied = async {
        let target = Store::open(to, OpenMode::Create).await?;
        let copied = copy_tables(&source, &target, &mut progress).await;
        target.close().await;
        copied
    }
    .await;
    source.close().await;
    copied
}

async fn copy_tables(
    source: &Store,
    target: &Store,
    progress: &mut impl FnMut(&str, u64),
) -> std::result::Result<Copied, CopyError> {
    let (mut reader, mut writer) = (source.reader().await?, target.reader().await?);
    // One read transaction sees the source at one moment, whatever is written to it.
    let mut reading = reader.begin().await.map_err(Error::from)?;
    let revision = source
        .sql("SELECT revision FROM head")
        .number(&mut reading)
        .await?;
    let seeded = seeded_rows().await?;
    let all = seeded
        .iter()
        .map(|(table, _)| quoted(table))
        .collect::<Vec<_>>()
        .join(", ");

    let mut writing = writer.begin().await.map_err(Error::from)?;
    target
        .sql("SET LOCAL synchronous_commit = on")
        .execute(&mut writing)
        .await?;
    target
        .sql(&format!("LOCK TABLE {all}"))
        .execute(&mut writing)
        .await?;
    for (table, rows) in &seeded {
        let some = format!(
            "SELECT count(*) FROM (SELECT 1 FROM {} LIMIT {}) t",
            quoted(table),
            rows + 1
        );
        if target.sql(&some).number(&mut writing).await? > *rows {
            return Err(CopyError::NotEmpty {
                location: target.location().clone(),
                table: table.clone(),
            });
        }
    }
    target
        .sql(&format!("TRUNCATE {all}"))
        .execute(&mut writing)
        .await?;

    let mut tables = IndexMap::new();
    for (table, _) in seeded {
        match copy_table(&table, &mut reading, &mut writing, progress).await {
            Ok(rows) => _ = tables.insert(table, rows),
            Err(cause) => return Err(CopyError::Table { table, cause }),
        }
    }
    target
        .sql(&format!("ANALYZE {all}"))
        .execute(&mut writing)
        .await?;
    writing.commit().await.map_err(Error::from)?;
    Ok(Copied {
        tables,
        revision,
        source_revision: source.head().await?,
    })
}

/// The schema's tables in the order of their making, each with the rows that a new database has in it.
async fn seeded_rows() -> std::result::Result<Vec<(String, i64)>, CopyError> {
    let folder = tempfile::tempdir()
        .map_err(|error| Error::Broken(format!("no temporary folder: {error}")))?;
    let fresh = Store::open(
        &Location::File(folder.path().join("fresh")),
        OpenMode::Create,
    )
    .await?;
    let list = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> '_sqlx_migrations'
                AND substr(name, 1, 7) <> 'sqlite_' ORDER BY rowid";
    let mut tables = Vec::new();
    for row in fresh.read(fresh.sql(list)).await? {
        let table: String = row.try_get(0).map_err(Error::from)?;
        let count = fresh.sql(&format!("SELECT count(*) FROM {}", quoted(&table)));
        tables.push((table, count.number(&mut *fresh.reader().await?).await?));
    }
    fresh.close().await;
    Ok(tables)
}

async fn copy_table(
    table: &str,
    source: &mut AnyConnection,
    target: &mut AnyConnection,
    progress: &mut impl FnMut(&str, u64),
) -> Result<u64> {
    let (names, kinds): (Vec<String>, Vec<Kind>) =
        columns(table, target).await?.into_iter().unzip();
    let list = names
        .iter()
        .map(|name| quoted(name))
        .collect::<Vec<_>>()
        .join(", ");
    let insert = format!(
        "INSERT INTO {} ({list}) OVERRIDING SYSTEM VALUE VALUES ",
        quoted(table)
    );

    let mut rows = sqlx::query(AssertSqlSafe(format!(
        "SELECT {list} FROM {}",
        quoted(table)
    )))
    .fetch(source);
    let (mut copied, mut ended) = (0, false);
    while !ended {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while !ended && batch.len() < BATCH_ROWS && bytes < BATCH_BYTES {
            match rows.try_next().await? {
                Some(row) => batch.push(values(&row, &kinds, &mut bytes)?),
                None => ended = true,
            }
        }
        for chunk in chunks(&batch) {
            let mut sql = Sql::new(Engine::Postgres, &insert);
            sql.rows(chunk, |sql, row| {
                row.iter().for_each(|value| value.append_to(sql))
            });
            copied += sql.execute(target).await?;
        }
        progress(table, copied);
    }

    // A column that numbers itself must go on from the copied numbers. For any other, `setval` gets NULL and does nothing.
    for (name, _) in names
        .iter()
        .zip(kinds)
        .filter(|(_, kind)| matches!(kind, Kind::Integer))
    {
        let mut sql = Sql::new(Engine::Postgres, "SELECT setval(s, (SELECT max(");
        sql.push(&quoted(name))
            .push(") FROM ")
            .push(&quoted(table))
            .push(")) FROM pg_get_serial_sequence(");
        sql.bind(quoted(table))
            .push(", ")
            .bind(name)
            .push(") s WHERE s IS NOT NULL");
        sql.execute(target).await?;
    }
    Ok(copied)
}

async fn columns(table: &str, target: &mut AnyConnection) -> Result<Vec<(String, Kind)>> {
    let mut sql = Sql::new(
        Engine::Postgres,
        "SELECT CAST(column_name AS TEXT), CAST(data_type AS TEXT) FROM information_schema.columns
         WHERE table_schema = current_schema() AND table_name = ",
    );
    sql.bind(table).push(" ORDER BY ordinal_position");
    let column = |row: &AnyRow| {
        let name: String = row.try_get(0)?;
        let kind = match &*row.try_get::<String, _>(1)? {
            "bigint" | "integer" | "smallint" => Kind::Integer,
            "double precision" => Kind::Float,
            "text" => Kind::Text,
            "bytea" => Kind::Bytes,
            other => {
                return Err(Error::Broken(format!(
                    "the column `{name}` has the unknown type {other}"
                )));
            }
        };
        Ok((name, kind))
    };
    sql.fetch(target).await?.iter().map(column).collect()
}

/// Adds the size of a row's text and bytes to `bytes`.
fn values(row: &AnyRow, kinds: &[Kind], bytes: &mut usize) -> Result<Vec<Value>> {
    let value = |(index, kind): (usize, &Kind)| {
        let value = match kind {
            Kind::Integer => row.try_get::<Option<_>, _>(index)?.map(Value::Integer),
            Kind::Float => row.try_get::<Option<_>, _>(index)?.map(Value::Float),
            Kind::Text => row
                .try_get::<Option<String>, _>(index)?
                .inspect(|text| *bytes += text.len())
                .map(Value::Text),
            Kind::Bytes => row
                .try_get::<Option<Vec<u8>>, _>(index)?
                .inspect(|data| *bytes += data.len())
                .map(Value::Bytes),
        };
        Ok(value.unwrap_or(Value::Null))
    };
    kinds.iter().enumerate().map(value).collect()
}

impl Value {
    fn append_to(&self, sql: &mut Sql) {
        match self {
            Self::Null => sql.push("NULL,").plan_afresh(),
            Self::Integer(number) => sql.value(*number),
            Self::Float(number) => sql.value(*number),
            Self::Text(text) => sql.value(text),
            Self::Bytes(bytes) => sql.value(bytes),
        };
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
