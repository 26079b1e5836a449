//! Times best-config queries over gRPC, on an idle server and during writes.

use std::{path::Path, thread};

use anyhow::Result;
use bytes::Bytes;
use prost::Message;

use crate::{
    Bench,
    load::{CallTimes, GET_BEST, LIST, Load, NO_OP},
    process::{Server, median},
    table::{Goal, figure, row},
    v1 as pb, writes,
};

fn workload(key: &serde_json::Value) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        by: Some(pb::workload_ref::By::KeyJson(key.to_string())),
        ..Default::default()
    })
}

/// The requests of each caller. It asks about the first `tasks` workloads, in an order of its own.
pub fn queries(bench: &Bench, callers: u64, tasks: u64) -> Vec<Vec<Bytes>> {
    let query = |number| {
        let task = bench.logs.task(number);
        pb::GetBestRequest {
            workload: workload(&task.key),
            target: task.target.into(),
            ..Default::default()
        }
    };
    let all: Vec<Bytes> = (0..tasks)
        .map(|number| query(number).encode_to_vec().into())
        .collect();
    let shuffled = |seed| {
        let mut own = all.clone();
        fastrand::Rng::with_seed(seed).shuffle(&mut own);
        own
    };
    (0..callers).map(shuffled).collect()
}

pub fn get_best(server: &Server, requests: &[Vec<Bytes>], seconds: f64) -> Result<CallTimes> {
    let check = |reply| pb::GetBestResponse::decode(reply).is_ok_and(|answer| answer.found());
    Load {
        method: GET_BEST,
        requests,
        repeat: true,
        connections: requests.len().min(4),
        seconds,
        check,
    }
    .run(&server.address)
}

pub fn top_ten(bench: &Bench, server: &Server) -> Result<CallTimes> {
    let request = |number| {
        let filter = Some(pb::RecordFilter {
            workload: workload(&bench.logs.task(number).key),
            ..Default::default()
        });
        let request = pb::ListRecordsRequest {
            filter,
            top: 10,
            ..Default::default()
        };
        request.encode_to_vec().into()
    };
    let check =
        |reply| pb::ListRecordsResponse::decode(reply).is_ok_and(|page| page.records.len() == 10);
    Load {
        method: LIST,
        requests: &[(0..100).map(request).collect()],
        repeat: true,
        connections: 1,
        seconds: 1.5,
        check,
    }
    .run(&server.address)
}

/// The medians of two measurements, taken in turns so that a busy moment hits both.
pub fn in_turns(
    first: impl Fn() -> Result<f64>,
    second: impl Fn() -> Result<f64>,
) -> Result<(f64, f64)> {
    let mut first_samples = Vec::new();
    let mut second_samples = Vec::new();
    for _ in 0..5 {
        first_samples.push(first()?);
        second_samples.push(second()?);
    }
    Ok((median(first_samples), median(second_samples)))
}

/// `database` holds the first 1,000 tasks.
pub fn on_sqlite(bench: &Bench, database: &Path) -> Result<()> {
    let callers = queries(bench, 64, 1000);

    let cached = Server::start(database, &[])?;
    against_health_check("cached", cached, &callers, Goal::AtLeast(0.8))?;
    let uncached = Server::start(database, &["--cache-mib", "0"])?;
    against_health_check("no answer cached", uncached, &callers, Goal::AtLeast(0.2))?;

    let server = Server::start(database, &[])?;
    warm_up(&server, &callers)?;
    during_ingest(bench, "64 callers", &server, &callers, 10_000)?;
    during_ingest(bench, "1 caller", &server, &callers[..1], 20_000)
}

fn warm_up(server: &Server, callers: &[Vec<Bytes>]) -> Result<()> {
    get_best(server, callers, 0.5)?;
    Ok(())
}

/// Compares the rate of queries with that of a call that does nothing, and then ends the server.
fn against_health_check(
    case: &str,
    server: Server,
    callers: &[Vec<Bytes>],
    goal: Goal,
) -> Result<()> {
    let health_checks = Load {
        method: NO_OP,
        requests: &vec![vec![Bytes::new()]; callers.len()],
        repeat: true,
        connections: 4,
        seconds: 1.0,
        check: |reply| !reply.is_empty(),
    };
    warm_up(&server, callers)?;
    let (query_rate, health_check_rate) = in_turns(
        || Ok(get_best(&server, callers, 1.0)?.calls_per_second),
        || Ok(health_checks.run(&server.address)?.calls_per_second),
    )?;
    row(
        &format!("`GetBest`, 64 callers, 1M records, {case}"),
        figure(query_rate, "/s"),
        figure(health_check_rate, "/s, health check"),
        goal,
    );
    Ok(())
}

/// Compares the slowest queries with and without writers, which start at `first_task`.
fn during_ingest(
    bench: &Bench,
    case: &str,
    server: &Server,
    callers: &[Vec<Bytes>],
    first_task: u64,
) -> Result<()> {
    const BATCH_RECORDS: usize = 64;
    const SECONDS: f64 = 3.0;
    let idle = get_best(server, callers, SECONDS)?;
    let batches = writes::batches(bench, first_task, BATCH_RECORDS, 400);
    let (busy, ingest) = thread::scope(|scope| {
        let writers = scope.spawn(|| writes::submit(server, &batches, SECONDS));
        let busy = get_best(server, callers, SECONDS);
        (busy, writers.join().expect("the writers do not panic"))
    });
    let ingest_rate = BATCH_RECORDS as f64 * ingest?.calls_per_second;
    row(
        &format!("`GetBest` p99 during saturating ingest, {case}"),
        figure(
            busy?.percentile_ms(99),
            &format!("ms, at {ingest_rate:.0} records/s"),
        ),
        figure(idle.percentile_ms(99), "ms, idle"),
        Goal::AtMost(3.0),
    );
    Ok(())
}
