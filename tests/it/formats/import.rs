//! How `import` finds its files, and what it asks for.

use std::io::Write;

use serde_json::json;

use super::*;
use crate::support::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_folder_is_searched_and_other_files_in_it_are_skipped() {
    let (db, log) = (Db::new(), read(data("awkward/two-devices.log")));
    db.write("a/b/run.log.gz", gzip(&log));
    db.write(
        "a/cache.json",
        read(data("awkward/kernel-tuner-old-torn.json"))
            .rsplit_once('\n')
            .unwrap()
            .0,
    );
    db.write("a/README.md", "# Runs\n\nOf Monday.\n");
    db.write(".git/lost.log", read(data("awkward/open-split.log")));
    std::os::unix::fs::symlink("nowhere", db.path("a/broken")).unwrap();
    std::os::unix::fs::symlink("..", db.path("a/loop")).unwrap();

    let report = db.import(&["."]);

    assert_eq!(counts(&report), [7, 0, 0]);
    let skipped = report["skipped"].as_array().unwrap();
    assert!(
        skipped.contains(&json!("./a/README.md")) && skipped.contains(&json!("./tunedb.sqlite")),
        "{report}"
    );
    assert_problems(
        &db.json(&["import", "a/README.md"]).exits(3).one(),
        &[(0, "not a supported format")],
    );
}

#[test]
fn a_missing_path_is_an_error_before_anything_is_stored() {
    let db = Db::new();
    let ran = db
        .run(&["import", &data("awkward/two-devices.log"), "typo.log"])
        .exits(1);
    assert!(
        ran.stderr.contains("cannot read typo.log") && !db.path("tunedb.sqlite").exists(),
        "{ran:?}"
    );
}

#[test]
fn standard_input_is_read_plain_or_packed() {
    let (db, log) = (Db::new(), read(data("awkward/two-devices.log")));
    let pipe = |bytes: &[u8]| {
        Ran::of(
            &mut db.command(&["import", "-", "--source", "board/run.log", "--json"]),
            bytes,
        )
        .exits(0)
        .one()
    };
    assert_eq!(
        [counts(&pipe(&gzip(&log))), counts(&pipe(log.as_bytes()))],
        [[4, 0, 0], [0, 4, 0]]
    );
    assert_eq!(db.json(&["records"]).lines()[0]["source"], "board/run.log");
}

#[test]
fn naming_either_file_of_a_pair_imports_the_pair_once() {
    let [records, workloads] = ["tuning_record", "workload"].map(|name| {
        data(&format!(
            "awkward/metaschedule-placeholder/database_{name}.json"
        ))
    });
    for paths in [&[&*records][..], &[&workloads], &[&workloads, &records]] {
        assert_eq!(counts(&Db::new().import(paths)), [5, 0, 0]);
    }
    let db = Db::new();
    let alone = db.write("run_tuning_record.json", read(&records));
    assert!(
        db.run(&["import", &alone])
            .exits(3)
            .stderr
            .contains("needs database_workload.json")
    );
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
fn a_workload_is_asked_for_and_may_be_given_by_id() {
    let (db, t4) = (Db::new(), data("kernel-tuner/cpu-T4.json"));
    assert_problems(
        &db.json(&["import", &t4]).exits(3).one(),
        &[(0, "--workload")],
    );
    db.import(&[&data("kernel-tuner/cpu-closed.json"), "--device", "box"]);
    let id = db.json(&["workloads"]).one()["id"]
        .as_str()
        .unwrap()
        .to_owned();

    assert_eq!(
        counts(&db.import(&[&t4, "--workload", &id, "--device", "box"])),
        [0, 6, 0]
    );
}

#[test]
fn a_log_that_names_no_hardware_gets_one_warning() {
    let (db, log) = (Db::new(), data("awkward/ansor-key-styles.json"));
    assert_eq!(
        db.run(&["import", &log])
            .exits(0)
            .stderr
            .matches("name no hardware")
            .count(),
        1
    );
    let labelled = db.import(&[&log, "--device", "ryzen"]);
    assert_eq!(
        (&labelled["relabelled"], &labelled["warnings"]),
        (&json!(4), &json!([]))
    );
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
    db.import(&[&data("awkward/two-devices.log")]);
    assert_eq!(dry(), [4200, 100, 1]);
    assert_eq!(counts(&db.json(&["import", &log]).one()), [4200, 100, 1]);
    assert_eq!(dry(), [0, 4300, 1]);
}

#[test]
fn a_file_saved_on_windows_or_by_a_spreadsheet_adds_nothing_new() {
    let db = Db::new();
    let [log, csv] = ["two-devices.log", "tunableop-old-library.csv"]
        .map(|name| data(&format!("awkward/{name}")));
    db.import(&[&log, &csv]);
    let utf16 = format!("\u{feff}{}", read(&log).replace('\n', "\r\n\r\n"));
    db.write(
        "saved/run.log",
        utf16
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    db.write(
        "saved/run.csv",
        format!(
            "\u{feff}Results;;\r\n{}",
            read(&csv).replace(',', ";").replace("0.011", "\"0,011\"")
        ),
    );

    let report = db.json(&["import", "saved"]).exits(3).one();

    assert_eq!(counts(&report), [0, 5, 1]);
    assert_problems(&report, &[(1, "not a record")]);
}
