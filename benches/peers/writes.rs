//! Durable writes from 16 gRPC clients.

use anyhow::{Context, Result};
use bytes::Bytes;
use prost::Message;

use crate::{
    Bench, Goal,
    load::{Load, Outcome, SUBMIT},
    logs::TRIALS,
    peers,
    process::Server,
    reads, row, v1 as pb,
};

pub const CLIENTS: u64 = 16;

/// `calls` requests of `size` native lines for each client, which tunes its own workloads one after another.
pub fn batches(bench: &Bench, first_task: u64, size: usize, calls: usize) -> Vec<Vec<Bytes>> {
    let of_client = |client: u64| {
        let mut lines = (0..)
            .map(|turn| first_task + client + turn * CLIENTS)
            .flat_map(|number| {
                let (task, mut random) =
                    (bench.logs.task(number), fastrand::Rng::with_seed(number));
                (0..TRIALS).map(move |_| task.line(&mut random))
            });
        let item = |line| pb::SubmitItem {
            record: Some(pb::submit_item::Record::Line(line)),
            ..Default::default()
        };
        let request = |_| {
            let items = lines.by_ref().take(size).map(item).collect();
            pb::SubmitRecordsRequest {
                items,
                source: format!("run-{client}"),
                ..Default::default()
            }
            .encode_to_vec()
            .into()
        };
        (0..calls).map(request).collect()
    };
    (0..CLIENTS).map(of_client).collect()
}

pub fn submit(server: &Server, requests: &[Vec<Bytes>], seconds: f64) -> Result<Outcome> {
    let check = |reply| {
        let added = |result: &pb::ItemResult| result.outcome() == pb::Outcome::Added;
        pb::SubmitRecordsResponse::decode(reply).is_ok_and(|reply| reply.results.iter().all(added))
    };
    Load {
        method: SUBMIT,
        requests,
        repeat: false,
        connections: requests.len(),
        seconds,
        check,
    }
    .run(&server.address)
}

/// Records a second, over about five seconds.
fn rate(bench: &Bench, server: &Server, first_task: u64, size: usize) -> Result<f64> {
    let requests = batches(bench, first_task, size, if size == 1 { 5000 } else { 500 });
    Ok(size as f64 * submit(server, &requests, 5.0)?.calls_per_second)
}

pub fn on_sqlite(bench: &Bench) -> Result<()> {
    let line = bench.logs.task(0).line(&mut fastrand::Rng::with_seed(0));
    let single = (
        rate(
            bench,
            &Server::start(bench.path("single.sqlite"), &[])?,
            0,
            1,
        )?,
        "records/s",
    );
    let work = "16 clients, one record a call";
    row(
        work,
        single,
        (peers::optuna(bench)?, "/s, Optuna's proxy on SQLite"),
        Goal::AtLeast(100.0),
    );
    row(
        work,
        single,
        (peers::redis(bench, 1, line.len())?, "/s, Redis"),
        Goal::None,
    );

    let batched = (
        rate(
            bench,
            &Server::start(bench.path("batched.sqlite"), &[])?,
            0,
            64,
        )?,
        "records/s",
    );
    row(
        "16 clients, 64 records a call",
        batched,
        (peers::redis(bench, 64, line.len())?, "/s, pipelined Redis"),
        Goal::AtLeast(0.5),
    );
    Ok(())
}

pub fn on_postgres(bench: &Bench) -> Result<()> {
    let url = std::env::var("TUNEDB_TEST_POSTGRES")
        .context("run this through scripts/bench, which starts PostgreSQL")?;
    let url = peers::new_postgres_database(&url)?;
    let (postgres, sqlite) = (
        Server::start(&url, &[])?,
        Server::start(bench.path("beside-postgres.sqlite"), &[])?,
    );
    let ours = rate(bench, &postgres, 0, 64)?;
    rate(bench, &sqlite, 0, 64)?;

    // Or PostgreSQL would do this by itself during the reads, on the same cores.
    peers::psql(&url, "VACUUM ANALYZE")?;
    let queries = reads::queries(bench, 64, CLIENTS);
    let cached = |server| Ok(reads::get_best(server, &queries, 1.0)?.calls_per_second);
    let (on_postgres, on_sqlite) = reads::in_turns(|| cached(&postgres), || cached(&sqlite))?;
    row(
        "PostgreSQL: `GetBest`, 64 callers, cached",
        (on_postgres, "/s"),
        (on_sqlite, "/s on SQLite"),
        Goal::AtLeast(0.95),
    );
    drop((postgres, sqlite));

    let pgbench = peers::pgbench(bench, &url)?;
    row(
        "PostgreSQL: 16 clients, 64 records a call",
        (ours, "records/s"),
        (pgbench, "/s, pgbench"),
        Goal::AtLeast(0.5),
    );
    Ok(())
}
