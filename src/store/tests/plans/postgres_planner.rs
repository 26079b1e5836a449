//! Asks PostgreSQL for the plans that it would make in a large database.
//!
//! It rightly scans a small table, and a large one takes minutes to fill. So the catalog is made to
//! say that each table has many times its rows. No kind of plan is switched off. The tables have
//! statistics, as autovacuum sees to long before one is that large.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use sqlx::{AnyConnection, AssertSqlSafe, FromRow};

use super::rules::{Extent, Plan, Range, Read};
use crate::store::{
    schema::table_names,
    sql::{Sql, SqlValue, sql},
    tests::recording::Statement,
};

/// The planner is told of this many rows for each real one.
const MAGNIFICATION: i64 = 1000;

/// The driver cannot read the type `json`, so a function turns it into text.
const EXPLAIN_AS_TEXT: &str = "
    CREATE OR REPLACE FUNCTION pg_temp.explained(command TEXT) RETURNS TEXT LANGUAGE plpgsql AS $$
    DECLARE plan TEXT;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || command INTO plan;
        RETURN plan;
    END $$";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PlanKind {
    /// Made for the statement's values.
    Custom,
    /// Made once for any values. A statement that stays prepared may get it from its sixth run on.
    Generic,
}

#[derive(Deserialize)]
struct Explained {
    #[serde(rename = "Plan")]
    root: Node,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    #[serde(rename = "Node Type")]
    kind: String,
    #[serde(rename = "Parent Relationship")]
    role: String,
    #[serde(rename = "Strategy")]
    strategy: String,
    #[serde(rename = "Relation Name")]
    table: String,
    #[serde(rename = "Index Name")]
    index: String,
    #[serde(rename = "Index Cond")]
    condition: String,
    #[serde(rename = "Filter")]
    filter: String,
    #[serde(rename = "Plan Rows")]
    rows: f64,
    #[serde(rename = "Plans")]
    children: Vec<Node>,
}

#[derive(FromRow)]
struct Index {
    name: String,
    of_table: String,
    /// With semicolons between them.
    columns: String,
    /// What holds for each row of a partial index. A plan leaves it out.
    predicate: String,
}

pub struct Planner {
    indexes: HashMap<String, Index>,
}

impl Planner {
    pub async fn new(connection: &mut AnyConnection) -> Self {
        run(connection, EXPLAIN_AS_TEXT.into()).await;
        for table in table_names(connection).await.unwrap() {
            magnify(connection, &table).await;
        }
        let query = sql!(
            "SELECT CAST(CAST(indexrelid AS regclass) AS TEXT) AS name,
                    CAST(CAST(indrelid AS regclass) AS TEXT) AS of_table,
                    (SELECT string_agg(pg_get_indexdef(indexrelid, n, TRUE), ';' ORDER BY n)
                     FROM generate_series(1, indnkeyatts) n) AS columns,
                    coalesce(pg_get_expr(indpred, indrelid), '') AS predicate
             FROM pg_index JOIN pg_class ON oid = indrelid
             WHERE relnamespace = to_regnamespace(current_schema())"
        );
        let indexes: Vec<Index> = query.fetch_all(connection).await.unwrap();
        let by_name = indexes.into_iter().map(|index| (index.name.clone(), index));
        Self {
            indexes: by_name.collect(),
        }
    }

    pub async fn plan(
        &self,
        connection: &mut AnyConnection,
        statement: &Statement,
        kind: PlanKind,
    ) -> Plan {
        let mode = match kind {
            PlanKind::Custom => "force_custom_plan",
            PlanKind::Generic => "force_generic_plan",
        };
        let (types, values): (Vec<_>, Vec<_>) = statement.values.iter().map(typed_literal).unzip();
        let (types, values) = (in_brackets(&types), in_brackets(&values));
        let text = &statement.text;
        let prepare = format!("SET plan_cache_mode = {mode}; PREPARE hot {types} AS {text}");
        run(connection, prepare).await;
        let explain = sql!(
            "SELECT pg_temp.explained({command})",
            command = format!("EXECUTE hot {values}")
        );
        let json: Vec<String> = explain.fetch_column(connection).await.unwrap();
        run(connection, "DEALLOCATE hot".into()).await;

        let [Explained { root }] = serde_json::from_str(&json.concat()).unwrap();
        let mut reads = Vec::new();
        self.gather_reads(&root, Extent::All, &mut reads);
        let text = root.indented(0);
        Plan { reads, text }
    }

    fn gather_reads(&self, node: &Node, extent: Extent, reads: &mut Vec<Read>) {
        if let Some(index) = self.indexes.get(&node.index) {
            reads.push(index.read(&node.condition, extent));
        } else if node.kind == "Seq Scan" && !node.table.starts_with("pg_") {
            reads.push(Read {
                table: node.table.clone(),
                extent,
                ..Read::default()
            });
        }
        for child in &node.children {
            self.gather_reads(child, node.extent_of(child, extent), reads);
        }
    }
}

