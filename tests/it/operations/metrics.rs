use std::process::Command;

use super::*;
use crate::{
    support::*,
    v1::{self as pb, fleet_service_client::FleetServiceClient},
};

#[tokio::test]
async fn metrics_count_what_happened_and_pass_promtool() {
    let db = Db::new();
    let mut server = db.serve(&[]).await;
    server
        .submit((0..3).map(|tile| fields(trial(tile, 1.0))))
        .await;
    for target in ["llvm", "llvm", "cuda"] {
        server.best(query(target, "")).await;
    }
    server
        .records()
        .get_best(pb::GetBestRequest::default())
        .await
        .unwrap_err();
    let worker = pb::RegisterWorkerRequest {
        name: "rig".into(),
        timeout: 3600.0,
        ..Default::default()
    };
    FleetServiceClient::new(server.channel.clone())
        .register_worker(worker)
        .await
        .unwrap();

    let url = http_url(&mut server);
    let response = get(&url, "/metrics", "").1;
    let text = response.split_once("\r\n\r\n").unwrap().1;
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
        let value = text.lines().find_map(|line| {
            line.strip_prefix(&format!("tunedb_{series} "))?
                .parse()
                .ok()
        });
        assert_eq!(value, Some(expected), "{series} in\n{text}");
    }

    // The counts of misses are written in the background, so the queue is empty only sooner or later.
    eventually("the queue is empty", async || {
        get(&url, "/metrics", "")
            .1
            .contains("\ntunedb_queued_writes 0\n")
    })
    .await;

    if Command::new("promtool").arg("--version").output().is_err() {
        return skip("promtool is not on the PATH");
    }
    Ran::of(
        Command::new("promtool").args(["check", "metrics"]),
        text.as_bytes(),
    )
    .exits(0);
}

#[tokio::test]
async fn logs_can_be_json() {
    let db = Db::new();
    let server = serve_with_log(
        &db,
        "tunedb=debug",
        &["--log-format", "json", "--import", &data(LOG)],
    )
    .await;
    server.best(query("llvm", "")).await;
    assert!(server.stop().await.success());
    let lines = json_lines(&std::fs::read_to_string(db.path("log")).unwrap());
    assert!(lines.iter().all(|line| {
        ["timestamp", "level", "message"]
            .iter()
            .all(|key| line[key].is_string())
    }));
    assert!(
        lines
            .iter()
            .any(|line| line["method"] == "GetBest" && line["code"] == "ok"),
        "{lines:?}"
    );

    let failed = db
        .run(&[
            "serve",
            "--log-format",
            "json",
            "--listen",
            "127.0.0.1:99999",
        ])
        .exits(1);
    assert_eq!(json_lines(&failed.stderr)[0]["level"], "ERROR");
}

#[tokio::test]
async fn only_an_http_port_that_was_asked_for_can_clash() {
    let db = Db::new();
    let mut servers = Vec::new();
    for _ in 0..2 {
        // A fixed gRPC port, so that the usual HTTP port is tried. "00" is a free one that does not look it.
        servers.push(Server::start(&mut db.command(&["serve", "--listen", "127.0.0.1:00"])).await);
    }
    let urls: Vec<String> = servers.iter_mut().map(http_url).collect();
    assert!(urls[0] != urls[1] && urls.iter().all(|url| get(url, "/healthz", "").0 == 200));
    let taken = urls[0].strip_prefix("http://").unwrap();
    fails_with(
        db.run(&["serve", "--listen", "127.0.0.1:0", "--http", taken]),
        &format!("cannot listen on {taken}"),
    );
}
