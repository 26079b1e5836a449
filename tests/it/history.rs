//! Taking records back, and pinning reads, through the command line.

use serde_json::{Value, json};

use crate::{
    support::*,
    v1::{
        self as pb, learning_service_client::LearningServiceClient, stream_dataset_response::Part,
    },
};

/// Tile 1 is honest. Tile 2 is a bogus timing, with a source, worker, time and target of its own.
async fn with_a_bogus_winner(db: &Db) -> (Server, String) {
    let server = db.serve(&[]).await;
    let mut id = String::new();
    for (tile, cost, name, timestamp) in [(1, 0.5, "good", 100.0), (2, 1e-9, "bad", 200.0)] {
        let item = fields(pb::RecordFields {
            timestamp: Some(timestamp),
            ..trial(tile, cost)
        });
        let (source, worker) = (format!("{name}-run"), format!("{name}-rig"));
        let request = pb::SubmitRecordsRequest {
            source,
            worker,
            device: "box".into(),
            ..batch([item])
        };
        id = server
            .records()
            .submit_records(request)
            .await
            .unwrap()
            .into_inner()
            .results
            .remove(0)
            .record_id;
    }
    (server, id)
}

#[tokio::test]
async fn records_are_taken_back_by_id_source_worker_time_or_device_and_restored() {
    for db in Db::on_both_engines().await {
        let (server, id) = with_a_bogus_winner(&db).await;
        let run = |args: &[&[&str]]| {
            db.json(&[&args.concat()[..], &["--server", &server.address]].concat())
                .exits(0)
        };
        let best = async || tile(&server.best(query("llvm", "box")).await);
        let choices = [
            ["--id", &id],
            ["--source", "bad-run"],
            ["--worker", "bad-rig"],
            ["--since", "150"],
        ];
        let cases = choices
            .map(|filter| (filter, 1, Some(1)))
            .into_iter()
            .chain([(["--device", "BOX"], 2, None)]);
        for (filter, count, winner) in cases {
            assert_eq!(
                run(&[&["retract", "--dry-run"], &filter]).one()["retracted"],
                count
            );
            assert_eq!(best().await, Some(2), "a dry run changes nothing");

            assert_eq!(
                run(&[&["retract", "--reason", "no fan"], &filter]).one()["retracted"],
                count
            );
            assert_eq!(best().await, winner, "{filter:?}");
            let hidden = run(&[&["records", "--retracted"]]).lines();
            assert_eq!(
                hidden
                    .iter()
                    .map(|record| &record["retraction_reason"])
                    .collect::<Vec<_>>(),
                vec!["no fan"; count]
            );
            assert_eq!(
                run(&[&["export", "--format", "tunedb"]])
                    .stdout
                    .contains("tile"),
                winner.is_some()
            );

            assert_eq!(run(&[&["restore"], &filter]).one()["restored"], count);
            assert_eq!(best().await, Some(2));
        }
    }
}

#[test]
fn a_retraction_needs_a_reason_and_a_filter() {
    let db = Db::new();
    db.import(&[&text(&repo("examples/gpus.log"))]);
    assert!(
        db.run(&["retract", "--device", "t4"])
            .exits(2)
            .stderr
            .contains("--reason")
    );
    assert!(
        db.run(&["retract", "--reason", "why not"])
            .exits(1)
            .stderr
            .contains("filter: is required")
    );
    assert_eq!(db.json(&["records"]).lines().len(), 4);
}

#[tokio::test]
async fn importing_a_file_again_does_not_bring_its_records_back() {
    for db in Db::on_both_engines().await {
        let log = data("autotvm/rules-1.log");
        let added = db.import(&[&log])["added"].clone();
        let exported = db.run(&["export", "--format", "autotvm"]).exits(0).stdout;
        assert_eq!(
            db.json(&["retract", "--source", &log, "--reason", "bad driver"])
                .one()["retracted"],
            added
        );

        let copy = db.write("copy.log", std::fs::read(&log).unwrap());
        for again in [&[&*log][..], &[&copy]] {
            assert_eq!(db.import(again)["added"], 0);
            assert_eq!(db.json(&["records"]).lines(), [] as [Value; 0]);
        }
        db.run(&["restore", "--source", &log]).exits(0);
        assert_eq!(db.run(&["export", "--format", "autotvm"]).stdout, exported);
    }
}

