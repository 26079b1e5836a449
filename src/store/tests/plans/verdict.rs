//! Holds the plans of recorded operations to the rules.

use std::fmt;

use itertools::Itertools;
use sqlx::AnyConnection;

use super::{
    operation::Operation,
    postgres_planner::{self, PlanKind},
    rules::{Fault, Plan},
    sqlite_planner,
};
use crate::store::{
    Location,
    location::Engine,
    tests::{open, recording::Statement},
};

#[derive(Debug, PartialEq)]
pub enum Problem {
    NoStatements,
    Read(String, Fault),
    UnusedIndex(&'static str),
    UnusedException(&'static str),
}

pub struct Complaint {
    pub operation: &'static str,
    pub problem: Problem,
    /// Where it was found, with the statement and its plan.
    details: String,
}

impl fmt::Display for Complaint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (operation, details) = (self.operation, &self.details);
        write!(formatter, "== {operation}: {:?} {details}", self.problem)
    }
}

/// One of the ways in which an engine may plan.
enum View<'a> {
    Sqlite(&'a sqlite_planner::Planner),
    Postgres(&'a postgres_planner::Planner, PlanKind),
}

/// Everything that is wrong with the operations' plans. It changes PostgreSQL's statistics.
pub async fn complaints(location: &Location, operations: &[Operation]) -> Vec<Complaint> {
    // A connection of the store has the store's settings. A new one has no plans in its cache.
    let store = open(location.clone()).await;
    let connection = &mut *store.reader().await.unwrap();
    let mut found = Vec::new();
    if location.engine() == Engine::Sqlite {
        let planner = sqlite_planner::Planner::new(connection).await;
        for operation in operations {
            found.extend(View::Sqlite(&planner).judge(connection, operation).await);
        }
        return found;
    }
    let planner = postgres_planner::Planner::new(connection).await;
    for kind in [PlanKind::Custom, PlanKind::Generic] {
        let view = View::Postgres(&planner, kind);
        for operation in operations {
            found.extend(view.judge(connection, operation).await);
        }
    }
    found
}

impl View<'_> {
    async fn judge(&self, connection: &mut AnyConnection, operation: &Operation) -> Vec<Complaint> {
        let engine = Engine::of(connection);
        let mut found = Vec::new();
        let mut complain = |problem, details: &str| {
            found.push(Complaint {
                operation: operation.name,
                problem,
                details: format!("on {self}\n{details}"),
            });
        };
        if operation.statements.is_empty() {
            complain(Problem::NoStatements, "");
        }

        let mut unused_indexes = operation.indexes.clone();
        let mut unused_exceptions = operation.exceptions.iter().collect_vec();
        let mut all_reads = Vec::new();
        for statement in &operation.statements {
            let plan = self.plan(connection, statement).await;
            for read in &plan.reads {
                all_reads.push(read.to_string());
                unused_indexes.retain(|index| !read.seeks(index));
                let Some(fault) = read.fault(&operation.paged_tables) else {
                    continue;
                };
                unused_exceptions.retain(|exception| !exception.covers(read, fault, engine));
                let mut exceptions = operation.exceptions.iter();
                if !exceptions.any(|exception| exception.covers(read, fault, engine)) {
                    let text = statement.text.split_whitespace().join(" ");
                    let details = format!("{text:.2000}\n{}", plan.text);
                    complain(Problem::Read(read.to_string(), fault), &details);
                }
            }
        }

        let all_reads = all_reads.iter().unique().join(", ");
        println!("{} on {self}: {all_reads}", operation.name);
        for index in unused_indexes {
            complain(Problem::UnusedIndex(index), &all_reads);
        }
        // SQLite's version is fixed. Another version of PostgreSQL may not need an exception.
        for exception in unused_exceptions {
            if engine == Engine::Sqlite && exception.is_for_sqlite_too {
                complain(Problem::UnusedException(exception.reason), &all_reads);
            }
        }
        found
    }

    async fn plan(&self, connection: &mut AnyConnection, statement: &Statement) -> Plan {
        match *self {
            Self::Sqlite(planner) => planner.plan(connection, statement).await,
            Self::Postgres(planner, kind) if statement.stays_prepared => {
                planner.plan(connection, statement, kind).await
            }
            Self::Postgres(planner, _) => {
                planner.plan(connection, statement, PlanKind::Custom).await
            }
        }
    }
}

impl fmt::Display for View<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sqlite(_) => write!(formatter, "SQLite"),
            Self::Postgres(_, kind) => write!(formatter, "PostgreSQL ({kind:?} plan)"),
        }
    }
}
