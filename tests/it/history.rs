//! Records can be taken back and restored, and a pinned read never changes.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{
    support::*,
    v1::{
        self as pb, learning_service_client::LearningServiceClient, stream_dataset_response::Part,
    },
};

const HONEST_TILE: u64 = 1;
const BOGUS_TILE: u64 = 2;

/// Starts a server with two records on the device `box`, and gives the id of the bogus one.
///
/// That one wins. It has a source, a worker and a time of its own.
async fn with_a_bogus_winner(db: &Db) -> (Server, String) {
    let server = db.serve(&[]).await;
    submit_run(&server, "good", trial(HONEST_TILE, 0.5), 100.0).await;
    let bogus_id = submit_run(&server, "bad", trial(BOGUS_TILE, 1e-9), 200.0).await;
    (server, bogus_id)
}

/// Submits a trial from the source `NAME-run` and the worker `NAME-rig`, and gives its id.
async fn submit_run(server: &Server, name: &str, mut sent: pb::RecordFields, time: f64) -> String {
    sent.timestamp = Some(time);
    let request = pb::SubmitRecordsRequest {
        source: format!("{name}-run"),
        worker: format!("{name}-rig"),
        device: "box".into(),
        ..batch([fields(sent)])
    };
    let reply = server.records().submit_records(request).await.unwrap();
    reply.into_inner().results.remove(0).record_id
}

fn import_example(db: &Db) {
    db.import(&[&text(&repo("examples/gpus.log"))]);
}

#[track_caller]
fn assert_refused(db: &Db, args: &[&str], exit_code: i32, message: &str) {
    let stderr = db.run(args).exits(exit_code).stderr;
    assert!(stderr.contains(message), "{stderr}");
}

/// Retracts what `filter` chooses and restores it. Meanwhile, the tile `winner` must win.
async fn retract_and_restore(
    db: &Db,
    server: &Server,
    filter: [&str; 2],
    count: usize,
    winner: Option<u64>,
) {
    let run = |command: &[&str], filter: &[&str]| {
        let args = [command, filter, &["--server", &server.address]].concat();
        db.json(&args).exits(0)
    };
    let best_tile = async || tile(&server.best(query("llvm", "box")).await);

    let rehearsed = run(&["retract", "--dry-run"], &filter).one();
    assert_eq!(rehearsed["retracted"], count);
    let unchanged = best_tile().await;
    assert_eq!(unchanged, Some(BOGUS_TILE), "a dry run changes nothing");

    let retracted = run(&["retract", "--reason", "no fan"], &filter).one();
    assert_eq!(retracted["retracted"], count);
    assert_eq!(best_tile().await, winner, "{filter:?}");

    let hidden = run(&["records", "--retracted"], &[]).lines();
    let reasons = hidden.iter().map(|record| &record["retraction_reason"]);
    assert_eq!(reasons.collect_vec(), vec!["no fan"; count]);
    let exported = run(&["export", "--format", "tunedb"], &[]).stdout;
    assert_eq!(exported.contains("tile"), winner.is_some());

    assert_eq!(run(&["restore"], &filter).one()["restored"], count);
    assert_eq!(best_tile().await, Some(BOGUS_TILE));
}

#[tokio::test]
async fn records_are_taken_back_by_id_source_worker_time_or_device_and_restored() {
    for db in Db::on_both_engines().await {
        let (server, bogus_id) = with_a_bogus_winner(&db).await;
        for only_bogus in [
            ["--id", &bogus_id],
            ["--source", "bad-run"],
            ["--worker", "bad-rig"],
            ["--since", "150"],
        ] {
            retract_and_restore(&db, &server, only_bogus, 1, Some(HONEST_TILE)).await;
        }
        retract_and_restore(&db, &server, ["--device", "BOX"], 2, None).await;
    }
}

#[test]
fn a_retraction_needs_a_reason_and_a_filter() {
    let db = Db::new();
    import_example(&db);

    let no_reason = ["retract", "--device", "t4"];
    assert_refused(&db, &no_reason, 2, "--reason");
    let no_filter = ["retract", "--reason", "why not"];
    assert_refused(&db, &no_filter, 1, "filter: is required");
    assert_eq!(db.json(&["records"]).lines().len(), 4);
}

#[tokio::test]
async fn importing_a_file_again_does_not_bring_its_records_back() {
    let export = ["export", "--format", "autotvm"];
    let log = data("autotvm/rules-1.log");
    for db in Db::on_both_engines().await {
        let imported = db.import(&[&log]);
        let exported = db.run(&export).exits(0).stdout;
        let retracted = db.json(&["retract", "--source", &log, "--reason", "bad driver"]);
        assert_eq!(retracted.one()["retracted"], imported["added"]);

        let copy = db.write("copy.log", fs::read(&log).unwrap());
        for file in [&log, &copy] {
            assert_eq!(db.import(&[file])["added"], 0);
            assert_eq!(db.json(&["records"]).lines(), Vec::<Value>::new());
        }

        db.run(&["restore", "--source", &log]).exits(0);
        assert_eq!(db.run(&export).stdout, exported);
    }
}

