//! An operation of the API, what is expected of its plans, and how its statements are recorded.

use itertools::Itertools;

use super::exceptions::Exception;
use crate::{
    client::Client,
    grpc,
    service::Service,
    store::{
        Location,
        tests::{
            open,
            recording::{Recording, Statement},
        },
    },
};

#[derive(Default)]
pub struct Operation {
    pub name: &'static str,
    pub indexes: Vec<&'static str>,
    pub paged_tables: Vec<&'static str>,
    pub exceptions: Vec<Exception>,
    pub statements: Vec<Statement>,
}

pub fn operation(name: &'static str) -> Operation {
    Operation {
        name,
        ..Operation::default()
    }
}

impl Operation {
    /// Each of these must be used. An index is given by its table and its leading columns.
    pub fn seeks(mut self, indexes: &[&'static str]) -> Self {
        self.indexes.extend(indexes);
        self
    }

    /// It may walk these tables, in the order of an index and up to a limit.
    pub fn pages(mut self, tables: &[&'static str]) -> Self {
        self.paged_tables.extend(tables);
        self
    }

    pub fn except(mut self, exceptions: &[Exception]) -> Self {
        self.exceptions.extend(exceptions);
        self
    }
}

/// A service that has just started, so that no cache hides a statement.
pub struct Api {
    pub client: Client,
    pub service: Service,
    pub recording: Recording,
}

impl Api {
    pub async fn start(location: &Location) -> Self {
        let store = open(location.clone()).await;
        let service = Service::start(store, 1).await.unwrap();
        Self {
            client: Client::in_process(grpc::routes(&service)),
            service,
            recording: Recording::start(),
        }
    }

    /// Leaves out the statements so far, which only prepared for the operation.
    pub fn begin_here(&self) {
        self.recording.take();
    }
}

/// The operations that have been run on one database.
pub struct Operations {
    pub location: Location,
    pub recorded: Vec<Operation>,
}

impl Operations {
    pub async fn record(&mut self, operation: Operation, calls: impl AsyncFnOnce(&Api)) {
        let api = Box::pin(Api::start(&self.location)).await;
        Box::pin(calls(&api)).await;
        // Stopping writes what was counted in memory.
        api.service.stop().await;
        self.add(operation, api.recording.take());
    }

    /// Of statements that differ only in their values, it keeps the first and the last.
    pub fn add(&mut self, mut operation: Operation, statements: Vec<Statement>) {
        let with_plans = || statements.iter().filter(|statement| has_plan(statement));
        let firsts = with_plans().unique_by(|statement| &statement.text);
        let lasts = with_plans().rev().unique_by(|statement| &statement.text);
        let kept = firsts.chain(lasts);
        let kept = kept.unique_by(|statement| std::ptr::from_ref(*statement));
        operation.statements = kept.cloned().collect();
        self.recorded.push(operation);
    }
}

fn has_plan(statement: &Statement) -> bool {
    let verb = statement.text.split_whitespace().next().unwrap_or_default();
    !["PRAGMA", "SET", "SAVEPOINT", "RELEASE", "ROLLBACK", "LOCK"].contains(&verb)
}
