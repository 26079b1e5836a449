//! Other people's real files, and the answers that TVM gave for them.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::*;
use crate::support::*;

fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

pub fn unpacked(path: &Path) -> String {
    if !is_packed(path) {
        return read(path);
    }
    io::read_to_string(MultiGzDecoder::new(File::open(path).unwrap())).unwrap()
}

/// The tuning files under a folder of `../shared/data`, in the order in which `import` takes them.
fn files_in(folder: &str) -> Vec<PathBuf> {
    let Some(root) = shared(&format!("data/{folder}")) else {
        return Vec::new();
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.is_file() && !path.ends_with("SOURCES.md"))
        .collect()
}

/// Imports one file alone, exports it into `out`, and imports that.
#[track_caller]
fn round_trip(path: &Path, format: &str, flags: &[&str], out: &str) -> Db {
    let db = Db::new();
    let [added, ..] = counts(&db.import(&[&[&*text(path)], flags].concat()));
    exported(&db, format, &["-o", out]);
    assert!(added > 0, "{path:?}");
    assert_eq!(
        counts(&db.import(&[&[out], flags].concat())),
        [0, added, 0],
        "{path:?}"
    );
    db
}

/// Each distinct line of the files that is not a comment, in order.
fn distinct_lines(paths: &[PathBuf]) -> Vec<String> {
    let all = paths.iter().map(|path| unpacked(path)).join("\n");
    let records = all
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    records.unique().map(str::to_owned).collect()
}

#[track_caller]
fn assert_same_lines(exported: &str, expected: &[String]) {
    for (line, expected_line) in exported.lines().zip(expected) {
        assert_eq!(line, expected_line);
    }
    assert_eq!(exported.lines().count(), expected.len());
}

fn logs_come_back_unchanged(folder: &str, format: &str) {
    let db = Db::new();
    let paths = files_in(folder);
    let Some(first) = paths.first() else { return };
    let [added, ..] = counts(&db.import(&[&text(first.parent().unwrap())]));
    let log = exported(&db, format, &[]);
    assert_same_lines(&log, &distinct_lines(&paths));
    assert_eq!(
        counts(&db.import(&[&db.write("out.log", log)])),
        [0, added, 0]
    );
}

#[test]
fn public_autotvm_logs_come_back_unchanged() {
    logs_come_back_unchanged("autotvm-public", "autotvm");
}

#[test]
fn tophub_comes_back_unchanged() {
    logs_come_back_unchanged("tophub", "autotvm");
}

#[test]
fn auto_scheduler_logs_come_back_unchanged() {
    logs_come_back_unchanged("auto-scheduler-public", "auto_scheduler");
    logs_come_back_unchanged("auto-scheduler", "auto_scheduler");
}

#[test]
fn meta_schedule_databases_come_back_unchanged() {
    for path in files_in("meta-schedule")
        .into_iter()
        .filter(|path| path.ends_with("database_tuning_record.json"))
    {
        let db = round_trip(&path, "meta_schedule", &[], "out");
        for name in ["database_tuning_record.json", "database_workload.json"] {
            assert_same_lines(
                &read(db.path("out").join(name)),
                &distinct_lines(&[path.with_file_name(name)]),
            );
        }
    }
}

#[test]
fn tunableop_results_come_back_unchanged() {
    for path in files_in("tunableop") {
        let db = round_trip(&path, "tunableop", &["--device", "radeon"], "out.csv");
        assert_same_lines(&read(db.path("out.csv")), &distinct_lines(&[path]));
    }
}

fn without_white_space(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

/// The part of a T4 file that holds its results.
fn t4_results(file: &str) -> &str {
    &file[file.find("\"results\"").unwrap()..file.rfind(']').unwrap()]
}

#[test]
fn kernel_tuner_files_come_back_with_the_same_values() {
    let key = r#"["convolution_kernel", [4096, 4096]]"#;
    let flags = ["--device", "gpu", "--workload", key];
    for path in files_in("kernel-tuner") {
        let is_t4 = text(&path).contains("T4");
        let format = if is_t4 { "t4" } else { "kernel_tuner" };
        if !is_packed(&path) {
            round_trip(&path, format, &flags, "out.json");
            continue;
        }

        // The packed files are large, so their text is compared and is not imported again.
        let db = Db::new();
        db.import(&[&[&*text(&path)], &flags[..]].concat());
        let written = without_white_space(&exported(&db, format, &[]));
        let original = without_white_space(&unpacked(&path));
        // `assert_eq!` would print both files whole.
        if is_t4 {
            assert!(t4_results(&written) == t4_results(&original), "{path:?}");
        } else {
            assert!(written == original, "{path:?}");
        }
    }
}

#[test]
fn triton_and_vllm_files_come_back_under_their_own_names() {
    let db = Db::new();
    for path in files_in("triton") {
        let source = text(&path);
        let folder = path.parent().unwrap();
        // Triton's files name no device, and their folder is a part of their name.
        let (format, device, root) = if source.ends_with(".autotune.json") {
            ("triton", "--device=a100", folder.parent().unwrap())
        } else {
            ("vllm_moe", "--device=", folder)
        };
        let [added, ..] = counts(&db.import(&[&source, device]));

        exported(&db, format, &["--source", &source, "-o", "out/"]);

        let written = db.path("out").join(path.strip_prefix(root).unwrap());
        assert_eq!(
            without_white_space(&read(&written)),
            without_white_space(&read(&path))
        );
        assert_eq!(
            counts(&db.import(&[&text(&written), device])),
            [0, added, 0]
        );
    }
}

#[test]
fn policy_tvm_gives_auto_schedulers_own_answers() {
    let Some(mut cases) = shared_lines("expected/auto-scheduler-best.jsonl") else {
        return;
    };
    cases.retain(|case| case["include_compatible"] == false);
    assert_eq!(cases.len(), 132);
    let db = Db::new();
    db.import(&[&data("auto-scheduler/tuned.json")]);
    let query = |case: &Value| {
        json!({
            "workload": case["workload_key"],
            "tuner": "auto_scheduler",
            "target": case["target"],
        })
    };
    let queries = cases.iter().map(query).collect_vec();

    let answers = db.best_of(&queries, &["--policy", "tvm"]);

    for (case, answer) in cases.iter().zip(answers) {
        assert_eq!(case["files"], json!(["tuned.json"]));
        assert_eq!(answer["found"], case["found"], "{case}");
        assert_eq!(answer["record"]["line"], case["line"], "{case}");
        if case["found"] == true {
            assert_eq!(answer["match"], case["matched_by"], "{case}");
        }
    }
}

#[test]
fn the_top_records_are_meta_schedules_own() {
    let Some(cases) = shared_lines("expected/meta-schedule-top-k.jsonl") else {
        return;
    };
    let db = Db::new();
    db.import(&[&data("meta-schedule")]);
    assert!(cases.len() > 10);
    for case in cases {
        let key = case["hash"].to_string();
        let count = case["k"].to_string();
        let listing = db.json(&["records", "--workload", &key, "--top", &count]);
        let top = listing.exits(0).lines();
        assert_eq!(json!(column(&top, "line")), case["record_lines"]);
        assert_eq!(json!(column(&top, "mean_cost")), case["mean_run_secs"]);
    }
}
