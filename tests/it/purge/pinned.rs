//! After a purge, a read of an earlier revision gives its old answer or an error.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tonic::{Code, Status, Streaming};

use super::*;
use crate::v1::{self as pb, purge_records_request::Unwanted};

const PATIENCE: Duration = Duration::from_secs(60);

/// Every command that reads records, but for `--at`.
const READS: [&[&str]; 9] = [
    &["best", "--workload", GEMM],
    &["best", "--workload", GEMM, "--rank", "median"],
    &["best", "--workload", GEMM, "--rank", "stable"],
    &["records", "--workload", GEMM],
    &["export", "--format", "tunedb", "--source", "good"],
    &["export", "--format", "tunedb", "--best", "--rank", "stable"],
    &["dataset", "--format", "csv", "-o", "rows.csv"],
    &["profile"],
    &["suggest", "--workload", GEMM, "--device", "new"],
];
const COUNTS: [&[&str]; 2] = [&["devices"], &["workloads"]];

fn read_at(db: &Db, read: &[&str], at: &str) -> Ran {
    db.json(&[read, &["--at", at]].concat())
}

#[track_caller]
fn assert_gone(ran: Ran) {
    let stderr = ran.exits(1).stderr;
    assert!(stderr.contains("have been purged"), "{stderr}");
}

#[track_caller]
fn assert_purged(status: &Status) {
    assert_eq!(status.code(), Code::OutOfRange, "{status:?}");
    assert_eq!(status.metadata().get("tunedb-reason").unwrap(), "PURGED");
}

async fn purge_through(server: &Server, unwanted: Unwanted) -> u64 {
    let request = pb::PurgeRecordsRequest {
        unwanted: Some(unwanted),
        ..Default::default()
    };
    let mut admin = pb::admin_service_client::AdminServiceClient::new(server.channel.clone());
    let reply = admin.purge_records(request).await.unwrap();
    reply.into_inner().purged()
}

#[tokio::test]
async fn a_snapshot_keeps_its_answers_when_junk_from_before_it_is_purged() {
    let timings = |tile, costs: [f64; 3]| costs.map(|cost| timed(tile, cost));
    for db in Db::on_both_engines().await {
        let (holder, near_tie) = (timings(1, [1.0, 1.1, 1.2]), timings(2, [1.0, 1.09, 1.2]));
        import(&db, "holder", holder.clone());
        // Without the junk in between, the first config would hold on against the near tie.
        import(&db, "junk", timings(3, [0.1, 0.2, 0.3]));
        let with_junk = [timed(3, 0.1)].into_iter();
        import(&db, "good", with_junk.chain(holder).chain(near_tie));
        retract(&db, "junk");
        import(&db, "shown", [timed(4, 4.0)]);
        db.run(&["snapshot", "create", "v1"]).exits(0);
        retract(&db, "shown");

        let answers = || {
            let reads = READS.iter().chain(&COUNTS);
            let printed = reads.map(|read| read_at(&db, read, "v1").exits(0).stdout);
            let mut answers = printed.collect_vec();
            answers.push(std::fs::read_to_string(db.path("rows.csv")).unwrap());
            answers
        };
        let before = answers();
        let report = purge(&db, &["--retracted"]);

        assert_eq!([&report["purged"], &report["kept_for_snapshots"]], [3, 1]);
        assert_eq!(answers(), before);
        assert_eq!(winner(&db, &["--rank", "stable"]), Some(2));
        assert_gone(read_at(&db, &["records", "--retracted"], "v1"));

        db.run(&["snapshot", "delete", "v1"]).exits(0);
        assert_eq!(purge(&db, &["--retracted"])["purged"], 1);
        let unknown = db.run(&["snapshot", "delete", "v1"]).exits(1).stderr;
        assert!(unknown.contains("no snapshot named"), "{unknown}");
    }
}