/// The output of each command that can be pinned, when it is run with `flags`.
fn read_all(db: &Db, flags: &[&str]) -> [String; 8] {
    let queries = db.write("batch.jsonl", json!({"workload": ["gemm", 64]}).to_string());
    let commands: [&[&str]; 8] = [
        &["best", "--workload", GEMM],
        &["best", "--workload", GEMM, "--rank", "median"],
        &["best", "--batch", &queries],
        &["records"],
        &["records", "--workload", GEMM, "--top", "1"],
        &["workloads"],
        &["devices"],
        &["export", "--format", "tunedb"],
    ];
    commands.map(|command| db.json(&[command, flags].concat()).stdout)
}

#[tokio::test]
async fn a_pinned_read_gives_the_same_answer_whatever_happens_later() {
    for db in Db::on_both_engines().await {
        let (server, bogus_id) = with_a_bogus_winner(&db).await;
        let snapshot = db.json(&["snapshot", "create", "release"]).exits(0).one();
        let revision = snapshot["revision"].to_string();
        let before = read_all(&db, &[]);

        let faster = pb::RecordFields {
            device: "box".into(),
            ..trial(3, 1e-10)
        };
        server.submit([fields(faster)]).await;
        let retract = ["retract", "--id", &bogus_id, "--reason", "bogus"];
        db.run(&retract).exits(0);
        let relabel = ["relabel", "--from-device", "box", "--device", "rack"];
        db.run(&relabel).exits(0);
        import_example(&db);

        for (after, before) in read_all(&db, &[]).iter().zip(&before) {
            assert_ne!(after, before, "every read that is not pinned has changed");
        }
        assert_eq!(read_all(&db, &["--at", &revision]), before);
        let by_name_on_server = ["--at", "release", "--server", &server.address];
        assert_eq!(read_all(&db, &by_name_on_server), before);
    }
}

#[test]
fn a_pin_that_names_nothing_is_an_error_and_a_name_never_moves() {
    let db = Db::new();
    import_example(&db);
    let create = ["snapshot", "create", "release"];
    db.run(&create).exits(0);

    let mistyped = ["records", "--at", "relaese"];
    assert_refused(&db, &mistyped, 1, "no snapshot named \"relaese\"");
    assert_refused(&db, &["records", "--at", "99"], 1, "does not exist yet");

    db.import(&[&data("autotvm/rules-1.log")]);
    assert_refused(&db, &create, 1, "already stands for revision 1");
}

/// Whether a record is among the suggestions for another device.
async fn is_suggested(server: &Server, record_id: &str, at: &str) -> bool {
    let request = pb::SuggestConfigsRequest {
        workload: workload(GEMM),
        target: "llvm".into(),
        device: "rack".into(),
        at: at.into(),
        ..Default::default()
    };
    let mut client = LearningServiceClient::new(server.channel.clone());
    let reply = client.suggest_configs(request).await.unwrap();
    let mut suggestions = reply.into_inner().suggestions.into_iter();
    suggestions.any(|suggestion| suggestion.record.unwrap().id == record_id)
}

async fn data_set_rows(server: &Server, at: &str) -> u64 {
    let request = pb::StreamDatasetRequest {
        at: at.into(),
        ..Default::default()
    };
    let mut client = LearningServiceClient::new(server.channel.clone());
    let mut parts = client.stream_dataset(request).await.unwrap().into_inner();
    let first = parts.message().await.unwrap().unwrap();
    let Some(Part::Header(header)) = first.part else {
        panic!("a dataset starts with its header")
    };
    header.rows
}

#[tokio::test]
async fn suggestions_and_data_sets_follow_a_retraction_unless_they_are_pinned() {
    let db = Db::new();
    let (server, bogus_id) = with_a_bogus_winner(&db).await;
    assert!(is_suggested(&server, &bogus_id, "").await);
    assert_eq!(data_set_rows(&server, "").await, 2);

    let retract = ["retract", "--id", &bogus_id, "--reason", "bogus"];
    let on_server = ["--server", &server.address];
    db.run(&[&retract[..], &on_server].concat()).exits(0);
    assert!(!is_suggested(&server, &bogus_id, "").await);
    assert_eq!(data_set_rows(&server, "").await, 1);

    let before_retraction = "2";
    assert!(is_suggested(&server, &bogus_id, before_retraction).await);
    assert_eq!(data_set_rows(&server, before_retraction).await, 2);
}
