//! A release 1 database is upgraded whole or not at all, and never under a process that uses it.

use std::{fs, process::Command, time::Duration};

use futures_util::future::join_all;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tonic::Code;

use super::{eventually, fails_with, postgres, serve_with_log};
use crate::support::*;

const RELEASE_1_SCHEMA: i64 = 3;
/// What release 1 asks every 50 ms.
const RELEASE_1_POLL: &str = "SELECT revision FROM head";

/// The file is as a server leaves it: with a WAL, which a backup does not have.
async fn released_sqlite() -> Db {
    let db = Db::new();
    fs::copy(repo("tests/releases/1/tunedb.sqlite"), &db.location).unwrap();
    run_once(&db, "PRAGMA journal_mode = WAL").await;
    db
}

async fn released_postgres() -> Option<Db> {
    let db = postgres().await?;
    let mut psql = Command::new("psql");
    psql.args(["--quiet", "--set", "ON_ERROR_STOP=1", "--file"]);
    psql.arg(repo("tests/releases/1/postgres.sql"));
    Ran::of(psql.arg(&db.location), b"").exits(0);
    Some(db)
}

async fn released_on_both_engines() -> Vec<Db> {
    let mut databases = vec![released_sqlite().await];
    databases.extend(released_postgres().await);
    databases
}

async fn run(connection: &mut AnyConnection, statements: &str) -> sqlx::Result<()> {
    let statements = sqlx::raw_sql(AssertSqlSafe(statements));
    statements.execute(connection).await.map(drop)
}

async fn run_once(db: &Db, statements: &str) {
    let mut connection = db.connect().await;
    run(&mut connection, statements).await.unwrap();
    connection.close().await.unwrap();
}

async fn schema_version(db: &Db) -> i64 {
    let query = "SELECT max(version) FROM _sqlx_migrations";
    db.rows::<(i64,)>(query).await[0].0
}