#[tokio::test]
async fn only_the_reads_that_saw_purged_records_fail() {
    let other = r#"["conv", 1]"#;
    for db in Db::on_both_engines().await {
        let unrelated = with(timed(5, 0.5), json!({"key": ["conv", 1]}));
        import(&db, "good", [timed(1, 0.5), unrelated]);
        import(&db, "junk", [timed(2, 0.1)]);
        retract(&db, "junk");
        let without_best_times = |read| {
            let mut lines = read_at(&db, read, "2").exits(0).lines();
            for line in &mut lines {
                let members = line.as_object_mut().unwrap();
                members.retain(|name, _| !name.starts_with("best_"));
            }
            lines
        };
        let counts = || COUNTS.map(without_best_times);
        let counts_before = counts();

        purge(&db, &["--retracted"]);

        for read in READS {
            assert_gone(read_at(&db, read, "2"));
        }
        assert_gone(read_at(&db, &["snapshot", "create", "late"], "2"));
        assert_gone(db.run(&["watch", "--after", "1", "--until", "4"]));
        db.write("queries", format!(r#"{{"workload": {GEMM}}}"#));
        assert_gone(read_at(&db, &["best", "--batch", "queries"], "2"));

        assert_eq!(counts(), counts_before);
        assert_eq!(tiles(&db, &["--at", "1"]), [1, 5]);
        assert_eq!(winner(&db, &["--at", "3"]), Some(1));
        assert_eq!(tiles(&db, &["--workload", other, "--at", "2"]), [5]);
        read_at(&db, &["best", "--workload", other], "2").exits(0);
        read_at(&db, &["snapshot", "create", "early"], "1").exits(0);
        let replay = ["watch", "--workload", other, "--after", "0", "--until", "4"];
        assert_eq!(db.json(&replay).exits(0).lines().len(), 1);
    }
}

#[tokio::test]
async fn every_server_drops_its_cached_answers_and_page_tokens() {
    for db in Db::on_both_engines().await {
        import(&db, "log", [timed(1, 0.1), timed(2, 0.2)]);
        let servers = [db.serve(&[]).await, db.serve(&[]).await];
        let pinned = |at: &str| pb::GetBestRequest {
            at: at.into(),
            ..query("", "box")
        };
        let mut list = pb::ListRecordsRequest {
            page_size: 1,
            ..Default::default()
        };
        let page = servers[1].records().list_records(list.clone()).await;
        list.page_token = page.unwrap().into_inner().next_page_token;
        import(&db, "later", [timed(3, 0.05)]);
        for server in &servers {
            assert_eq!(tile(&server.best(pinned("2")).await), Some(3));
            assert_eq!(tile(&server.best(pinned("1")).await), Some(1));
        }

        let old = Unwanted::OlderThan(0.0);
        assert_eq!(purge_through(&servers[0], old).await, 3);

        for server in &servers {
            let catching_up = async {
                while server.best(pinned("")).await.record.is_some() {
                    sleep(Duration::from_millis(10)).await;
                }
            };
            timeout(PATIENCE, catching_up).await.unwrap();
            for at in ["1", "2"] {
                assert_purged(&server.records().get_best(pinned(at)).await.unwrap_err());
            }
            let next_page = server.records().list_records(list.clone()).await;
            assert_purged(&next_page.unwrap_err());
        }
    }
}

#[tokio::test]
async fn an_export_that_a_purge_overtakes_fails_and_does_not_end_short() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let heavy = |tile| pb::SubmitItem {
        error_text: "e".repeat(16_000),
        ..fields(trial(tile, 1.0))
    };
    for first in (0..1600).step_by(400) {
        server.submit((first..first + 400).map(heavy)).await;
    }
    // It has a connection of its own, because what it leaves unread fills that connection's window.
    let channel = channel_to(&server.address);
    let mut client = pb::record_service_client::RecordServiceClient::new(channel);
    let request = pb::ExportLogRequest {
        format: "tunedb".into(),
        ..Default::default()
    };
    let mut export = client.export_log(request).await.unwrap().into_inner();
    export.message().await.unwrap().unwrap();

    purge_through(&server, Unwanted::OlderThan(0.0)).await;

    let failure = loop {
        match export.message().await {
            Ok(piece) => assert!(piece.is_some(), "the export ended as if it were whole"),
            Err(status) => break status,
        }
    };
    assert_purged(&failure);
}

async fn next_change(watch: &mut Streaming<pb::WatchBestResponse>) -> pb::BestChange {
    loop {
        let message = timeout(PATIENCE, watch.message()).await.unwrap();
        if let Some(change) = message.unwrap().unwrap().change {
            return change;
        }
    }
}

#[tokio::test]
async fn a_watch_carries_on_and_learns_what_a_purge_has_left() {
    for db in Db::on_both_engines().await {
        let recent = with(timed(2, 0.2), json!({"timestamp": null}));
        let elsewhere = with(timed(3, 0.3), json!({"label": "other"}));
        import(&db, "log", [timed(1, 0.1), recent, elsewhere]);
        let server = db.serve(&[]).await;
        let request = pb::WatchBestRequest::default();
        let mut watch = server.records().watch_best(request).await.unwrap();
        let watch = watch.get_mut();

        purge_through(&server, Unwanted::OlderThan(3600.0)).await;

        let replaced = next_change(watch).await.record.unwrap();
        assert_eq!((&*replaced.device, replaced.mean_cost()), ("box", 0.2));
        let lost = next_change(watch).await;
        assert_eq!(lost.record, None);
        assert_eq!(lost.previous.unwrap().device, "other");

        import(&db, "later", [timed(4, 0.1)]);
        let improved = next_change(watch).await;
        assert_eq!(improved.previous.unwrap().id, replaced.id);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lookups_that_name_no_revision_never_fail_while_another_server_purges() {
    for db in Db::on_both_engines().await {
        let (purging, asked) = (db.serve(&[]).await, db.serve(&[]).await);
        let lasting = pb::RecordFields {
            timestamp: None,
            ..trial(0, 1.0)
        };
        asked.submit([fields(lasting)]).await;
        let by_median = pb::GetBestRequest {
            rank: pb::Rank::Median.into(),
            ..query("", "")
        };

        let purges = async {
            for tile in 1..=10 {
                purging.submit([fields(trial(tile, 0.5))]).await;
                let old = Unwanted::OlderThan(3600.0);
                assert_eq!(purge_through(&purging, old).await, 1);
            }
        };
        let lookups = async {
            loop {
                assert!(asked.best(by_median.clone()).await.record.is_some());
                let batch = pb::BatchGetBestRequest {
                    queries: vec![by_median.clone(); 200],
                    at: String::new(),
                };
                asked.records().batch_get_best(batch).await.unwrap();
            }
        };
        tokio::select! {
            () = purges => {}
            () = lookups => {}
        }
    }
}
