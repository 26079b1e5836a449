//! Holds the plan of each hot statement to rules, on both engines.
//!
//! Each operation runs through the API on a filled database, and the statements that it ran are
//! explained with their own values. So a statement that is new or rewritten is checked as it is.
//!
//! A table that grows must be read through an index that bounds the read, or a page at a time in an
//! index's order. An operation lists the indexes that it must use, the tables that it pages, and
//! its exceptions, which have reasons. `--nocapture` shows what each one reads.

mod contents;
mod exceptions;
mod fleet;
mod lists;
mod lookups;
mod operation;
mod postgres_planner;
mod rules;
mod sqlite_planner;
mod streams;
mod verdict;
mod writes;

use itertools::Itertools;

use self::{
    operation::{Api, Operations, operation},
    rules::Fault,
    verdict::{Problem, complaints},
};
use super::{on_both_engines, recording::Recording};
use crate::store::{
    Store,
    location::Engine,
    sql::{Sql, sql},
};

fn operations_on(store: &Store) -> Operations {
    Operations {
        location: store.location().clone(),
        recorded: Vec::new(),
    }
}

async fn execute(store: &Store, statement: Sql) {
    let connection = &mut *store.writers.acquire().await.unwrap();
    statement.execute(connection).await.unwrap();
}

async fn no_hot_statement_reads_more_as_its_tables_grow(store: Store) {
    let mut operations = operations_on(&store);
    Box::pin(contents::fill(store.location())).await;
    Box::pin(lookups::record(&mut operations)).await;
    Box::pin(lists::record(&mut operations)).await;
    Box::pin(streams::record(&mut operations)).await;
    Box::pin(fleet::record(&mut operations)).await;
    Box::pin(writes::record(&mut operations)).await;

    let found = complaints(store.location(), &operations.recorded).await;
    assert!(found.is_empty(), "\n{}", found.iter().join("\n"));

    // The first operation is the plainest lookup. It must not pass without its index.
    execute(&store, sql!("DROP INDEX workloads_by_lookup")).await;
    let found = complaints(store.location(), &operations.recorded[..1]).await;
    let problems = found.iter().map(|found| &found.problem).collect_vec();
    assert!(problems.contains(&&Problem::UnusedIndex("workloads(lookup)")));
    assert!(problems.iter().any(|it| matches!(it, Problem::Read(..))));
}

async fn each_rule_tells_a_good_plan_from_a_bad_one(store: Store) {
    use Fault::*;

    for statement in [
        "CREATE TABLE things (id BIGINT PRIMARY KEY, state BIGINT, size BIGINT, weight BIGINT)",
        "CREATE INDEX things_by_state ON things (state, size)",
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999)
         INSERT INTO things SELECT n, n % 200, n, n FROM numbers",
    ] {
        execute(&store, Sql::raw(statement)).await;
    }
    // Without an index, SQLite builds one for a join. PostgreSQL scans.
    let unindexed_join = match store.location.engine() {
        Engine::Sqlite => AutomaticIndex,
        Engine::Postgres => WholeTable,
    };
    let join = "LEFT JOIN things u ON u.weight = t.size WHERE t.id BETWEEN 1 AND 40";
    let (paged, unpaged): (&[&str], &[&str]) = (&["things"], &[]);
    let cases = [
        ("WHERE id = 7", unpaged, None),
        ("WHERE state = 1 AND size = 7", unpaged, None),
        ("WHERE id BETWEEN 7 AND 9", unpaged, None),
        ("WHERE id > 7 ORDER BY id LIMIT 5", paged, None),
        ("WHERE weight = 7", paged, Some(WholeTable)),
        ("WHERE size = 7", paged, Some(WholeTable)),
        ("WHERE weight = 7 LIMIT 1", unpaged, Some(WholeTable)),
        ("WHERE id > 990 ORDER BY id", paged, Some(OpenRange)),
        ("WHERE state = 1", paged, Some(OpenRange)),
        ("ORDER BY weight LIMIT 5", paged, Some(SortedPage)),
        (join, paged, Some(unindexed_join)),
    ];

    let mut operations = operations_on(&store);
    let recording = Recording::start();
    for (clauses, tables, _) in cases {
        execute(
            &store,
            Sql::raw(format!("SELECT * FROM things t {clauses}")),
        )
        .await;
        operations.add(operation(clauses).pages(tables), recording.take());
    }
    operations.add(operation("nothing"), recording.take());

    let found = complaints(store.location(), &operations.recorded).await;
    let problems_of = |name| {
        let own = found.iter().filter(move |found| found.operation == name);
        own.map(|found| &found.problem)
    };
    for (clauses, _, expected) in cases {
        let faults = problems_of(clauses).map(|problem| match problem {
            Problem::Read(_, fault) => *fault,
            other => panic!("{other:?}"),
        });
        assert_eq!(
            faults.dedup().collect_vec(),
            expected.as_slice(),
            "{clauses}"
        );
    }
    assert_eq!(problems_of("nothing").next(), Some(&Problem::NoStatements));
}

/// The earlier records fill more than a page.
async fn a_short_file_does_not_read_all_that_its_name_once_held(store: Store) {
    let api = Box::pin(Api::start(store.location())).await;
    api.import(contents::LOG, 0..5100).await;
    api.begin_here();

    assert_eq!(api.import(contents::LOG, 6000..6001).await.added, 2);

    let statements = api.recording.take();
    let texts = statements.iter().map(|statement| &statement.text);
    let pages = texts.filter(|text| text.starts_with("SELECT seq, source, line"));
    assert_eq!(pages.count(), 1);
    api.service.stop().await;
}

on_both_engines!(
    a_short_file_does_not_read_all_that_its_name_once_held,
    no_hot_statement_reads_more_as_its_tables_grow,
    each_rule_tells_a_good_plan_from_a_bad_one,
);
