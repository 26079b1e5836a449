//! Builds statements for either engine. Callers' text only ever travels as a bound value.

use std::fmt::Write;

use sqlx::{
    Any, AnyConnection, Arguments, AssertSqlSafe, Encode, Row, Type,
    any::{AnyArguments, AnyRow},
};

use super::{Error, Result, location::Engine};

/// Statements hold a power of two of rows, up to this many, so that few distinct ones are prepared.
const ROWS_PER_STATEMENT: usize = 256;
/// Or any number up to this: a small commit's time goes into its round trips.
const FEW_ROWS: usize = 16;

pub struct Sql {
    engine: Engine,
    text: String,
    arguments: AnyArguments,
    reusable: bool,
}

impl Sql {
    pub fn new(engine: Engine, text: &str) -> Self {
        Self {
            engine,
            text: text.into(),
            arguments: AnyArguments::default(),
            reusable: true,
        }
    }

    /// Appends SQL that is written in this folder.
    pub fn push(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub fn bind<'a, T: Encode<'a, Any> + Type<Any>>(&mut self, value: T) -> &mut Self {
        self.arguments
            .add(value)
            .expect("numbers, text and bytes always encode");
        match self.engine {
            // SQLite finds a numbered parameter by a linear search, which is ruinous with thousands of them.
            Engine::Sqlite => self.text.push('?'),
            Engine::Postgres => {
                write!(self.text, "${}", self.arguments.len()).expect("a String takes any text")
            }
        }
        self
    }

    /// Binds one value of a row that [`Self::rows`] is writing.
    pub fn value<'a, T: Encode<'a, Any> + Type<Any>>(&mut self, value: T) -> &mut Self {
        self.bind(value).push(",")
    }

    /// Appends `(a,b),(c,d)`, calling `row` for the values of each item.
    pub fn rows<T>(&mut self, items: &[T], mut row: impl FnMut(&mut Self, &T)) -> &mut Self {
        for item in items {
            row(self.push("("), item);
            self.text.pop();
            self.push("),");
        }
        self.text.pop();
        self
    }

    /// Appends a test that the expression before it is one of `values`.
    pub fn is_in<'a, T: Encode<'a, Any> + Type<Any> + Clone>(&mut self, values: &[T]) -> &mut Self {
        let Some(last) = values.last() else {
            return self.push(" IN (NULL)");
        };
        self.push(" IN (");
        let padded = values
            .iter()
            .chain(std::iter::repeat(last))
            .take(values.len().next_power_of_two());
        for value in padded {
            self.value(value.clone());
        }
        self.text.pop();
        self.push(")")
    }

    /// As [`Self::is_in`], for any number of integers: a long list is written out, since binds are limited.
    pub fn is_in_numbers(&mut self, values: &[i64]) -> &mut Self {
        if values.len() <= 1024 {
            return self.is_in(values);
        }
        self.reusable = false;
        let list: Vec<String> = values.iter().map(i64::to_string).collect();
        self.push(" IN (").push(&list.join(",")).push(")")
    }

    /// Has PostgreSQL plan this statement for its own values, where one plan cannot suit them all.
    pub fn plan_afresh(&mut self) -> &mut Self {
        self.reusable &= self.engine == Engine::Sqlite;
        self
    }

    pub async fn execute(self, connection: &mut AnyConnection) -> Result<u64> {
        let query =
            sqlx::query_with(AssertSqlSafe(self.text), self.arguments).persistent(self.reusable);
        Ok(query.execute(connection).await?.rows_affected())
    }

    pub async fn fetch(self, connection: &mut AnyConnection) -> Result<Vec<AnyRow>> {
        let query =
            sqlx::query_with(AssertSqlSafe(self.text), self.arguments).persistent(self.reusable);
        Ok(query.fetch_all(connection).await?)
    }

    /// Runs a statement that gives one integer.
    pub async fn number(self, connection: &mut AnyConnection) -> Result<i64> {
        Ok(only(self.fetch(connection).await?)?.try_get(0)?)
    }
}

/// The row of a statement that must give one.
pub fn only(mut rows: Vec<AnyRow>) -> Result<AnyRow> {
    rows.pop()
        .ok_or_else(|| Error::damaged("a row that must exist is missing"))
}

/// Cuts `items` into the sizes that statements come in.
pub fn chunks<T>(mut items: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let power = 1 << items.len().min(ROWS_PER_STATEMENT).checked_ilog2()?;
        let size = if items.len() <= FEW_ROWS {
            items.len()
        } else {
            power
        };
        items.split_off(..size)
    })
}

/// Inserts a row for each item into `table (columns)`, passing over those that are there. Returns how many were new.
pub async fn insert_new<T>(
    engine: Engine,
    connection: &mut AnyConnection,
    table: &str,
    items: &[T],
    mut row: impl FnMut(&mut Sql, &T),
) -> Result<u64> {
    let (start, end) = match engine {
        // Unlike ON CONFLICT, this needs no statement journal.
        Engine::Sqlite => ("INSERT OR IGNORE INTO ", ""),
        Engine::Postgres => ("INSERT INTO ", " ON CONFLICT DO NOTHING"),
    };
    let mut inserted = 0;
    for chunk in chunks(items) {
        let mut sql = Sql::new(engine, start);
        sql.push(table)
            .push(" VALUES ")
            .rows(chunk, &mut row)
            .push(end);
        inserted += sql.execute(connection).await?;
    }
    Ok(inserted)
}
