//! Copies the rows of one table from SQLite to PostgreSQL.

use futures_util::{Stream, TryStreamExt};
use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe, FromRow, Row, any::AnyRow};

use crate::store::{
    Error, Result,
    sql::{Column, Rows, Sql, SqlValue, chunks, sql},
};

/// Rows are read until there are this many, or until they have this many bytes, and then written.
const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

/// A column as PostgreSQL describes it.
#[derive(FromRow)]
struct SchemaColumn {
    name: String,
    data_type: String,
}

/// Gives the number of rows.
pub async fn copy_table(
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

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
