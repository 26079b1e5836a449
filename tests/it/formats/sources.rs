//! A source gives its file back whole, and the file that was imported last decides.

use serde_json::json;

use super::*;
use crate::{support::*, v1 as pb};

const CONFIGS: &str = "E=8,N=64,device_name=X100.json";

/// An AutoTVM line. Equal numbers give equal records, and a lower one is faster.
pub fn log_line(target: &str, number: u32) -> String {
    let line = json!({
        "input": [target, "demo/matmul", [64, 64], {}],
        "config": {"index": number, "code_hash": null, "entity": [["tile", "ot", number]]},
        "result": [[f64::from(number) / 1000.0], 0, 1.5, 1_700_000_000 + number],
        "version": 0.2,
        "tvm_version": "0.16.0",
    });
    format!("{line}\n")
}

fn log(numbers: impl IntoIterator<Item = u32>) -> String {
    let lines = numbers.into_iter().map(|number| log_line("llvm", number));
    lines.collect()
}

/// Writes a log and imports it. It gives the revision afterwards.
fn import_log(db: &Db, name: &str, numbers: &[u32]) -> String {
    let path = db.write(name, log(numbers.iter().copied()));
    db.import(&[&path, "--device", "box"])["revision"].to_string()
}

fn of_source(db: &Db, source: &str, flags: &[&str]) -> String {
    exported(db, "autotvm", &[&["--source", source], flags].concat())
}

/// Writes a vLLM file, whose M=1 never changes.
fn write_configs(db: &Db, folder: &str, block: u32) -> String {
    let configs = json!({"1": {"BLOCK_SIZE_M": 16}, "16": {"BLOCK_SIZE_M": block}});
    db.write(&format!("{folder}/{CONFIGS}"), configs.to_string())
}

fn best_block(db: &Db) -> Value {
    let answer = db.json(&["best", "--workload", r#"["E=8,N=64", 16]"#]);
    answer.exits(0).one()["record"]["config"]["BLOCK_SIZE_M"].clone()
}

#[tokio::test]
async fn repeats_and_overlaps_come_back_in_order() {
    for db in Db::on_both_engines().await {
        assert_eq!(import_log(&db, "logs/a.log", &[1, 2, 3]), "1");
        import_log(&db, "logs/b.log", &[4, 2, 4, 1, 5]);
        let revision = import_log(&db, "copy.log", &[3, 3]);
        assert_eq!(import_log(&db, "logs/b.log", &[4, 2, 4, 1, 5]), revision);
        assert_eq!(import_log(&db, "logs/a.log", &[1, 2, 3]), revision);

        assert_eq!(of_source(&db, "logs/b.log", &[]), log([4, 2, 4, 1, 5]));
        assert_eq!(of_source(&db, "copy.log", &[]), log([3, 3]));
        assert_eq!(of_source(&db, "logs", &[]), log(1..=5));
        assert_eq!(of_source(&db, "logs/b.log", &["--best"]), log([1]));
        assert_eq!(db.json(&["records", "--source", "b.log"]).lines().len(), 2);

        let retracted = db.json(&["retract", "--source", "b.log", "--reason", "hot"]);
        assert_eq!(retracted.exits(0).one()["retracted"], 2);
        assert_eq!(of_source(&db, "b.log", &[]), log([2, 1]));
        assert_eq!(of_source(&db, "a.log", &[]), log([1, 2, 3]));
        let pinned = of_source(&db, "b.log", &["--at", &revision]);
        assert_eq!(pinned, log([4, 2, 4, 1, 5]));
    }
}

#[tokio::test]
async fn a_file_that_changes_is_exported_as_it_last_was() {
    let versions: [&[u32]; 6] = [&[1, 2], &[1, 2, 1], &[1, 2, 1, 3], &[7, 8], &[7], &[2, 1]];
    for db in Db::on_both_engines().await {
        let revisions = versions.map(|numbers| import_log(&db, "a.log", numbers));
        for (numbers, revision) in versions.iter().zip(&revisions) {
            let pinned = of_source(&db, "a.log", &["--at", revision]);
            assert_eq!(pinned, log(numbers.iter().copied()));
        }
        let ran = db.run(&["export", "--format", "autotvm", "--source", "a.log"]);
        assert!(ran.stderr.contains("3 records of earlier"), "{ran:?}");

        db.import(&[&db.write("a.log", log([9])), "--device", "other"]);
        assert_eq!(of_source(&db, "a.log", &["--device", "other"]), log([9]));
        let of_first = of_source(&db, "a.log", &["--device", "box"]);
        assert_eq!(of_first, log([1, 2, 3, 7, 8]));
    }
}

#[tokio::test]
async fn a_file_that_is_sent_in_parts_is_whole_though_one_is_resent() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let parts: [(u64, &[u32]); 5] = [
            (0, &[1, 2]),
            (2, &[3]),
            (2, &[3, 1]),
            (2, &[3, 1, 1, 4]),
            (6, &[5]),
        ];
        for (line_offset, numbers) in parts {
            let request = pb::ImportLogRequest {
                source: "followed.log".into(),
                line_offset,
                data: log(numbers.iter().copied()).into(),
                ..Default::default()
            };
            let requests = tokio_stream::iter([request]);
            server.records().import_log(requests).await.unwrap();
        }
        let whole = log([1, 2, 3, 1, 1, 4, 5]);
        assert_eq!(of_source(&db, "followed.log", &[]), whole);

        for _ in 0..2 {
            server.submit([line(&log([6]))]).await;
        }
        assert_eq!(of_source(&db, "submitted", &[]), log([6]));
    }
}

