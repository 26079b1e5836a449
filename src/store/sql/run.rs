//! Runs a statement on a connection to either engine, and reads its rows.

use std::fmt::Write;

use sqlx::{
    Any, AnyConnection, Arguments, AssertSqlSafe, Decode, FromRow, Type,
    any::{AnyArguments, AnyRow},
};

use super::{Reuse, Sql, SqlValue};
use crate::store::{Error, Result, location::Engine};

/// A struct whose fields are read from the columns of the same names.
pub trait NamedRow: for<'r> FromRow<'r, AnyRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin> NamedRow for T {}

/// The value of a row that has only one column.
pub trait Scalar: for<'r> Decode<'r, Any> + Type<Any> + Send + Unpin {}
impl<T: for<'r> Decode<'r, Any> + Type<Any> + Send + Unpin> Scalar for T {}

/// A statement as the driver of one engine takes it.
struct Statement {
    text: AssertSqlSafe<String>,
    arguments: AnyArguments,
    stays_prepared: bool,
}

impl Sql {
    /// Gives the number of rows that it changed.
    pub async fn execute(self, connection: &mut AnyConnection) -> Result<u64> {
        let statement = self.for_engine(Engine::of(connection))?;
        let query = sqlx::query_with(statement.text, statement.arguments)
            .persistent(statement.stays_prepared);
        Ok(query.execute(connection).await?.rows_affected())
    }

    pub async fn fetch_all<T: NamedRow>(self, connection: &mut AnyConnection) -> Result<Vec<T>> {
        let statement = self.for_engine(Engine::of(connection))?;
        let query = sqlx::query_as_with(statement.text, statement.arguments)
            .persistent(statement.stays_prepared);
        Ok(query.fetch_all(connection).await?)
    }

    /// For a statement that always gives one row.
    pub async fn fetch_one<T: NamedRow>(self, connection: &mut AnyConnection) -> Result<T> {
        only_row(self.fetch_all(connection).await?)
    }

    /// For a statement with one column.
    pub async fn fetch_column<T: Scalar>(self, connection: &mut AnyConnection) -> Result<Vec<T>> {
        let statement = self.for_engine(Engine::of(connection))?;
        let query = sqlx::query_scalar_with(statement.text, statement.arguments)
            .persistent(statement.stays_prepared);
        Ok(query.fetch_all(connection).await?)
    }

    /// For a statement that always gives one integer.
    pub async fn fetch_number(self, connection: &mut AnyConnection) -> Result<i64> {
        only_row(self.fetch_column(connection).await?)
    }

    /// The driver's own rows, for a struct that borrows from them instead of copying.
    pub async fn fetch_raw(self, connection: &mut AnyConnection) -> Result<Vec<AnyRow>> {
        let statement = self.for_engine(Engine::of(connection))?;
        let query = sqlx::query_with(statement.text, statement.arguments)
            .persistent(statement.stays_prepared);
        Ok(query.fetch_all(connection).await?)
    }

    fn for_engine(self, engine: Engine) -> Result<Statement> {
        let text = match engine {
            // SQLite finds a numbered parameter by a linear search, which is far too slow for a
            // statement that has thousands.
            Engine::Sqlite => self.text,
            Engine::Postgres => with_numbered_parameters(&self.text),
        };
        let stays_prepared = match self.reuse {
            Reuse::OnBothEngines => true,
            Reuse::OnSqlite => engine == Engine::Sqlite,
            Reuse::Never => false,
        };
        #[cfg(test)]
        crate::store::tests::recording::record(&text, &self.values, stays_prepared);
        Ok(Statement {
            text: AssertSqlSafe(text),
            arguments: arguments(self.values)?,
            stays_prepared,
        })
    }
}

/// Turns each `?` into `$1`, `$2` and so on.
fn with_numbered_parameters(text: &str) -> String {
    let mut numbered = String::with_capacity(3 * text.len());
    for (number, piece) in text.split('?').enumerate() {
        if number > 0 {
            write!(numbered, "${number}").expect("a String takes any text");
        }
        numbered.push_str(piece);
    }
    numbered
}

fn arguments(values: Vec<SqlValue>) -> Result<AnyArguments> {
    let mut arguments = AnyArguments::default();
    arguments.reserve(values.len(), 0);
    for value in values {
        let added = match value {
            SqlValue::Null => arguments.add(None::<i64>),
            SqlValue::Integer(number) => arguments.add(number),
            SqlValue::Float(number) => arguments.add(number),
            SqlValue::Text(text) => arguments.add(text),
            SqlValue::Bytes(bytes) => arguments.add(bytes),
        };
        added.map_err(sqlx::Error::Encode)?;
    }
    Ok(arguments)
}

fn only_row<T>(mut rows: Vec<T>) -> Result<T> {
    rows.pop()
        .ok_or_else(|| Error::damaged("a row that must exist is missing"))
}