impl Node {
    /// How much of a child's output this node takes, given how much of its own is taken.
    fn extent_of(&self, child: &Node, own: Extent) -> Extent {
        let is_main_input = ["Outer", "Member", "Subquery"].contains(&child.role.as_str())
            || (self.kind == "Merge Join" && child.role == "Inner");
        let needs_all_input = ["Sort", "Bitmap Heap Scan"].contains(&self.kind.as_str())
            || ["Plain", "Hashed"].contains(&self.strategy.as_str());
        if !is_main_input {
            Extent::All
        } else if self.kind == "Limit" && child.takes_every_entry() {
            Extent::OneEnd
        } else if self.kind == "Limit" {
            Extent::UpToLimit
        } else if own != Extent::UpToLimit || !needs_all_input {
            own
        } else if self.kind == "Sort" {
            Extent::AllToSort
        } else {
            Extent::All
        }
    }

    fn takes_every_entry(&self) -> bool {
        let has_condition = self.condition.contains(['=', '<', '>']);
        !self.index.is_empty() && self.filter.is_empty() && !has_condition
    }

    fn indented(&self, depth: usize) -> String {
        let parts = [&self.kind, &self.table, &self.index, &self.condition];
        let line = parts.iter().filter(|part| !part.is_empty()).join(" ");
        let below = self.children.iter().map(|child| child.indented(depth + 1));
        let (indent, below) = ("  ".repeat(depth), below.format(""));
        format!("{indent}{line:.160}, {} rows\n{below}", self.rows)
    }
}

impl Index {
    /// A read by a condition such as `((series = s.seq) AND (ROW(status, cost) > ROW(0, 1)))`.
    ///
    /// A condition on a later column bounds nothing unless the earlier columns are fixed.
    fn read(&self, condition: &str, extent: Extent) -> Read {
        let mut read = Read {
            table: self.of_table.clone(),
            extent,
            ..Read::default()
        };
        let condition = format!("{condition} {}", self.predicate);
        for written in self.columns.split(';') {
            let is_expression = written.contains('(');
            let column = if is_expression { "expression" } else { written };
            let column = column.trim_matches('"').to_owned();
            let row_start = format!("(ROW({written},");
            let in_row = condition.split(&row_start).skip(1);
            let after_rows = in_row.filter_map(|rest| Some(rest.split_once(") ")?.1));
            let has = |operator: &str| {
                condition.contains(&format!("({written} {operator}"))
                    || after_rows.clone().any(|rest| rest.starts_with(operator))
            };
            if has("=") {
                read.fixed.push(column);
                continue;
            }
            if has("<") || has(">") {
                read.range = Some(Range {
                    column,
                    has_start: has(">"),
                    has_end: has("<"),
                });
            }
            break;
        }
        read
    }
}

/// Sets what the planner knows of a table and its indexes.
async fn magnify(connection: &mut AnyConnection, table: &str) {
    let commands = format!("ALTER TABLE {table} SET (autovacuum_enabled = off); ANALYZE {table}");
    run(connection, commands).await;
    let table = Sql::raw(format!("CAST('{table}' AS regclass)"));
    // -1 stands for unknown, which keeps the planner from relying on a table's being empty.
    let update = sql!(
        "UPDATE pg_class
         SET relallvisible = 0,
             reltuples = CASE WHEN reltuples > 0 THEN reltuples * {MAGNIFICATION} ELSE -1 END
         WHERE (oid = {table} OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = {table}))
           AND {table} <> CAST('head' AS regclass)",
        MAGNIFICATION,
        table,
    );
    update.execute(connection).await.unwrap();
}

/// The type that the driver gives a value, and the value as SQL.
fn typed_literal(value: &SqlValue) -> (&'static str, String) {
    match value {
        SqlValue::Null => ("BIGINT", "NULL".into()),
        SqlValue::Integer(number) => ("BIGINT", format!("'{number}'")),
        SqlValue::Float(number) => ("DOUBLE PRECISION", format!("'{number:e}'")),
        SqlValue::Text(text) => ("TEXT", format!("'{}'", text.replace('\'', "''"))),
        SqlValue::Bytes(bytes) => ("BYTEA", format!("'\\x{}'", hex::encode(bytes))),
    }
}

fn in_brackets(items: &[impl std::fmt::Display]) -> String {
    match items {
        [] => String::new(),
        _ => format!("({})", items.iter().join(", ")),
    }
}

async fn run(connection: &mut AnyConnection, commands: String) {
    let commands = sqlx::raw_sql(AssertSqlSafe(commands));
    commands.execute(connection).await.unwrap();
}
