//! Verifies a database while others read and write it.
//!
//! Whatever is compared is read in one statement or one short transaction, so a write that comes in
//! between raises no false alarm. Tables are read in pages, so memory does not grow with them.

mod contents;
mod rules;

use std::sync::Arc;

use sqlx::FromRow;

use self::rules::{TABLES, Table};
use super::{
    Result, Store,
    location::Engine,
    sql::{Sql, sql},
};
use crate::model::{Revision, limits::LISTED_PROBLEMS, shorten};

/// Problems beyond this many in one statement are not counted.
const FOUND_AT_ONCE: usize = 10_000;
const MESSAGE_BYTES: usize = 1000;

/// What a check has found.
#[derive(Debug, Default)]
pub struct CheckReport {
    pub revision: Revision,
    /// How many records were read.
    pub records: u64,
    pub problem_count: u64,
    /// The first of them.
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct Problem {
    pub table: &'static str,
    pub message: String,
}

impl CheckReport {
    fn add(&mut self, table: &'static str, message: &str) {
        self.problem_count += 1;
        if self.problems.len() < LISTED_PROBLEMS {
            let message = shorten(message, MESSAGE_BYTES).into();
            self.problems.push(Problem { table, message });
        }
    }

    /// A table that cannot be read is a problem. Only an outage ends the check.
    fn add_failure(&mut self, table: &'static str, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if !error.is_transient() => self.add(table, &error.to_string()),
            other => other?,
        }
        Ok(())
    }
}

impl Store {
    pub async fn check(&self) -> Result<CheckReport> {
        // What this process remembers of the rows would hide damage that has come since.
        let store = Self {
            row_cache: Arc::default(),
            known_rules: Arc::default(),
            ..self.clone()
        };
        let mut report = CheckReport::default();
        let outcome = store.check_file(&mut report).await;
        report.add_failure("file", outcome)?;

        let outcome = store.head().await.map(|head| report.revision = head);
        report.add_failure("head", outcome)?;
        for table in &TABLES {
            let outcome = store.check_table(table, &mut report).await;
            report.add_failure(table.name, outcome)?;
        }
        store.check_contents(&mut report).await?;
        Ok(report)
    }

    /// SQLite's own check of its pages and indexes. PostgreSQL has none without an extension.
    async fn check_file(&self, report: &mut CheckReport) -> Result<()> {
        if self.location.engine() != Engine::Sqlite {
            return Ok(());
        }
        let connection = &mut *self.reader().await?;
        let forget_cached_pages = sql!("PRAGMA shrink_memory");
        forget_cached_pages.execute(connection).await?;
        let check = sql!("PRAGMA integrity_check");
        let findings: Vec<String> = check.fetch_column(connection).await?;
        let lines = findings.iter().flat_map(|finding| finding.lines());
        // A line of stars only names the database.
        for line in lines.filter(|line| *line != "ok" && !line.starts_with("***")) {
            report.add("file", line);
        }
        Ok(())
    }

    async fn check_table(&self, table: &Table, report: &mut CheckReport) -> Result<()> {
        let Some((key, page_rows)) = table.paged_by else {
            return self.check_rows(table, sql!("TRUE"), report).await;
        };
        let mut first = i64::MIN;
        loop {
            let find_end = sql!(
                "SELECT {key} FROM {name} t WHERE {key} >= {first}
                 ORDER BY {key} LIMIT 1 OFFSET {page_rows}",
                key,
                name = Sql::raw(table.name),
                first,
                page_rows,
            );
            let last = self.read_column(find_end).await?.pop().unwrap_or(i64::MAX);
            let is_in_page = sql!("{key} BETWEEN {first} AND {last}", key, first, last);
            self.check_rows(table, is_in_page, report).await?;
            match last.checked_add(1) {
                Some(next) => first = next,
                None => return Ok(()),
            }
        }
    }

    /// Reports, for each of the rows, the first rule that it breaks.
    async fn check_rows(
        &self,
        table: &Table,
        is_in_page: Sql,
        report: &mut CheckReport,
    ) -> Result<()> {
        #[derive(FromRow)]
        struct BrokenRow {
            subject: String,
            rule: i64,
        }

        let rules = (table.rules)();
        let mut cases = Sql::default();
        for (index, (_, is_broken)) in rules.iter().enumerate() {
            cases = cases.then(sql!(
                " WHEN {is_broken} THEN {index}",
                is_broken = is_broken.clone(),
                index = Sql::literal(index as i64),
            ));
        }
        let query = sql!(
            "SELECT subject, CAST(rule AS BIGINT) AS rule FROM (
                 SELECT CAST({subject} AS TEXT) AS subject, CASE {cases} END AS rule
                 FROM head h CROSS JOIN {name} t {joined} WHERE {is_in_page}
             ) checked
             WHERE rule IS NOT NULL LIMIT {FOUND_AT_ONCE}",
            subject = table.subject,
            cases,
            name = Sql::raw(table.name),
            joined = table.joined,
            is_in_page,
            FOUND_AT_ONCE,
        );
        for row in self.read::<BrokenRow>(query.plan_afresh()).await? {
            let (complaint, _) = rules[row.rule as usize];
            report.add(table.name, &format!("{} {complaint}", row.subject));
        }
        Ok(())
    }
}
