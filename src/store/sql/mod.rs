//! Builds statements for either engine. A caller's text only ever travels as a bound value.
//!
//! A statement is one literal with named holes, made by [`sql!`]. Its rows are read by column name
//! into a struct that derives `FromRow`.

mod rows;
mod run;
mod values;

use itertools::Itertools;

use super::location::Engine;

pub(super) use self::{
    rows::{Column, Rows, chunks, columns},
    run::{NamedRow, Scalar},
    values::{SqlValue, device_name, folded_device_name, stored_device, stored_key, stored_target},
};

/// A longer list of integers is written into the statement, because the engines limit bound values.
const BOUND_INTEGERS: usize = 1024;

/// Makes a [`Sql`] from a literal with named holes, as `format!` makes a string.
///
/// A hole takes a value, which is bound, or a piece of SQL ([`Sql`] or [`SqlText`]), which is put
/// in. `name` alone is short for `name = name`. A hole with no argument does not compile, and
/// neither does an argument with no hole.
macro_rules! sql {
    ($template:literal $(, $name:ident $(= $part:expr)?)* $(,)?) => {{
        // This only makes the compiler compare the holes with the arguments. `concat!` keeps it
        // from accepting a hole for which there is just a variable in scope.
        _ = format_args!(concat!($template, "") $(, $name = 0)*);
        $crate::store::sql::Sql::fill($template, &[$(
            (stringify!($name), $crate::store::sql::Sql::from(sql!(@part $name $(= $part)?)))
        ),*])
    }};
    (@part $name:ident) => { $name };
    (@part $name:ident = $part:expr) => { $part };
}
pub(super) use sql;

/// A constant piece of SQL. The type tells it from a string, which would be bound as a value.
#[derive(Debug, Clone, Copy)]
pub struct SqlText(pub &'static str);

/// A statement or a piece of one, with the values that it binds.
#[derive(Debug, Clone, Default)]
pub struct Sql {
    /// It has a `?` for each of `values`, and no other.
    text: String,
    values: Vec<SqlValue>,
    reuse: Reuse,
}

/// Where a connection keeps a statement prepared. Of several pieces, the greatest applies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Reuse {
    #[default]
    OnBothEngines,
    OnSqlite,
    Never,
}

impl Sql {
    /// SQL that is put together at run time. It must never hold a caller's text.
    pub fn raw(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// A number that is written out instead of bound, so that the planner can rely on it.
    pub fn literal(number: i64) -> Self {
        Self::raw(number.to_string())
    }

    /// Fills the holes of a template. Use [`sql!`], which checks them.
    pub fn fill(template: &str, holes: &[(&str, Self)]) -> Self {
        let parts = holes.iter().map(|(_, part)| part);
        let text_bytes: usize = parts.clone().map(|part| part.text.len()).sum();
        let mut sql = Self {
            text: String::with_capacity(template.len() + text_bytes),
            values: Vec::with_capacity(parts.map(|part| part.values.len()).sum()),
            ..Self::default()
        };
        // Splitting at the braces gives SQL text and a hole's name alternately.
        let mut pieces = template.split(['{', '}']);
        while let Some(text) = pieces.next() {
            sql.text.push_str(text);
            if let Some(wanted) = pieces.next() {
                let hole = holes.iter().find(|(name, _)| *name == wanted);
                let (_, part) = hole.expect("the compiler has checked that every hole is given");
                sql.text.push_str(&part.text);
                sql.values.extend_from_slice(&part.values);
                sql.reuse = sql.reuse.max(part.reuse);
            }
        }
        sql
    }

    /// A condition that holds if all of `conditions` do, and so also if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let both = |left: Self, right| left.then(SqlText(" AND ")).then(right);
        let joined = conditions.into_iter().reduce(both);
        joined.unwrap_or_else(|| sql!("TRUE"))
    }

    /// `(a, b, c)`, to follow `IN`. Nothing is in an empty list.
    pub fn list(values: impl IntoIterator<Item = impl Into<SqlValue>>) -> Self {
        let mut values: Vec<SqlValue> = values.into_iter().map_into().collect();
        let Some(last) = values.last().cloned() else {
            return sql!("(NULL)");
        };
        if values.len() > BOUND_INTEGERS && last.as_integer().is_some() {
            let numbers = values.iter().filter_map(SqlValue::as_integer).join(", ");
            return Self {
                reuse: Reuse::Never,
                ..Self::raw(format!("({numbers})"))
            };
        }
        // Lists come in few lengths, so that few distinct statements are prepared.
        values.resize(values.len().next_power_of_two(), last);
        let mut list = Self::default();
        list.bind_row(values);
        list
    }

