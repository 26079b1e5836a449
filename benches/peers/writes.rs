//! Times durable writes from 16 gRPC clients, on SQLite and on PostgreSQL.

use std::env;

use anyhow::{Context, Result};
use bytes::Bytes;
use prost::Message;

use crate::{
    Bench,
    load::{CallTimes, Load, SUBMIT},
    peers,
    process::Server,
    reads,
    table::{Goal, figure, row},
    v1 as pb,
};

pub const CLIENTS: u64 = 16;

/// For each client, `calls` requests of `size` lines. A client tunes its own tasks in turn.
pub fn batches(bench: &Bench, first_task: u64, size: usize, calls: usize) -> Vec<Vec<Bytes>> {
    let of_client = |client: u64| {
        let own_tasks = (first_task + client..).step_by(CLIENTS as usize);
        let mut lines = own_tasks.flat_map(|number| bench.logs.trials(number));
        (0..calls)
            .map(|_| request(client, lines.by_ref().take(size)))
            .collect()
    };
    (0..CLIENTS).map(of_client).collect()
}

fn request(client: u64, lines: impl Iterator<Item = String>) -> Bytes {
    let item = |line| pb::SubmitItem {
        record: Some(pb::submit_item::Record::Line(line)),
        ..Default::default()
    };
    let request = pb::SubmitRecordsRequest {
        items: lines.map(item).collect(),
        source: format!("run-{client}"),
        ..Default::default()
    };
    request.encode_to_vec().into()
}

pub fn submit(server: &Server, requests: &[Vec<Bytes>], seconds: f64) -> Result<CallTimes> {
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

/// Records a second, in calls of `size` records to an empty database, over about five seconds.
fn rate(bench: &Bench, server: &Server, size: usize) -> Result<f64> {
    let calls = if size == 1 { 5000 } else { 500 };
    let requests = batches(bench, 0, size, calls);
    Ok(size as f64 * submit(server, &requests, 5.0)?.calls_per_second)
}

pub fn on_sqlite(bench: &Bench) -> Result<()> {
    let line_bytes = bench.logs.trials(0).next().context("no trials")?.len();
    // Each server has ended before its peers are measured.
    let our_rate = |database: &str, size| -> Result<f64> {
        let server = Server::start(bench.path(database), &[])?;
        rate(bench, &server, size)
    };

    let work = "16 clients, one record a call";
    let single = figure(our_rate("single.sqlite", 1)?, "records/s");
    let optuna = figure(peers::optuna(bench)?, "/s, Optuna's proxy on SQLite");
    row(work, single, optuna, Goal::AtLeast(150.0));
    let redis = figure(peers::redis(bench, 1, line_bytes)?, "/s, Redis");
    row(work, single, redis, Goal::None);

    let work = "16 clients, 64 records a call";
    let batched = figure(our_rate("batched.sqlite", 64)?, "records/s");
    let redis = figure(peers::redis(bench, 64, line_bytes)?, "/s, pipelined Redis");
    row(work, batched, redis, Goal::AtLeast(1.0));
    Ok(())
}

pub fn on_postgres(bench: &Bench) -> Result<()> {
    let server_url = env::var("TUNEDB_TEST_POSTGRES")
        .context("run this through scripts/bench, which starts PostgreSQL")?;
    let url = peers::new_postgres_database(&server_url)?;
    let postgres = Server::start(&url, &[])?;
    let sqlite = Server::start(bench.path("beside-postgres.sqlite"), &[])?;
    let write_rate = rate(bench, &postgres, 64)?;
    // This only fills the SQLite database, so that both have records to read.
    rate(bench, &sqlite, 64)?;

    // Without this, PostgreSQL would vacuum by itself during the reads, on the same cores.
    peers::psql(&url, "VACUUM ANALYZE")?;
    let queries = reads::queries(bench, 64, CLIENTS);
    let read_rate = |server| Ok(reads::get_best(server, &queries, 1.0)?.calls_per_second);
    let (on_postgres, on_sqlite) = reads::in_turns(|| read_rate(&postgres), || read_rate(&sqlite))?;
    row(
        "PostgreSQL: `GetBest`, 64 callers, cached",
        figure(on_postgres, "/s"),
        figure(on_sqlite, "/s on SQLite"),
        Goal::AtLeast(0.95),
    );
    drop(postgres);
    drop(sqlite);

    row(
        "PostgreSQL: 16 clients, 64 records a call",
        figure(write_rate, "records/s"),
        figure(peers::pgbench(bench, &url)?, "/s, pgbench"),
        Goal::AtLeast(0.5),
    );
    Ok(())
}