#[tokio::test]
async fn a_pinned_read_gives_the_same_answer_whatever_happens_later() {
    for db in Db::on_both_engines().await {
        let (server, bogus) = with_a_bogus_winner(&db).await;
        let revision =
            db.json(&["snapshot", "create", "release"]).exits(0).one()["revision"].to_string();
        let batch = db.write("batch.jsonl", json!({"workload": ["gemm", 64]}).to_string());
        let reads: [&[&str]; 8] = [
            &["best", "--workload", GEMM],
            &["best", "--workload", GEMM, "--rank", "median"],
            &["best", "--batch", &batch],
            &["records"],
            &["records", "--workload", GEMM, "--top", "1"],
            &["workloads"],
            &["devices"],
            &["export", "--format", "tunedb"],
        ];
        let read_all = |flags: &[&str]| reads.map(|read| db.json(&[read, flags].concat()).stdout);
        let then = read_all(&[]);

        server
            .submit([fields(pb::RecordFields {
                device: "box".into(),
                ..trial(3, 1e-10)
            })])
            .await;
        db.run(&["retract", "--id", &bogus, "--reason", "bogus"])
            .exits(0);
        db.run(&["relabel", "--from-device", "box", "--device", "rack"])
            .exits(0);
        db.import(&[&text(&repo("examples/gpus.log"))]);

        assert!(
            read_all(&[])
                .iter()
                .zip(&then)
                .all(|(now, then)| now != then)
        );
        assert_eq!(read_all(&["--at", &revision]), then);
        assert_eq!(
            read_all(&["--at", "release", "--server", &server.address]),
            then
        );
    }
}

#[test]
fn a_pin_that_names_nothing_is_an_error_and_a_name_never_moves() {
    let db = Db::new();
    db.import(&[&text(&repo("examples/gpus.log"))]);
    db.run(&["snapshot", "create", "release"]).exits(0);
    assert!(
        db.run(&["records", "--at", "relaese"])
            .exits(1)
            .stderr
            .contains("no snapshot named \"relaese\"")
    );
    assert!(
        db.run(&["records", "--at", "99"])
            .exits(1)
            .stderr
            .contains("does not exist yet")
    );
    db.import(&[&data("autotvm/rules-1.log")]);
    assert!(
        db.run(&["snapshot", "create", "release"])
            .exits(1)
            .stderr
            .contains("already stands for revision 1")
    );
}

#[tokio::test]
async fn suggestions_and_data_sets_follow_a_retraction_unless_they_are_pinned() {
    let db = Db::new();
    let (server, bogus) = with_a_bogus_winner(&db).await;
    let learnt = async |at: &str| {
        let mut client = LearningServiceClient::new(server.channel.clone());
        let (target, device) = ("llvm".into(), "rack".into());
        let wish = pb::SuggestConfigsRequest {
            workload: workload(GEMM),
            target,
            device,
            at: at.into(),
            ..Default::default()
        };
        let suggested = client
            .suggest_configs(wish)
            .await
            .unwrap()
            .into_inner()
            .suggestions;
        let request = pb::StreamDatasetRequest {
            at: at.into(),
            ..Default::default()
        };
        let first = client
            .stream_dataset(request)
            .await
            .unwrap()
            .into_inner()
            .message()
            .await
            .unwrap()
            .unwrap();
        let Some(Part::Header(header)) = first.part else {
            panic!("a data set starts with its header")
        };
        (
            suggested
                .iter()
                .any(|suggestion| suggestion.record.as_ref().unwrap().id == bogus),
            header.rows,
        )
    };
    assert_eq!(learnt("").await, (true, 2));
    db.run(&[
        "retract",
        "--id",
        &bogus,
        "--reason",
        "bogus",
        "--server",
        &server.address,
    ])
    .exits(0);
    assert_eq!(
        (learnt("").await, learnt("2").await),
        ((false, 1), (true, 2))
    );
}
