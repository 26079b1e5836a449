//! `tunedb check`: verifies a database, and names what is wrong with it.

use std::io;

use serde_json::json;

use super::{
    Backend, Exit, ignore_broken_pipe, json,
    output::{self, count},
};
use crate::{
    service,
    store::{self, OpenError},
    wire::pb,
};

/// Verify the database; servers may go on using it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb check --db backup.sqlite
  tunedb check --server tunedb.internal:50051

The exit status is 3 if anything is wrong.")]
pub struct Args {}

pub async fn run(backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let report = match backend.connect().await {
        Ok(client) => {
            let request = pb::CheckDatabaseRequest {};
            client.admin().check_database(request).await?.into_inner()
        }
        Err(error) if is_damage(&error) => unopened(&error),
        Err(error) => return Err(error),
    };
    if as_json {
        ignore_broken_pipe(print_json(&report))?;
    } else {
        ignore_broken_pipe(print_text(&report))?;
    }
    Ok(Exit::incomplete_if(report.problem_count() > 0))
}

/// Whether a database failed to open because of what it holds, and not of where or how it is kept.
fn is_damage(error: &anyhow::Error) -> bool {
    let cause = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(OpenError::Foreign(_)), _) => return true,
        (Some(OpenError::Failed { cause, .. } | OpenError::Upgrade { cause, .. }), _) => cause,
        (_, Some(service::Error::Store(cause))) => cause,
        _ => return false,
    };
    matches!(cause, store::Error::Damaged(_) | store::Error::Broken(_))
}

fn unopened(error: &anyhow::Error) -> pb::CheckDatabaseResponse {
    let problem = pb::DatabaseProblem {
        table: "file".into(),
        reason: output::explain(error),
    };
    pb::CheckDatabaseResponse {
        problem_count: Some(1),
        problems: vec![problem],
        records: Some(0),
        revision: None,
    }
}

fn print_json(report: &pb::CheckDatabaseResponse) -> io::Result<()> {
    let problems = report.problems.iter();
    let problems = problems.map(|it| json!({"table": it.table, "reason": it.reason}));
    json::print(&json!({
        "ok": report.problem_count() == 0,
        "revision": report.revision,
        "records": report.records(),
        "problem_count": report.problem_count(),
        "problems": Vec::from_iter(problems),
    }))
}

fn print_text(report: &pb::CheckDatabaseResponse) -> io::Result<()> {
    for problem in &report.problems {
        output::line(format_args!("{}: {}", problem.table, problem.reason))?;
    }
    let records = count(report.records(), "record");
    let (found, listed) = (report.problem_count(), report.problems.len() as u64);
    let problems = count(found, "problem");
    output::line(match found {
        0 => format!("ok: {records} at revision {}", report.revision()),
        _ if found > listed => format!("failed: {problems}, of which the first {listed} are shown"),
        _ => format!("failed: {problems}"),
    })
}