/// Polls as an idle server of release 1 does, after `settings`, until the task is aborted.
async fn keep_polling(db: &Db, settings: &str, poll: &'static str) -> tokio::task::JoinHandle<()> {
    let mut connection = db.connect().await;
    run(&mut connection, settings).await.unwrap();
    run(&mut connection, poll).await.unwrap();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            run(&mut connection, poll).await.unwrap();
        }
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn no_command_upgrades_under_an_older_server_even_a_frozen_one() {
    for db in released_on_both_engines().await {
        let mut frozen_server = db.connect().await;
        run(&mut frozen_server, RELEASE_1_POLL).await.unwrap();

        for command in [&["devices"][..], &["serve", "--listen", "127.0.0.1:0"]] {
            let ran = fails_with(db.run(command), "needs an upgrade from schema version 3");
            fails_with(ran, "stop every older tunedb server");
        }
        assert_eq!(schema_version(&db).await, RELEASE_1_SCHEMA);

        frozen_server.close().await.unwrap();
        let ran = db.run(&["devices"]).exits(0);
        assert!(ran.stderr.contains("from schema version 3 to"), "{ran:?}");
        assert_eq!(db.run(&["devices"]).exits(0).stderr, "");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn on_postgres_only_the_users_of_this_schema_stop_an_upgrade() {
    let Some(db) = released_postgres().await else {
        return;
    };
    let other_schema = "CREATE SCHEMA other; SET search_path = other;
                        CREATE TABLE head (revision BIGINT)";
    let neighbour = keep_polling(&db, other_schema, RELEASE_1_POLL).await;
    let mut person = db.connect().await;
    run(&mut person, "SELECT count(*) FROM records")
        .await
        .unwrap();

    let server = keep_polling(&db, "SET search_path = public", RELEASE_1_POLL).await;
    fails_with(db.run(&["devices"]), "in pg_stat_activity");
    server.abort();

    run(&mut person, "BEGIN; SELECT 1 FROM head").await.unwrap();
    fails_with(db.run(&["devices"]), "in use by an open transaction");
    assert_eq!(schema_version(&db).await, RELEASE_1_SCHEMA);

    run(&mut person, "COMMIT").await.unwrap();
    db.run(&["devices"]).exits(0);
    assert!(schema_version(&db).await > RELEASE_1_SCHEMA);
    assert!(!neighbour.is_finished());
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_start_together_on_an_old_database_all_come_up() {
    for db in released_on_both_engines().await {
        let (released,) = db.rows::<(i64,)>(RELEASE_1_POLL).await[0];

        let servers = join_all((0..6).map(|_| db.serve(&[]))).await;

        assert_eq!(servers.len(), 6);
        let log = "SELECT revision, token_id, action FROM revisions WHERE time IS NOT NULL";
        let upgrade = (released + 1, String::new(), "upgrade".to_owned());
        assert_eq!(db.rows::<(i64, String, String)>(log).await, [upgrade]);
    }
}

#[tokio::test]
async fn an_upgrade_that_fails_halfway_changes_nothing() {
    for db in released_on_both_engines().await {
        let released = db.rows::<(i64,)>(RELEASE_1_POLL).await;
        // The upgrade makes a table of this name after it has changed much else.
        run_once(&db, "CREATE TABLE revisions (mine BIGINT)").await;

        fails_with(db.run(&["devices"]), "cannot upgrade");

        assert_eq!(schema_version(&db).await, RELEASE_1_SCHEMA);
        assert_eq!(db.rows::<(i64,)>(RELEASE_1_POLL).await, released);
        run_once(&db, "DROP TABLE revisions").await;
        db.run(&["devices"]).exits(0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_or_a_copy_leaves_an_old_database_as_it_is() {
    let db = released_sqlite().await;
    let mut server = db.connect().await;
    run(&mut server, RELEASE_1_POLL).await.unwrap();

    let backup = Db::new();
    db.run(&["backup", &backup.location]).exits(0);
    assert_eq!(schema_version(&backup).await, RELEASE_1_SCHEMA);
    let records = backup.json(&["records"]).exits(0).lines();
    assert!(!records.is_empty());

    if let (Some(empty), Some(used)) = (postgres().await, released_postgres().await) {
        fails_with(db.run(&["copy", "--to", &used.location]), "is not empty");
        assert_eq!(schema_version(&used).await, RELEASE_1_SCHEMA);
        db.run(&["copy", "--to", &empty.location]).exits(0);
        assert_eq!(empty.json(&["records"]).exits(0).lines(), records);
    }
    assert_eq!(schema_version(&db).await, RELEASE_1_SCHEMA);
}

#[tokio::test]
async fn release_1_cannot_write_to_an_upgraded_database() {
    const START_REVISION: &str = "UPDATE head SET revision = revision + 1, last_seq = last_seq + 1";
    const WRITER_SETTINGS: &str =
        "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '10s'";
    let assert_refused = async |connection: &mut AnyConnection, statement: &str| {
        let error = run(connection, statement).await.unwrap_err().to_string();
        assert!(error.contains("a newer tunedb has upgraded"), "{error}");
    };

    let file = released_sqlite().await;
    file.run(&["devices"]).exits(0);
    assert_refused(&mut file.connect().await, START_REVISION).await;

    let Some(db) = released_postgres().await else {
        return;
    };
    db.run(&["devices"]).exits(0);
    let mut writer = db.connect().await;
    run(&mut writer, WRITER_SETTINGS).await.unwrap();
    assert_refused(&mut writer, START_REVISION).await;
    for table in ["snapshots", "tokens", "workers", "misses", "jobs"] {
        assert_refused(&mut writer, &format!("DELETE FROM {table}")).await;
    }
    // A person's session is not release 1's.
    run_once(&db, "DELETE FROM misses").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_meets_a_newer_schema_stores_nothing_and_stops() {
    for db in Db::on_both_engines().await {
        let mut server = serve_with_log(&db, "off", &[]).await;
        server.submit([fields(trial(1, 1.0))]).await;

        run_once(
            &db,
            "UPDATE _sqlx_migrations SET version = 9000 WHERE version = 1",
        )
        .await;

        let late = batch([fields(trial(2, 1.0))]);
        let refusal = server.records().submit_records(late).await.unwrap_err();
        // The server may be gone already, and a broken connection has no reason.
        if let Some(reason) = refusal.metadata().get("tunedb-reason") {
            assert_eq!(refusal.code(), Code::Unavailable, "{reason:?}");
        }
        let has_ended = async || server.child.try_wait().unwrap().is_some();
        eventually("the server stops", has_ended).await;
        assert_eq!(server.child.wait().unwrap().code(), Some(1));
        let log = fs::read_to_string(db.path("log")).unwrap();
        assert!(
            log.contains("upgraded the database to schema version 9000"),
            "{log}"
        );
        assert_eq!(
            db.rows::<(i64,)>("SELECT count(*) FROM records").await,
            [(1,)]
        );
    }
}
