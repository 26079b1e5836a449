//! Replacing and deleting suites, their limits, and what keeps them.

use sqlx::Connection;
use tonic::Code;

use super::*;
use crate::v1::{self as pb, suite_service_client::SuiteServiceClient};

#[tokio::test]
async fn a_name_is_reused_only_for_the_same_entries_or_when_asked() {
    for db in Db::on_both_engines().await {
        let create = |name, file: &str| db.json(&["suite", "create", name, "--file", file]);
        let small = db.write_new(as_lines(&[entry(1, 1)]));
        let large = db.write_new(as_lines(&[entry(1, 2), entry(2, 3)]));

        let first = create("net", &small).exits(0).one();
        assert_eq!(create("net", &small).exits(0).one(), first);
        assert_says(&create("net", &large).exits(1), "give --replace");
        create("Net", &small).exits(0);
        let replaced = db.json(&["suite", "create", "net", "--file", &large, "--replace"]);
        assert_says(&replaced, "it replaces");

        let listed = db.json(&["suite", "list"]).lines();
        assert_eq!(column(&listed, "name"), json!(["Net", "net"]));
        assert_eq!(column(&listed, "calls"), json!([1, 5]));
        assert_eq!(db.json(&["suite", "delete", "net"]).one()["workloads"], 2);
        assert_eq!(db.json(&["suite", "list"]).one()["name"], "Net");
        assert_eq!(db.json(&["log"]).stdout, "", "a suite makes no revision");
        db.run(&["check"]).exits(0);
    }
}

#[tokio::test]
async fn a_backup_a_copy_and_a_purge_keep_suites() {
    let db = Db::new();
    partly_tuned(&db);
    let shown = show(&db, "net", &["--device", "a"]);

    let restored = Db::new();
    db.run(&["backup", &restored.location]).exits(0);
    assert_eq!(show(&restored, "net", &["--device", "a"]), shown);
    if let Some(postgres) = Db::on_both_engines().await.get(1) {
        db.run(&["copy", "--to", &postgres.location]).exits(0);
        assert_eq!(show(postgres, "net", &["--device", "a"]), shown);
        postgres.run(&["check"]).exits(0);
    }

    db.run(&["retract", "--suite", "net", "--reason", "noisy"])
        .exits(0);
    db.run(&["purge", "--retracted"]).exits(0);
    let (lines, totals) = show(&db, "net", &["--device", "a"]);
    assert_eq!(column(&lines, "workload"), column(&shown.0, "workload"));
    assert_eq!(totals["untuned"], 5);
}

#[tokio::test]
async fn check_finds_a_damaged_suite() {
    let cases = [
        ("DELETE FROM suite_entries WHERE count = 7", "the entries"),
        ("UPDATE suite_entries SET count = 1", "the calls"),
        ("DELETE FROM suites", "has no suite"),
    ];
    for (damage, words) in cases {
        for db in Db::on_both_engines().await {
            partly_tuned(&db);
            let mut connection = db.connect().await;
            sqlx::query(damage).execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();

            let checked = db.run(&["check"]).exits(3);
            let said = checked.stdout + &checked.stderr;
            assert!(said.contains(words), "{damage}: {said}");
        }
    }
}

#[tokio::test]
async fn each_limit_is_refused_by_name() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let mut suites = SuiteServiceClient::new(server.channel.clone());
    let request = |name: &str, entries| pb::CreateSuiteRequest {
        name: name.into(),
        entries,
        replace: true,
        ..Default::default()
    };
    let new_entry = |key: &str, count| pb::NewSuiteEntry {
        workload: workload(key),
        count,
        ..Default::default()
    };

    let long_key = |number| new_entry(&format!(r#"["{}", {number}]"#, "x".repeat(60_000)), 1);
    let cases = [
        (vec![new_entry(GEMM, 1); 40_001], "the limit is 40000"),
        ((0..300).map(long_key).collect(), "16777216 bytes"),
        (vec![new_entry(GEMM, u64::MAX)], "entries[0]: count"),
        (
            vec![new_entry(GEMM, 600_000_000_000); 2],
            "entries[1]: count",
        ),
    ];
    for (entries, words) in cases {
        let refusal = suites.create_suite(request("net", entries)).await;
        let refusal = refusal.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
        assert!(refusal.message().contains(words), "{refusal}");
    }

    for number in 0..1000 {
        let empty = request(&number.to_string(), Vec::new());
        suites.create_suite(empty).await.unwrap();
    }
    let one_more = suites.create_suite(request("more", Vec::new())).await;
    assert_eq!(one_more.unwrap_err().code(), Code::FailedPrecondition);
    let replacement = request("7", vec![new_entry(GEMM, 1)]);
    suites.create_suite(replacement).await.unwrap();
}

#[tokio::test]
async fn a_field_that_would_be_ignored_is_refused() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let mut suites = SuiteServiceClient::new(server.channel.clone());
    let from_source = pb::CreateSuiteRequest {
        name: "net".into(),
        source: "layers.log".into(),
        ..Default::default()
    };
    let with_entries = pb::CreateSuiteRequest {
        entries: vec![Default::default()],
        ..from_source.clone()
    };
    let with_largest_count = pb::CreateSuiteRequest {
        largest_count: true,
        ..from_source
    };
    let counts_alone = pb::CreateSuiteRequest {
        name: "net".into(),
        counts: pb::Counting::One.into(),
        ..Default::default()
    };

    let cases = [
        (with_entries, "entries: cannot go with a source"),
        (with_largest_count, "largest_count: cannot go with a source"),
        (counts_alone, "counts: needs a source"),
    ];
    for (request, message) in cases {
        let refusal = suites.create_suite(request).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
        assert_eq!(refusal.message(), message);
    }
}
