//! How `import` finds its files, and what it asks for.

use std::{io::Write, os::unix::fs::symlink};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::*;
use crate::support::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_folder_is_searched_and_other_files_in_it_are_skipped() {
    let db = Db::new();
    let log = read(awkward("two-devices.log"));
    db.write("a/b/run.log.gz", gzip(&log));
    let torn = read(awkward("kernel-tuner-old-torn.json"));
    let (whole_entries, _torn_entry) = torn.rsplit_once('\n').unwrap();
    db.write("a/cache.json", whole_entries);
    db.write("a/README.md", "# Runs\n\nOf Monday.\n");
    db.write(".git/lost.log", read(awkward("open-split.log")));
    symlink("nowhere", db.path("a/broken")).unwrap();
    symlink("..", db.path("a/loop")).unwrap();

    let report = db.import(&["."]);

    assert_eq!(counts(&report), [7, 0, 0]);
    let skipped = report["skipped"].as_array().unwrap();
    assert!(skipped.contains(&json!("./a/README.md")), "{report}");
    assert!(skipped.contains(&json!("./tunedb.sqlite")), "{report}");
    assert_problems(
        &db.json(&["import", "a/README.md"]).exits(3).one(),
        &[(0, "not a supported format")],
    );
}

#[test]
fn a_missing_path_is_an_error_before_anything_is_stored() {
    let db = Db::new();
    let ran = db
        .run(&["import", &awkward("two-devices.log"), "typo.log"])
        .exits(1);
    assert!(ran.stderr.contains("cannot read typo.log"), "{ran:?}");
    assert!(!db.path("tunedb.sqlite").exists());
}

#[test]
fn standard_input_is_read_plain_or_packed() {
    let db = Db::new();
    let log = read(awkward("two-devices.log"));
    let pipe = |bytes: &[u8]| {
        let mut command = db.command(&["import", "-", "--source", "board/run.log", "--json"]);
        Ran::of(&mut command, bytes).exits(0).one()
    };
    assert_eq!(counts(&pipe(&gzip(&log))), [4, 0, 0]);
    assert_eq!(counts(&pipe(log.as_bytes())), [0, 4, 0]);
    assert_eq!(db.json(&["records"]).lines()[0]["source"], "board/run.log");
}

#[test]
fn naming_either_file_of_a_pair_imports_the_pair_once() {
    let records = awkward("metaschedule-placeholder/database_tuning_record.json");
    let workloads = awkward("metaschedule-placeholder/database_workload.json");
    for paths in [&[&*records][..], &[&workloads], &[&workloads, &records]] {
        assert_eq!(counts(&Db::new().import(paths)), [5, 0, 0]);
    }
    let db = Db::new();
    let alone = db.write("run_tuning_record.json", read(&records));
    let refusal = db.run(&["import", &alone]).exits(3).stderr;
    assert!(refusal.contains("needs database_workload.json"));

    db.write("run_workload.json.gz", gzip(&read(&workloads)));
    assert_eq!(
        counts(&db.import(&[&alone, "--variant", "anchor-block"])),
        [5, 0, 0]
    );
    assert_eq!(
        counts(&db.import(&[&alone])),
        [5, 0, 0],
        "another equality mode is another workload"
    );
}

#[test]
fn the_format_flag_chooses_the_reader() {
    let db = Db::new();
    let cache = r#"{"version": 3, "key": [64], "configs_timings": [[{"BLOCK": 8}, [1, 1, 1]]]}"#;
    let path = db.write("add.autotune.json", cache);
    let import = ["import", &path, "--device", "a100"];
    let with_format = |format| db.json(&[&import[..], &["--format", format]].concat());

    let detected = db.json(&import).exits(3).one();
    assert_problems(&detected, &[(0, "not a supported format")]);

    let as_other = with_format("t4").exits(3).one();
    assert_problems(
        &as_other,
        &[(1, "a record of triton, but the format was given as t4")],
    );

    assert_eq!(counts(&with_format("triton").exits(0).one()), [1, 0, 0]);
}

#[test]
fn a_workload_is_asked_for_and_may_be_given_by_id() {
    let db = Db::new();
    let t4 = data("kernel-tuner/cpu-T4.json");
    assert_problems(
        &db.json(&["import", &t4]).exits(3).one(),
        &[(0, "--workload")],
    );
    db.import(&[&data("kernel-tuner/cpu-closed.json"), "--device", "box"]);
    let workload = db.json(&["workloads"]).one();
    let id = workload["id"].as_str().unwrap();

    assert_eq!(
        counts(&db.import(&[&t4, "--workload", id, "--device", "box"])),
        [0, 6, 0]
    );
}

#[test]
fn a_log_that_names_no_hardware_gets_one_warning() {
    let db = Db::new();
    let log = awkward("ansor-key-styles.json");
    let notes = db.run(&["import", &log]).exits(0).stderr;
    assert_eq!(notes.matches("name no hardware").count(), 1);

    let labelled = db.import(&[&log, "--device", "ryzen"]);
    assert_eq!(labelled["relabelled"], 4);
    assert_eq!(labelled["warnings"], json!([]));
}

#[test]
fn a_dry_run_reports_what_a_real_one_does_and_stores_nothing() {
    let db = Db::new();
    // More than one batch, with the repeats in a later one.
    let line = |index| {
        format!(
            r#"{{"tunedb": 1, "tuner": "mine", "key": 1, "config": {}, "costs": [1]}}"#,
            index % 4200
        ) + "\n"
    };
    let log = db.write(
        "big.jsonl",
        (0..4300).map(line).collect::<String>() + "{\"tunedb\": 1, \"tu",
    );
    let dry = || counts(&db.json(&["import", &log, "--dry-run"]).exits(3).one());

    assert_eq!(dry(), [4200, 100, 1]);
    assert!(!db.path("tunedb.sqlite").exists());
    db.import(&[&awkward("two-devices.log")]);
    assert_eq!(dry(), [4200, 100, 1]);
    assert_eq!(counts(&db.json(&["import", &log]).one()), [4200, 100, 1]);
    assert_eq!(dry(), [0, 4300, 1]);
}

#[test]
fn a_file_saved_on_windows_or_by_a_spreadsheet_adds_nothing_new() {
    let db = Db::new();
    let [log, csv] = ["two-devices.log", "tunableop-old-library.csv"].map(awkward);
    db.import(&[&log, &csv]);
    let windows_log = format!("\u{feff}{}", read(&log).replace('\n', "\r\n\r\n"));
    let utf16: Vec<u8> = windows_log
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    db.write("saved/run.log", utf16);
    let rows = read(&csv).replace(',', ";").replace("0.011", "\"0,011\"");
    db.write("saved/run.csv", format!("\u{feff}Results;;\r\n{rows}"));

    let report = db.json(&["import", "saved"]).exits(3).one();

    assert_eq!(counts(&report), [0, 5, 1]);
    assert_problems(&report, &[(1, "not a record")]);
}