#[test]
fn a_file_of_many_batches_is_whole() {
    let db = Db::new();
    let numbers: Vec<u32> = (2..5000).chain([1, 7]).chain(4000..6000).collect();
    import_log(&db, "first.log", &[1, 9000, 2]);
    let revision = import_log(&db, "long.log", &numbers);
    assert_eq!(import_log(&db, "long.log", &numbers), revision);
    assert!(of_source(&db, "long.log", &[]) == log(numbers));
    assert_eq!(of_source(&db, "long.log", &["--best"]), log([1]));
}

#[tokio::test]
async fn the_untimed_winner_that_was_imported_last_wins() {
    for db in Db::on_both_engines().await {
        let old = write_configs(&db, "all/1-old", 32);
        write_configs(&db, "all/2-new", 64);
        let revision = db.import(&["all"])["revision"].clone();
        assert_eq!(db.import(&["all"])["revision"], revision);
        assert_eq!(best_block(&db), 64);

        let back = db.import(&[&old]);
        assert_eq!(counts(&back), [0, 2, 0]);
        assert_eq!(best_block(&db), 32);
        assert_eq!(db.import(&[&old])["revision"], back["revision"]);

        let copy = Db::new();
        copy.import(&[&copy.write("all.jsonl", exported(&db, "tunedb", &[]))]);
        assert_eq!(best_block(&copy), 32);

        db.import(&["all", "--dry-run"]);
        assert_eq!(best_block(&db), 32);
        db.import(&["all"]);
        assert_eq!(best_block(&db), 64);
    }
}

/// Runs the command that the import's warning ends in, with no database in the environment.
fn paste_restore(db: &Db, report: &Value) -> Value {
    let warning = report["warnings"][0].as_str().unwrap();
    let (_, command) = warning.split_once(": tunedb restore").unwrap();
    let mut restore = tunedb();
    restore
        .args(["--json", "restore"])
        .args(shlex::split(command).unwrap());
    restore.current_dir(db.path(""));
    Ran::of(&mut restore, b"").exits(0).one()["restored"].clone()
}

#[test]
fn an_import_says_how_to_restore_the_retracted_records_that_came_again() {
    let db = Db::new();
    let import = |path: &str| db.import(&[path, "--device", "X100", "--db", "my db.sqlite"]);
    let retract = |path: &str| {
        let flags = ["--reason", "stale", "--db", "my db.sqlite"];
        db.run(&[&["retract", "--source", path][..], &flags].concat())
            .exits(0);
    };
    let old = write_configs(&db, "old", 32);
    import(&old);
    retract(&old);
    let report = import(&write_configs(&db, "new", 64));
    assert_eq!(counts(&report), [1, 1, 0]);
    assert_eq!(paste_restore(&db, &report), 1);

    let many = db.write("it's a.log", log(1..=50));
    import(&many);
    retract(&many);
    assert_eq!(paste_restore(&db, &import(&many)), 50);
    assert_eq!(import(&many)["warnings"], json!([]));
}
