//! Best-config queries over gRPC.

use std::path::Path;

use anyhow::Result;
use bytes::Bytes;
use prost::Message;

use crate::{
    Bench, Goal,
    load::{GET_BEST, LIST, Load, NO_OP, Outcome},
    process::{Server, median},
    row, v1 as pb, writes,
};

fn workload(key: &serde_json::Value) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        by: Some(pb::workload_ref::By::KeyJson(key.to_string())),
        ..Default::default()
    })
}

/// Each caller goes through the first `tasks` workloads, by key and target, in an order of its own.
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

pub fn get_best(server: &Server, requests: &[Vec<Bytes>], seconds: f64) -> Result<Outcome> {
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

pub fn top_ten(bench: &Bench, server: &Server) -> Result<Outcome> {
    let request = |number| {
        let filter = Some(pb::RecordFilter {
            workload: workload(&bench.logs.task(number).key),
            ..Default::default()
        });
        pb::ListRecordsRequest {
            filter,
            top: 10,
            ..Default::default()
        }
        .encode_to_vec()
        .into()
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
pub fn in_turns(a: impl Fn() -> Result<f64>, b: impl Fn() -> Result<f64>) -> Result<(f64, f64)> {
    let (a, b): (Vec<_>, Vec<_>) = (0..5).map(|_| (a(), b())).unzip();
    Ok((median(a)?, median(b)?))
}

/// `database` holds the first 1,000 tasks.
pub fn on_sqlite(bench: &Bench, database: &Path) -> Result<()> {
    let (many, nothing) = (queries(bench, 64, 1000), vec![vec![Bytes::new()]; 64]);
    let no_op = Load {
        method: NO_OP,
        requests: &nothing,
        repeat: true,
        connections: 4,
        seconds: 1.0,
        check: |reply| !reply.is_empty(),
    };
    for (work, flags, goal) in [
        ("cached", &[][..], 0.8),
        ("no answer cached", &["--cache-mib", "0"], 0.2),
    ] {
        let server = Server::start(database, flags)?;
        get_best(&server, &many, 0.5)?;
        let (best, no_op) = in_turns(
            || Ok(get_best(&server, &many, 1.0)?.calls_per_second),
            || Ok(no_op.run(&server.address)?.calls_per_second),
        )?;
        row(
            &format!("`GetBest`, 64 callers, 1M records, {work}"),
            (best, "/s"),
            (no_op, "/s, health check"),
            Goal::AtLeast(goal),
        );
    }

    let server = Server::start(database, &[])?;
    get_best(&server, &many, 0.5)?;
    for (work, requests, first_task) in [
        ("64 callers", &many[..], 10_000),
        ("1 caller", &many[..1], 20_000),
    ] {
        let idle = get_best(&server, requests, 3.0)?;
        let batches = writes::batches(bench, first_task, 64, 400);
        let (busy, ingest) = std::thread::scope(|scope| {
            let ingest = scope.spawn(|| writes::submit(&server, &batches, 3.0));
            (
                get_best(&server, requests, 3.0),
                ingest.join().expect("the writers do not panic"),
            )
        });
        let during = format!("ms, at {:.0} records/s", 64.0 * ingest?.calls_per_second);
        let work = format!("`GetBest` p99 during saturating ingest, {work}");
        row(
            &work,
            (busy?.percentile_ms(99), &during),
            (idle.percentile_ms(99), "ms, idle"),
            Goal::AtMost(3.0),
        );
    }
    Ok(())
}
