//! Rows to write, with each value beside the name of its column.

use std::iter;

use super::{Sql, SqlText, SqlValue};

/// A statement holds a power of two of rows, up to this many, so that few distinct ones are
/// prepared.
const ROWS_PER_STATEMENT: usize = 256;
/// Up to this many rows go in one statement anyway: a small commit spends its time on round trips.
const FEW_ROWS: usize = 16;

/// One value of a row.
#[derive(Debug, Clone)]
pub struct Column<'a> {
    pub name: &'a str,
    pub value: SqlValue,
}

/// Makes a row, as an array of [`Column`]s, from `name = value` pairs.
macro_rules! columns {
    ($($name:ident = $value:expr),+ $(,)?) => {
        [$($crate::store::sql::Column {
            name: stringify!($name),
            value: $crate::store::sql::SqlValue::from($value),
        }),+]
    };
}
pub(in crate::store) use columns;

/// One or more rows that have the same columns.
pub struct Rows {
    /// `a, b`
    names: String,
    /// `(?,?),(?,?)`
    values: Sql,
}

impl Rows {
    pub fn of<'a>(rows: impl IntoIterator<Item = impl IntoIterator<Item = Column<'a>>>) -> Self {
        let mut rows = rows.into_iter();
        let first_row = rows.next().into_iter().flatten();
        let (names, first_values): (Vec<_>, Vec<_>) =
            first_row.map(|column| (column.name, column.value)).unzip();

        let mut values = Sql::default();
        let value_count = names.len() * (1 + rows.size_hint().0);
        values.values.reserve(value_count);
        values.text.reserve(3 * value_count);
        values.bind_row(first_values);
        for row in rows {
            values.text.push(',');
            values.bind_row(row.into_iter().map(|column| column.value));
        }
        Self {
            names: names.join(", "),
            values,
        }
    }

    /// `table (a, b) VALUES ...`, to follow `INSERT INTO`.
    pub fn for_insert(self, table: &str) -> Sql {
        Sql::raw(format!("{table} ({}) VALUES ", self.names)).then(self.values)
    }

    /// `name (a, b) AS (VALUES ...)`, to follow `WITH`.
    pub fn into_table(self, name: &str) -> Sql {
        let start = Sql::raw(format!("{name} ({}) AS (VALUES ", self.names));
        start.then(self.values).then(SqlText(")"))
    }
}

/// Cuts `items` into the sizes that statements come in.
pub fn chunks<T>(mut items: &[T]) -> impl Iterator<Item = &[T]> {
    iter::from_fn(move || {
        let size = match items.len() {
            0 => return None,
            few @ 1..=FEW_ROWS => few,
            many => 1 << many.min(ROWS_PER_STATEMENT).ilog2(),
        };
        items.split_off(..size)
    })
}