    /// `a = 1, b = 2`, to follow `SET`.
    pub fn assignments<'a>(columns: impl IntoIterator<Item = Column<'a>>) -> Self {
        let assign = |column: Column| {
            let name = Self::raw(column.name);
            sql!("{name} = {value}", name, value = column.value)
        };
        let both = |left: Self, right| left.then(SqlText(", ")).then(right);
        let assignments = columns.into_iter().map(assign);
        assignments.reduce(both).unwrap_or_default()
    }

    /// Several writes as one, which the engine is sent at once. None may depend on another.
    pub fn together(engine: Engine, writes: Vec<Self>) -> Self {
        let mut all = Self::default();
        for (index, write) in writes.into_iter().enumerate() {
            let (start, end) = match (engine, index) {
                (Engine::Sqlite, 0) => (String::new(), ""),
                (Engine::Sqlite, _) => (";\n".into(), ""),
                (Engine::Postgres, 0) => ("WITH step_0 AS (".into(), ")"),
                (Engine::Postgres, _) => (format!(", step_{index} AS ("), ")"),
            };
            all = all.then(Self::raw(start)).then(write).then(SqlText(end));
        }
        match engine {
            Engine::Sqlite => all,
            Engine::Postgres => all.then(SqlText(" SELECT 1")),
        }
    }

    /// This followed by `next`. Unlike a hole, it copies no value, so it suits large statements.
    pub fn then(mut self, next: impl Into<Self>) -> Self {
        self.append(next.into());
        self
    }

    /// Has PostgreSQL plan the statement for each set of values, where one plan cannot suit all.
    pub fn plan_afresh(mut self) -> Self {
        self.reuse = self.reuse.max(Reuse::OnSqlite);
        self
    }

    fn append(&mut self, next: Self) {
        self.text.push_str(&next.text);
        if self.values.is_empty() {
            // A large statement's values are nearly all in one piece, which need not be moved.
            self.values = next.values;
        } else {
            self.values.extend(next.values);
        }
        self.reuse = self.reuse.max(next.reuse);
    }

    fn bind(&mut self, value: SqlValue) {
        self.text.push('?');
        self.values.push(value);
    }

    /// Appends `(a,b,c)`.
    fn bind_row(&mut self, values: impl IntoIterator<Item = SqlValue>) {
        self.text.push('(');
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                self.text.push(',');
            }
            match value {
                // A bound NULL would need a type. Rows differ in where they have one, so the
                // statement is not worth keeping on PostgreSQL.
                SqlValue::Null => self.append(sql!("NULL").plan_afresh()),
                value => self.bind(value),
            }
        }
        self.text.push(')');
    }
}

impl From<SqlText> for Sql {
    fn from(text: SqlText) -> Self {
        Self::raw(text.0)
    }
}

impl<T: Into<SqlValue>> From<T> for Sql {
    fn from(value: T) -> Self {
        let mut sql = Self::default();
        sql.bind(value.into());
        sql
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_bound_in_the_order_of_their_holes() {
        let name = "it's {name}?";
        let inner = sql!("name = {name}", name);
        let outer = sql!("{least} < n AND {inner} OR {least} = n", inner, least = 7);

        assert_eq!(outer.text, "? < n AND name = ? OR ? = n");
        assert_eq!(outer.values, [7.into(), name.into(), 7.into()]);
    }

    #[test]
    fn a_list_is_padded_or_written_out() {
        assert_eq!(Sql::list([0; 0]).text, "(NULL)");
        assert_eq!(Sql::list([1, 2, 3]).values, [1, 2, 3, 3].map(Into::into));

        let long = sql!("n IN {list}", list = Sql::list(0..=BOUND_INTEGERS));
        assert!(long.text.starts_with("n IN (0, 1, 2, "));
        assert_eq!(long.values, []);
        assert_eq!(long.reuse, Reuse::Never);
    }

    #[test]
    fn rows_take_their_column_names_from_the_first() {
        let rows = Rows::of([1, 2].map(|seq| columns![seq = seq, name = "a"]));
        assert_eq!(
            rows.for_insert("things").text,
            "things (seq, name) VALUES (?,?),(?,?)"
        );
    }
}
