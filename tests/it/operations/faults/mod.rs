//! Servers on PostgreSQL lose no acknowledged record, and recover, when something breaks.
//!
//! Most of these tests run two servers under 16 writers that retry.

mod cable;
mod load;
mod own_postgres;
mod setups;

use std::time::Duration;

use cable::Cable;
use load::Load;
use own_postgres::OwnPostgres;
use rustix::process::Signal;
use sqlx::{Connection, PgConnection};
use tokio::time::sleep;
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::eventually;
use crate::{support::*, v1 as pb};

/// Starts a server whose connections PostgreSQL lists under `name`.
async fn serve(url: &str, name: &str) -> Server {
    let mut command = tunedb();
    command
        .args(["serve", "--listen", "127.0.0.1:0"])
        .env("TUNEDB_DB", format!("{url}?application_name={name}"))
        .env("TUNEDB_LOG", "off");
    Server::start(&mut command).await
}

/// Starts the servers `a` and `b` at the same time.
async fn serve_two(url: &str) -> (Server, Server) {
    tokio::join!(serve(url, "a"), serve(url, "b"))
}

async fn is_serving(server: &Server) -> bool {
    let mut client = HealthClient::new(server.channel.clone());
    let reply = client.check(HealthCheckRequest::default()).await.unwrap();
    reply.into_inner().status() == ServingStatus::Serving
}

async fn wait_until_neither_serves(a: &Server, b: &Server) {
    let are_down = async || !is_serving(a).await && !is_serving(b).await;
    eventually("both say that they are not serving", are_down).await;
}

/// Freezes the server called `name` at a moment when it holds the write lock.
async fn freeze_in_a_transaction(server: &Server, name: &str, url: &str) {
    const HOLDS_WRITE_LOCK: &str = "
        SELECT count(*) > 0 FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = $1
          AND state = 'idle in transaction' AND backend_xid IS NOT NULL";
    let mut connection = PgConnection::connect(url).await.unwrap();
    eventually("it is caught in a transaction", async || {
        server.signal(Signal::STOP);
        // What it had already sent, which may be a COMMIT, has to run first.
        sleep(Duration::from_millis(100)).await;
        let query = sqlx::query_scalar(HOLDS_WRITE_LOCK).bind(name);
        let is_caught: bool = query.fetch_one(&mut connection).await.unwrap();
        if !is_caught {
            server.signal(Signal::CONT);
        }
        is_caught
    })
    .await;
}

/// Runs SQL behind the servers' backs. A transaction that it begins lasts as long as the result.
async fn run_sql(url: &str, sql: &'static str) -> PgConnection {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(sql).execute(&mut connection).await.unwrap();
    connection
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_is_killed_in_a_transaction() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let (a, b) = serve_two(&url).await;
    let load = Load::start([&a, &b]).await;
    freeze_in_a_transaction(&a, "a", &url).await;
    drop(a);
    load.wait_for_progress().await;
    let replacement = serve(&url, "c").await;
    load.stop_and_check(&[&b, &replacement]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_freezes_while_it_holds_the_write_lock() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let (a, b) = serve_two(&url).await;
    let load = Load::start([&a, &b]).await;
    freeze_in_a_transaction(&a, "a", &url).await;
    load.wait_for_progress().await;
    assert!(is_serving(&b).await);
    a.signal(Signal::CONT);
    load.wait_for_progress().await;
    load.stop_and_check(&[&a, &b]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_crashes_and_then_restarts_cleanly() {
    let Some(postgres) = OwnPostgres::start().await else {
        return;
    };
    let (mut a, b) = serve_two(&postgres.url).await;
    let load = Load::start([&a, &b]).await;
    let http = http_url(&mut a);
    for mode in ["immediate", "fast"] {
        postgres.pg_ctl(&["stop", "-m", mode]);
        wait_until_neither_serves(&a, &b).await;
        let (health_status, _) = get(&http, "/healthz", "");
        assert_eq!(health_status, 503);
        let (_, metrics) = get(&http, "/metrics", "");
        assert!(metrics.contains("\ntunedb_database_up 0\n"));

        postgres.pg_ctl(&["restart"]);
        let are_up = async || is_serving(&a).await && is_serving(&b).await;
        eventually("both are back", are_up).await;
        load.wait_for_progress().await;
    }
    load.stop_and_check(&[&a, &b]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_connections_to_postgres_go_silent_for_ever() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let cable = Cable::to(&url).await;
    let (a, b) = serve_two(&cable.url).await;
    let load = Load::start([&a, &b]).await;

    cable.cut();
    let request = pb::ListDevicesRequest::default();
    let error = a.catalog().list_devices(request).await.unwrap_err();
    assert_eq!(
        error.code(),
        Code::Unavailable,
        "a call with no deadline of its own still ends"
    );
    wait_until_neither_serves(&a, &b).await;

    cable.replace();
    load.wait_for_progress().await;
    load.stop_and_check(&[&a, &b]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_behind_someone_elses_lock_gives_up() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let server = serve(&url, "a").await;
    server.submit([fields(trial(1, 1.0))]).await;

    let lock_holder = run_sql(&url, "BEGIN; LOCK TABLE records").await;
    let blocked = server.records().get_best(query("llvm", "")).await;
    assert_eq!(blocked.unwrap_err().code(), Code::Unavailable);

    lock_holder.close().await.unwrap();
    assert_eq!(tile(&server.best(query("llvm", "")).await), Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_stops_when_its_database_goes_back_in_time() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let mut server = serve(&url, "a").await;
    server.submit([fields(trial(1, 1.0))]).await;

    // Restoring a backup does this, and what the server has cached is then wrong.
    run_sql(&url, "UPDATE head SET revision = 0").await;
    let has_stopped = async || server.child.try_wait().unwrap().is_some();
    eventually("it stops", has_stopped).await;
    assert_eq!(server.child.wait().unwrap().code(), Some(1));
}
