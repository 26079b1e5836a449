//! Tokens take effect when they are made and revoked, on both ports and on calls under way.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tonic::{Code, Request};

use super::{LOG, error_code, error_code_for, eventually, fails_with, make_token, run_on};
use crate::{support::*, v1 as pb};

const SERVER_INFO: &str = "/tunedb.v1.CatalogService/GetServerInfo";
const IMPORT_LOG: &str = "/tunedb.v1.RecordService/ImportLog";

#[tokio::test]
async fn a_running_server_follows_tokens_made_and_revoked_elsewhere() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let code = async |secret: &str| error_code(&server, SERVER_INFO, secret).await;
        let is_refused = async |secret: &str| code(secret).await == Some(Code::Unauthenticated);
        assert_eq!(code("").await, None, "it starts open");
        assert_eq!(code("left-over").await, None, "it starts open");

        let reader = make_token(&db, "read");
        eventually("it closes", async || is_refused("").await).await;
        let admin = make_token(&db, "admin").secret;
        assert_eq!(code(&admin).await, None, "a new token works at once");

        db.run(&["token", "revoke", &reader.id.to_uppercase()])
            .exits(0);
        eventually("it is refused", async || is_refused(&reader.secret).await).await;
        let revoke_itself = ["token", "revoke", &admin, "--token", &admin];
        run_on(&db, &server.address, &revoke_itself).exits(0);
        assert!(is_refused(&admin).await, "at once on its own server");
        assert!(
            is_refused("").await,
            "revoking every token does not open it"
        );

        let listed = db.json(&["token", "list"]).exits(0).lines();
        let roles: Vec<_> = listed.iter().map(|token| &token["role"]).collect();
        assert_eq!(roles, ["read", "admin"]);
        for token in &listed {
            assert!(token["revoke_time"].is_number());
            assert!(token.get("secret").is_none());
        }
        let unknown = db.run(&["token", "revoke", "0123456789ab"]);
        fails_with(unknown, "there is no token 0123456789ab");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn revoking_a_token_ends_its_open_stream() {
    let db = Db::new();
    let writer = make_token(&db, "write");
    let server = db.serve(&[]).await;
    // It sends more than one batch and then falls silent, so stored records show that it has begun.
    let log = fs::read(data(LOG)).unwrap().repeat(80);
    let request = |chunk: &[u8]| pb::ImportLogRequest {
        data: chunk.into(),
        ..Default::default()
    };
    let requests: Vec<_> = log.chunks(1 << 20).map(request).collect();
    let never_ending = stream::iter(requests).chain(stream::pending());

    let import = error_code_for(&server, IMPORT_LOG, &writer.secret, never_ending);
    let revoke = async {
        let has_records = async || !db.json(&["workloads"]).lines().is_empty();
        eventually("records arrive", has_records).await;
        db.run(&["token", "revoke", &writer.id]).exits(0);
    };
    let (code, ()) = tokio::join!(import, revoke);
    assert_eq!(code, Some(Code::Unauthenticated));
}

#[tokio::test]
async fn records_remember_their_token_and_can_be_retracted_by_it() {
    let db = Db::new();
    let writer = make_token(&db, "write");
    let admin = make_token(&db, "admin");
    let server = db.serve(&[]).await;
    let run = |secret: &str, args: &[&str]| {
        let mut command = db.command(args);
        command.args(["--json", "--server", &server.address]);
        Ran::of(command.env("TUNEDB_TOKEN", secret), b"")
    };
    let added = |report: Value| report["added"].as_u64().unwrap() as usize;

    // Our own format names each record's source. The token must still be that of the importer.
    let elsewhere = Db::new();
    elsewhere.import(&[&data(LOG)]);
    let export = elsewhere.run(&["export", "--format", "tunedb"]).exits(0);
    let file = elsewhere.write("all.jsonl", export.stdout);
    fails_with(run("", &["import", &file]), "needs a token");
    let imported = added(run(&writer.secret, &["import", &file]).exits(0).one());

    let mut request = Request::new(batch([fields(trial(1, 1.0))]));
    let lower_case_header = format!("bearer {}", writer.secret).parse().unwrap();
    request
        .metadata_mut()
        .insert("authorization", lower_case_header);
    server.records().submit_records(request).await.unwrap();
    let with_token = imported + 1;
    let without_token = added(db.import(&[&data("autotvm/rules-1.log")]));

    let records = run(&admin.secret, &["records"]).exits(0).lines();
    let count = |id: Value| {
        records
            .iter()
            .filter(|record| record["token_id"] == id)
            .count()
    };
    assert_eq!(count(json!(writer.id)), with_token);
    assert_eq!(count(Value::Null), without_token);

    let retract = ["retract", "--token-id", &writer.id, "--reason", "leaked"];
    fails_with(
        run(&writer.secret, &retract),
        "needs a token with the role admin",
    );
    let report = run(&admin.secret, &retract).exits(0).one();
    assert_eq!(report["retracted"], with_token);
    let left = run(&admin.secret, &["records"]).lines();
    assert_eq!(left.len(), without_token);
}

#[tokio::test]
async fn the_http_port_takes_a_token_as_a_password_or_as_a_bearer() {
    let db = Db::new();
    let mut server = db.serve(&[]).await;
    let url = http_url(&mut server);
    let status_of = |path: &str, authorization: &str| get(&url, path, authorization).0;
    assert_eq!(status_of("/metrics", ""), 200);

    let secret = make_token(&db, "read").secret;
    eventually("it closes", async || status_of("/metrics", "") == 401).await;
    let basic = |login: &str| format!("Basic {}", STANDARD.encode(login));
    let wrong_headers = [
        "",
        "Bearer nothing",
        "Basic !!!",
        &basic("me:nothing"),
        &secret,
    ];
    for path in ["/", "/metrics", "/no/such/page"] {
        for header in wrong_headers {
            let (status, response) = get(&url, path, header);
            let asks_for_login = status == 401 && response.contains("www-authenticate: Basic");
            assert!(asks_for_login, "{path} {header}: {response}");
        }
    }
    let right_headers = [
        format!("Bearer {secret}"),
        basic(&format!("me:{secret}")),
        basic(&format!(":{secret}")),
    ];
    for header in right_headers {
        assert_eq!(status_of("/metrics", &header), 200);
    }
    assert_eq!(status_of("/healthz", ""), 200);
}

#[tokio::test]
async fn with_no_token_it_listens_beyond_loopback_only_if_told_to() {
    let db = Db::new();
    for command in [
        ["serve", "--listen", "0.0.0.0:0", "--http", "off"],
        ["serve", "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0"],
    ] {
        let ran = fails_with(db.run(&command), "--insecure");
        assert_eq!(ran.stdout, "");
    }
    drop(db.serve(&["--http", "0.0.0.0:0", "--insecure"]).await);
    make_token(&db, "read");
    drop(db.serve(&["--http", "0.0.0.0:0"]).await);

    let server = db.serve(&["--insecure"]).await;
    let code = error_code(&server, SERVER_INFO, "").await;
    assert_eq!(
        code,
        Some(Code::Unauthenticated),
        "the flag does not undo tokens"
    );
}
