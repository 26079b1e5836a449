//! Two servers on PostgreSQL and 16 writers that retry, while something breaks.

mod rig;

use rig::{Cable, Load, OwnPostgres, is_serving};
use rustix::process::Signal;
use sqlx::{Connection, PgConnection};
use tonic::Code;

use super::*;
use crate::support::*;

async fn serve(url: &str, name: &str) -> Server {
    let url = format!("{url}?application_name={name}");
    Server::start(
        tunedb()
            .args(["serve", "--listen", "127.0.0.1:0"])
            .env("TUNEDB_DB", url)
            .env("TUNEDB_LOG", "off"),
    )
    .await
}

/// Stops the server called `name` at a moment when it holds the write lock.
async fn freeze_in_a_transaction(server: &Server, name: &str, url: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    let holds_lock =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1
                      AND state = 'idle in transaction' AND backend_xid IS NOT NULL";
    eventually("it is caught in a transaction", async || {
        server.signal(Signal::STOP);
        // What it had already sent, which may be a COMMIT, has to run first.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let caught = sqlx::query_scalar::<_, i64>(holds_lock)
            .bind(name)
            .fetch_one(&mut connection)
            .await
            .unwrap()
            > 0;
        if !caught {
            server.signal(Signal::CONT);
        }
        caught
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_is_killed_in_a_transaction() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let (a, b) = tokio::join!(serve(&url, "a"), serve(&url, "b"));
    let load = Load::start([&a, &b]).await;
    freeze_in_a_transaction(&a, "a", &url).await;
    drop(a);
    load.goes_on().await;
    load.check(&[&b, &serve(&url, "c").await]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_freezes_while_it_holds_the_write_lock() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let (a, b) = tokio::join!(serve(&url, "a"), serve(&url, "b"));
    let load = Load::start([&a, &b]).await;
    freeze_in_a_transaction(&a, "a", &url).await;
    load.goes_on().await;
    assert!(is_serving(&b).await);
    a.signal(Signal::CONT);
    load.goes_on().await;
    load.check(&[&a, &b]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_crashes_and_then_restarts_cleanly() {
    let Some(postgres) = OwnPostgres::start().await else {
        return;
    };
    let (mut a, b) = tokio::join!(serve(&postgres.url, "a"), serve(&postgres.url, "b"));
    let (load, http) = (Load::start([&a, &b]).await, http_url(&mut a));
    for mode in ["immediate", "fast"] {
        postgres.control(&["stop", "-m", mode]);
        eventually("both say so", async || {
            !is_serving(&a).await && !is_serving(&b).await
        })
        .await;
        assert_eq!(get(&http, "/healthz", "").0, 503);
        assert!(
            get(&http, "/metrics", "")
                .1
                .contains("\ntunedb_database_up 0\n")
        );
        postgres.control(&["restart"]);
        eventually("both are back", async || {
            is_serving(&a).await && is_serving(&b).await
        })
        .await;
        load.goes_on().await;
    }
    load.check(&[&a, &b]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_connections_to_postgres_go_silent_for_ever() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let cable = Cable::to(&url).await;
    let (a, b) = tokio::join!(serve(&cable.url, "a"), serve(&cable.url, "b"));
    let load = Load::start([&a, &b]).await;
    cable.cut();
    let hung = a
        .catalog()
        .list_devices(crate::v1::ListDevicesRequest::default())
        .await;
    assert_eq!(
        hung.unwrap_err().code(),
        Code::Unavailable,
        "a call with no deadline of its own still ends"
    );
    eventually("both say so", async || {
        !is_serving(&a).await && !is_serving(&b).await
    })
    .await;
    cable.replace();
    load.goes_on().await;
    load.check(&[&a, &b]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_behind_someone_elses_lock_gives_up() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let server = serve(&url, "a").await;
    server.submit([fields(trial(1, 1.0))]).await;
    let mut other = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK TABLE records")
        .execute(&mut other)
        .await
        .unwrap();
    assert_eq!(
        server
            .records()
            .get_best(query("llvm", ""))
            .await
            .unwrap_err()
            .code(),
        Code::Unavailable
    );
    other.close().await.unwrap();
    assert_eq!(tile(&server.best(query("llvm", "")).await), Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_stops_when_its_database_goes_back_in_time() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let mut server = serve(&url, "a").await;
    server.submit([fields(trial(1, 1.0))]).await;
    // As a restored backup does. What the server has cached no longer holds.
    let mut other = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql("UPDATE head SET revision = 0")
        .execute(&mut other)
        .await
        .unwrap();
    eventually("it stops", async || {
        server.child.try_wait().unwrap().is_some()
    })
    .await;
    assert_eq!(server.child.wait().unwrap().code(), Some(1));
}
