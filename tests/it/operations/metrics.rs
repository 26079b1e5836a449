//! What a server tells its operators: metrics, the log, and the HTTP port that it got.

use std::{fs, process::Command};

use super::{LOG, eventually, fails_with, serve_with_log};
use crate::{
    support::*,
    v1::{self as pb, fleet_service_client::FleetServiceClient},
};

/// Submits three records, gets two hits, a miss and an error, and registers a worker.
async fn make_some_calls(server: &Server) {
    let records = (0..3).map(|tile| fields(trial(tile, 1.0)));
    server.submit(records).await;
    for target in ["llvm", "llvm", "cuda"] {
        server.best(query(target, "")).await;
    }
    let empty_query = pb::GetBestRequest::default();
    server.records().get_best(empty_query).await.unwrap_err();

    let worker = pb::RegisterWorkerRequest {
        name: "rig".into(),
        timeout: 3600.0,
        ..Default::default()
    };
    let mut fleet = FleetServiceClient::new(server.channel.clone());
    fleet.register_worker(worker).await.unwrap();
}

/// The body of `/metrics`.
fn scrape(url: &str) -> String {
    let (_, response) = get(url, "/metrics", "");
    let (_, body) = response.split_once("\r\n\r\n").unwrap();
    body.to_owned()
}

fn value_of(series: &str, metrics: &str) -> Option<f64> {
    let prefix = format!("tunedb_{series} ");
    let value = metrics
        .lines()
        .find_map(|line| line.strip_prefix(&prefix))?;
    value.parse().ok()
}

#[tokio::test]
async fn metrics_count_what_happened_and_pass_promtool() {
    let db = Db::new();
    let mut server = db.serve(&[]).await;
    make_some_calls(&server).await;

    let url = http_url(&mut server);
    let metrics = scrape(&url);
    for (series, expected) in [
        (r#"calls_total{method="GetBest",code="ok"}"#, 3.0),
        (
            r#"calls_total{method="GetBest",code="invalid_argument"}"#,
            1.0,
        ),
        (r#"call_seconds_count{method="GetBest"}"#, 4.0),
        (r#"best_hits_total{match="unnamed"}"#, 2.0),
        (r#"best_misses_total{miss="other_targets"}"#, 1.0),
        ("commit_records_sum", 3.0),
        ("commit_seconds_count", 1.0),
        (r#"workers{state="alive"}"#, 1.0),
        (r#"workers{state="silent"}"#, 0.0),
        ("revision", 1.0),
        ("database_up", 1.0),
    ] {
        let value = value_of(series, &metrics);
        assert_eq!(value, Some(expected), "{series} in\n{metrics}");
    }

    // Misses are counted in the background, so the queue may take a moment to empty.
    let is_empty = async || scrape(&url).contains("\ntunedb_queued_writes 0\n");
    eventually("the queue is empty", is_empty).await;

    if Command::new("promtool").arg("--version").output().is_err() {
        skip("promtool is not on PATH");
        return;
    }
    let mut promtool = Command::new("promtool");
    Ran::of(promtool.args(["check", "metrics"]), metrics.as_bytes()).exits(0);
}

#[tokio::test]
async fn logs_can_be_json() {
    let db = Db::new();
    let flags = ["--log-format", "json", "--import", &data(LOG)];
    let server = serve_with_log(&db, "tunedb=debug", &flags).await;
    server.best(query("llvm", "")).await;
    assert!(server.stop().await.success());

    let lines = json_lines(&fs::read_to_string(db.path("log")).unwrap());
    for line in &lines {
        for member in ["timestamp", "level", "message"] {
            assert!(line[member].is_string(), "{line}");
        }
    }
    let has_call = lines
        .iter()
        .any(|line| line["method"] == "GetBest" && line["code"] == "ok");
    assert!(has_call, "{lines:?}");

    let no_such_port = "127.0.0.1:99999";
    let failed = db.run(&["serve", "--log-format", "json", "--listen", no_such_port]);
    assert_eq!(json_lines(&failed.exits(1).stderr)[0]["level"], "ERROR");
}

#[tokio::test]
async fn only_an_http_port_that_was_asked_for_can_clash() {
    let db = Db::new();
    // The default HTTP port is tried only beside a fixed gRPC port. The server takes "00" for a
    // fixed one, while the system still picks one that is free.
    let command = ["serve", "--listen", "127.0.0.1:00"];
    let mut first = Server::start(&mut db.command(&command)).await;
    let mut second = Server::start(&mut db.command(&command)).await;
    let urls = [http_url(&mut first), http_url(&mut second)];
    assert_ne!(urls[0], urls[1]);
    for url in &urls {
        let (status, _) = get(url, "/healthz", "");
        assert_eq!(status, 200);
    }

    let taken = urls[0].strip_prefix("http://").unwrap();
    let clash = db.run(&["serve", "--listen", "127.0.0.1:0", "--http", taken]);
    fails_with(clash, &format!("cannot listen on {taken}"));
}
