//! Asks SQLite for plans. tunedb never analyses a file, so they depend on the schema alone.

use std::collections::HashMap;

use itertools::Itertools;
use sqlx::{AnyConnection, FromRow};

use super::rules::{Extent, Plan, Range, Read};
use crate::store::{
    schema::table_names,
    sql::{Sql, sql},
    tests::recording::Statement,
};

/// A line of `EXPLAIN QUERY PLAN`.
#[derive(FromRow)]
struct Step {
    id: i64,
    parent: i64,
    detail: String,
}

pub struct Planner {
    /// The first column of each table's primary key, which a plan may call `rowid`.
    key_by_table: HashMap<String, String>,
}

impl Planner {
    pub async fn new(connection: &mut AnyConnection) -> Self {
        let mut key_by_table = HashMap::new();
        for table in table_names(connection).await.unwrap() {
            let key = sql!(
                "SELECT name FROM pragma_table_info({table}) WHERE pk = 1",
                table = &table
            );
            let key: Vec<String> = key.fetch_column(connection).await.unwrap();
            key_by_table.insert(table, key.concat());
        }
        Self { key_by_table }
    }

    pub async fn plan(&self, connection: &mut AnyConnection, statement: &Statement) -> Plan {
        let mut plan = Plan::default();
        let mut values = statement.values.iter().cloned().map(Sql::from);
        // Several statements may travel as one.
        for text in statement.text.split(';') {
            let own_values = values.by_ref().take(text.matches('?').count());
            let parts = text.split('?').map(Sql::raw).interleave(own_values);
            let explain = parts.fold(sql!("EXPLAIN QUERY PLAN "), Sql::then);
            let steps: Vec<Step> = explain.fetch_all(connection).await.unwrap();
            let reads = steps.iter().flat_map(|step| self.read(step, &steps, text));
            plan.reads.extend(reads);
            plan.text += &indented(&steps, 0, 0);
        }
        plan
    }

    /// What a step such as `SEARCH r USING INDEX name (series=? AND cost>?)` reads.
    fn read(&self, step: &Step, steps: &[Step], statement: &str) -> Option<Read> {
        let name = step.loop_name()?;
        let is_subquery = |other: &Step| other.id < step.id && other.subquery_name() == Some(name);
        let is_beside = |other: &&Step| other.parent == step.parent;
        if steps.iter().filter(is_beside).any(is_subquery) {
            return None;
        }
        let table = self.table_called(name, step, statement)?;
        let mut read = Read {
            table: table.into(),
            builds_index: step.detail.contains("AUTOMATIC"),
            extent: extent(step, steps, statement),
            ..Read::default()
        };

        let detail = step.detail.replace("<expr>", "expression");
        let conditions = detail.split_once(" (").map_or("", |(_, rest)| rest);
        // `ANY(column)` stands for each value of the column in turn, so nothing bounds that read.
        let conditions = conditions.split(" AND ");
        for condition in conditions.take_while(|text| text.contains('?')) {
            let column = words(condition).next().unwrap();
            let column = match column {
                "rowid" => self.key_by_table[table].clone(),
                _ => column.to_owned(),
            };
            if condition.contains(['<', '>']) {
                let range = read.range.get_or_insert(Range {
                    column,
                    has_start: false,
                    has_end: false,
                });
                range.has_start |= condition.contains('>');
                range.has_end |= condition.contains('<');
            } else {
                read.fixed.push(column);
            }
        }
        Some(read)
    }

    /// A plan calls a table by its alias, if the statement gives it one.
    fn table_called<'a>(&self, name: &'a str, step: &Step, statement: &'a str) -> Option<&'a str> {
        let is_table = |word: &str| self.key_by_table.contains_key(word);
        if is_table(name) {
            return Some(name);
        }
        let tokens = statement.split_whitespace().filter(|token| *token != "AS");
        let pairs = tokens.tuple_windows();
        let aliased = pairs
            .filter(|(table, alias)| is_table(table) && alias.trim_end_matches([',', ')']) == name);
        // The halves of a UNION may give one alias to two tables.
        let tables = aliased.map(|(table, _)| table).collect_vec();
        let key_of = |table: &str| format!("USING PRIMARY KEY ({}", self.key_by_table[table]);
        let by_key = tables
            .iter()
            .find(|table| step.detail.contains(&key_of(table)));
        by_key.or(tables.first()).copied()
    }
}

impl Step {
    fn loop_name(&self) -> Option<&str> {
        self.word_after(["SCAN", "SEARCH"])
    }

    fn subquery_name(&self) -> Option<&str> {
        self.word_after(["CO-ROUTINE", "MATERIALIZE"])
    }

    fn word_after(&self, verbs: [&str; 2]) -> Option<&str> {
        let (verb, name) = self.detail.split(' ').next_tuple()?;
        verbs.contains(&verb).then_some(name)
    }
}

/// A plan does not show limits, so this goes by the statement's having one.
fn extent(step: &Step, steps: &[Step], statement: &str) -> Extent {
    let mut siblings = steps.iter().filter(|other| other.parent == step.parent);
    let sorts_all = |other: &Step| {
        let purpose = other.detail.strip_prefix("USE TEMP B-TREE FOR ");
        matches!(purpose, Some("ORDER BY" | "GROUP BY"))
    };
    let is_sorted = siblings.clone().any(sorts_all);
    let outer_loop = siblings.find(|other| other.loop_name().is_some());
    let is_outer_loop = outer_loop.is_some_and(|outer| outer.id == step.id);
    // A lone `min` or `max` is shown as a search that has no condition.
    let seeks_an_end = step.detail.starts_with("SEARCH") && !step.detail.contains('(');

    if is_outer_loop && seeks_an_end {
        Extent::OneEnd
    } else if !(is_outer_loop && words(statement).contains("LIMIT")) {
        Extent::All
    } else if is_sorted {
        Extent::AllToSort
    } else {
        Extent::UpToLimit
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| !word.is_empty())
}

fn indented(steps: &[Step], parent: i64, depth: usize) -> String {
    let children = steps.iter().filter(|step| step.parent == parent);
    let lines = children.map(|step| {
        let below = indented(steps, step.id, depth + 1);
        format!("{}{}\n{below}", "  ".repeat(depth), step.detail)
    });
    lines.collect()
}
