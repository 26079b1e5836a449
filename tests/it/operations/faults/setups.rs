//! PostgreSQL as it is set up elsewhere: with TLS, with timeouts, read-only, or not in UTF-8.

use std::{fs, process::Command};

use futures_util::future::join_all;
use serde_json::Value;
use sqlx::{Connection, PgConnection};

use super::{OwnPostgres, run_sql, serve};
use crate::{
    operations::{eventually, fails_with, health_of, tls::certify, wait_for_fault},
    support::*,
};

fn psql(url: &str, args: &[&str]) {
    let mut psql = Command::new("psql");
    psql.args(["--quiet", "--set", "ON_ERROR_STOP=1"]);
    Ran::of(psql.args(args).arg(url), b"").exits(0);
}

async fn refusal_of_a_write(server: &Server) -> String {
    let request = batch([fields(trial(9, 9.0))]);
    let refusal = server.records().submit_records(request).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::Unavailable, "{refusal}");
    refusal.message().into()
}

#[tokio::test]
async fn only_the_named_authority_is_trusted() {
    let Some(postgres) = OwnPostgres::start().await else {
        return;
    };
    let db = Db::new();
    certify(&db, "signer", &["server"]);
    certify(&db, "other", &[]);
    for (from, to) in [("server.pem", "server.crt"), ("server.key", "server.key")] {
        let pem = fs::read_to_string(db.path(from)).unwrap();
        postgres.add_file(to, pem.trim_start_matches('\u{feff}'));
    }
    run_sql(&postgres.url, "ALTER SYSTEM SET ssl = on").await;
    postgres.pg_ctl(&["restart"]);
    db.run(&["token", "create", "--role", "read"]).exits(0);
    let log = text(&repo("examples/gpus.log"));

    for (query, named_by_variable, connects) in [
        ("sslmode=verify-full&sslrootcert=signer.pem", "", true),
        ("sslmode=verify-full", "", true),
        ("sslrootcert=system", "", true),
        ("sslmode=require", "signer.pem", true),
        ("sslmode=verify-full&sslrootcert=other.pem", "", false),
        ("sslmode=require&sslrootcert=other.pem", "", false),
        ("sslmode=verify-full", "other.pem", false),
        ("sslmode=require", "other.pem", false),
    ] {
        let url = format!("{}?{query}", postgres.url);
        let run = |args: &[&str]| {
            let mut command = db.command(args);
            // The signer is among the system's authorities, in both of the ways that it can be.
            command
                .env("SSL_CERT_FILE", "signer.pem")
                .env("SSL_CERT_DIR", ".")
                .env("HOME", ".")
                .env("PGSSLROOTCERT", named_by_variable);
            Ran::of(&mut command, b"")
        };
        let import = run(&["import", &log, "--db", &url]);
        if connects {
            import.exits(0);
        } else {
            fails_with(import, "UnknownIssuer");
            fails_with(run(&["copy", "--to", &url]), "UnknownIssuer");
            let serve = run(&["serve", "--listen", "127.0.0.1:0", "--db", &url]);
            fails_with(serve, "UnknownIssuer");
        }
    }
}

#[tokio::test]
async fn no_call_fails_after_idle_sessions_were_ended() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let server = serve(&url, "a&options=-c%20idle_session_timeout%3D700").await;
    server.submit([fields(trial(1, 1.0))]).await;
    let list_at_once = || join_all((0..8).map(|_| server.list(Default::default())));
    list_at_once().await;

    let count = "SELECT count(*) FROM pg_stat_activity
                 WHERE datname = current_database() AND application_name = 'a'";
    let mut connection = PgConnection::connect(&url).await.unwrap();
    eventually("only the polling session is left", async || {
        let sessions = sqlx::query_scalar::<_, i64>(count);
        sessions.fetch_one(&mut connection).await.unwrap() <= 1
    })
    .await;

    server.submit([fields(trial(2, 1.0))]).await;
    assert!(list_at_once().await.iter().all(|list| list.len() == 2));
}

#[tokio::test]
async fn a_standby_answers_and_takes_writes_once_it_is_promoted() {
    let Some(postgres) = OwnPostgres::start().await else {
        return;
    };
    let db = Db::new();
    let demoted = serve(&postgres.url, "a").await;
    demoted.submit([fields(trial(1, 1.0))]).await;
    postgres.add_file("standby.signal", "");
    postgres.pg_ctl(&["restart"]);

    let server = serve(&postgres.url, "b").await;
    assert_eq!(tile(&server.best(query("llvm", "")).await), Some(1));
    assert!(refusal_of_a_write(&server).await.contains("is read-only"));
    let health = health_of(&db, &server);
    assert_eq!(health["serving"], true);
    assert_eq!(health["read_only_cause"], "it is a standby");
    let miss = db.json(&["best", "--workload", "[1]", "--db", &postgres.url]);
    assert_eq!(miss.exits(3).stderr, "");
    wait_for_fault(&db, &demoted, "writes_fail".into()).await;

    postgres.pg_ctl(&["promote"]);
    server.submit([fields(trial(2, 1.0))]).await;
    wait_for_fault(&db, &demoted, Value::Null).await;
}

#[tokio::test]
async fn a_role_that_only_reads_is_answered_but_cannot_upgrade() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let db = Db::new();
    let role = format!("reader_{:x}", fastrand::u64(..));
    let make_role = format!("CREATE ROLE {role} LOGIN IN ROLE pg_read_all_data");
    psql(&url, &["--command", &make_role]);
    psql(
        &url,
        &["--file", &text(&repo("tests/releases/1/postgres.sql"))],
    );
    let readers_url = url.replace("postgres@", &format!("{role}@"));
    let list = |url: &str| db.json(&["records", "--db", url]);

    fails_with(
        list(&readers_url),
        "needs an upgrade, but this role may only read it",
    );
    let records = list(&url).exits(0).lines();

    assert_eq!(list(&readers_url).exits(0).lines(), records);
    let write = db.run(&["snapshot", "create", "new", "--db", &readers_url]);
    fails_with(write, "does not allow its role this");
    let server = serve(&readers_url, "a").await;
    assert_eq!(
        health_of(&db, &server)["read_only_cause"],
        "this role may only read it"
    );
}

#[tokio::test]
async fn a_new_database_must_be_in_utf8_but_an_old_one_still_opens() {
    let Some(admin) = fresh_postgres().await else {
        return;
    };
    let (db, url) = (Db::new(), format!("{admin}_ascii"));
    let name = url.rsplit('/').next().unwrap();
    let create = format!("CREATE DATABASE {name} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0");
    psql(&admin, &["--command", &create]);
    let log = text(&repo("examples/gpus.log"));

    fails_with(db.run(&["import", &log, "--db", &url]), "tunedb needs UTF8");

    psql(
        &url,
        &["--file", &text(&repo("tests/releases/1/postgres.sql"))],
    );
    let listed = db.json(&["records", "--db", &url]).exits(0);
    assert!(
        listed.stderr.contains("encoding is SQL_ASCII"),
        "{listed:?}"
    );
    assert!(!listed.lines().is_empty());
}
