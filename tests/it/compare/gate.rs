//! Noise, `--check`, and the mistakes that must not pass it.

use std::process::Stdio;

use serde_json::json;

use super::{assert_says, columns, compare, run, store, timing, under, values};
use crate::support::*;

/// Each workload is 1.25 times slower under `new`, and only its evidence differs.
fn slower_with_and_without_noise() -> Db {
    let db = Db::new();
    let own_costs = |costs: &[f64]| json!({"toolchain": "new", "costs": costs});
    let mut records = Vec::from_iter((1..=5).map(|size| timing(size, 8, 1.0, under("old"))));
    records.extend([
        timing(1, 8, 1.25, under("new")),
        timing(2, 8, 0.0, own_costs(&[1.0, 1.25, 1.5])),
        timing(3, 8, 0.0, own_costs(&[1.249, 1.25, 1.251])),
    ]);
    records.extend([1.25, 1.5, 1.75].map(|cost| timing(4, 8, cost, under("new"))));
    records.extend([1.25, 1.251, 1.252, 90.0].map(|cost| timing(5, 8, cost, under("new"))));
    store(&db, "trials", records);
    db
}

#[test]
fn only_measured_noise_marks_a_difference_and_it_still_counts_as_slower() {
    let db = slower_with_and_without_noise();
    let (mut rows, summary) = compare(&db, "toolchain old new");
    rows.sort_by_key(|row| row["workload"][1].as_u64());

    let wanted = json!([[false], [true], [false], [true], [false]]);
    assert_eq!(columns(&rows, &["/within_noise"]), wanted);
    assert!(rows[0]["noise"].is_null());
    let counts = values(&summary, &["/slower", "/slower_within_noise"]);
    assert_eq!(counts, json!([5, 2]));
    let table = run(&db, "compare toolchain old new").exits(0).stdout;
    assert_eq!(table.matches("slower, within noise").count(), 2, "{table}");
}

#[test]
fn the_check_fails_on_what_is_slower_lost_or_not_compared() {
    let db = slower_with_and_without_noise();
    store(&db, "lost", [timing(6, 8, 1.0, under("old"))]);
    store(&db, "apart", [timing(7, 8, 1.0, under("apart"))]);
    let cases = [
        ("old new", 3),
        ("old new --allow-noise --allow-lost", 3),
        ("old new --threshold 30%", 3),
        ("old new --threshold 30% --allow-lost", 0),
        ("old new --threshold 0.3 --allow-lost", 0),
        ("new old", 0),
        (r#"old new --workload ["gemm",2]"#, 3),
        (r#"old new --workload ["gemm",2] --allow-noise"#, 0),
        ("old apart --allow-lost", 3),
        ("old new --threshold 30", 2),
        ("old new --threshold=-5%", 2),
        ("old new --threshold nan%", 2),
    ];
    for (words, status) in cases {
        let ran = run(&db, &format!("compare toolchain {words} --check"));
        assert_eq!(ran.code, status, "{words}: {ran:?}");
    }

    let failed = run(&db, "compare toolchain old new --check");
    for row in compare(&db, "toolchain old new").0 {
        assert!(failed.stdout.contains(row["workload_id"].as_str().unwrap()));
    }
}

#[test]
fn a_failed_check_fails_also_if_nobody_reads_the_table() {
    let db = slower_with_and_without_noise();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = db.command(&["compare", "toolchain", "old", "new", "--check"]);
    let status = command.stdout(writer).stderr(Stdio::null()).status();
    assert_eq!(status.unwrap().code(), Some(3));
}

#[tokio::test]
async fn a_side_with_no_record_is_an_error_that_names_what_is_near() {
    for db in Db::on_both_engines().await {
        let labels = json!({"toolchain": "clang-18", "code": "4be7f0"});
        store(&db, "logs/board.log", [timing(1, 8, 1.0, labels)]);
        store(
            &db,
            "other.log",
            [timing(1, 8, 1.0, json!({"label": "pi"}))],
        );
        run(&db, "snapshot create release-1").exits(0);
        let cases = [
            (
                "toolchain clang-18 clnag-18",
                r#"after: no record has the toolchain "clnag-18""#,
            ),
            ("toolchain clang-1 clang-18", r#"nearest are "clang-18""#),
            ("toolchain clang clang-18", "the same as the first side"),
            ("device i7 i8", r#"nearest are "i7""#),
            ("code 4be7f1 4be7f0", r#"nearest are "4be7f0""#),
            ("source other.log baord.log", r#"nearest are "board.log""#),
            ("at relaese-1 latest", r#"nearest are "release-1""#),
            ("at 0 latest", "no record at revision 0"),
            ("at 1 2 --name gemn", r#"nearest are "gemm""#),
            (
                "device i7 pi --toolchain clang-18",
                "after: no record meets all",
            ),
            ("device i7 pi --device i7", "leave it out"),
            ("at 1 2 --at 1", "leave it out"),
            ("code  4be7f0", "before: is required"),
        ];
        for (words, message) in cases {
            assert_says(
                &run(&db, &format!("compare {words} --check")).exits(1),
                message,
            );
        }
    }
}

#[tokio::test]
async fn looking_around_counts_no_miss() {
    let db = slower_with_and_without_noise();
    let server = db.serve(&[]).await;
    let ask = |words: &str| run(&db, &format!("{words} --server {}", server.address));
    db.write("queries", r#"{"workload": ["gemm", 2]}"#);

    ask("compare toolchain old new").exits(0);
    ask(r#"best --workload ["gemm",1] --device pi --no-count"#).exits(3);
    ask("best --batch queries --device pi --no-count").exits(3);
    ask(r#"best --workload ["gemm",3] --device counted"#).exits(3);
    assert!(server.stop().await.success());

    let misses = db.json(&["misses"]).exits(0).lines();
    assert_eq!(columns(&misses, &["/device"]), json!([["counted"]]));
}

#[test]
fn a_failed_check_stays_failed_when_its_output_is_not_read() {
    let db = Db::new();
    db.write("net.jsonl", json!({"workload": ["gemm", 1]}).to_string());
    run(&db, "suite create net --file net.jsonl").exits(0);
    let damaged = db.write("damaged.sqlite", "This is no database.".repeat(100));

    let checks: [&[&str]; 3] = [
        &["suite", "show", "net", "--check"],
        &["suite", "show", "net", "--check", "--json"],
        &["check", "--db", &damaged],
    ];
    for check in checks {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = db.command(check).stdout(writer).status().unwrap();
        assert_eq!(status.code(), Some(3), "{check:?}");
    }
}
