//! Other people's real files, and the answers that TVM gave for them.

use std::{collections::HashSet, fs::File, io::Read, path::Path};

use serde_json::{Value, json};

use super::*;
use crate::support::*;

fn unpacked(path: &Path) -> String {
    let file = File::open(path).unwrap();
    let mut text = String::new();
    match path.extension().is_some_and(|extension| extension == "gz") {
        true => flate2::read::MultiGzDecoder::new(file)
            .read_to_string(&mut text)
            .unwrap(),
        false => (&file).read_to_string(&mut text).unwrap(),
    };
    text
}

/// The tuning files in and under a folder of `../shared/data`, in the order in which `import` takes them.
fn files_in(folder: &str) -> Vec<std::path::PathBuf> {
    let walk = |root| walkdir::WalkDir::new(root).sort_by_file_name();
    let paths = shared(&format!("data/{folder}"))
        .into_iter()
        .flat_map(walk)
        .map(|entry| entry.unwrap().into_path());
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
fn distinct_lines(paths: &[std::path::PathBuf]) -> Vec<String> {
    let (all, mut seen) = (
        paths
            .iter()
            .map(|path| unpacked(path) + "\n")
            .collect::<String>(),
        HashSet::new(),
    );
    let lines = all
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines
        .filter(|line| seen.insert(*line))
        .map(str::to_owned)
        .collect()
}

#[track_caller]
fn assert_same_lines(exported: &str, expected: &[String]) {
    let differs = exported
        .lines()
        .zip(expected)
        .find(|(line, wanted)| line != wanted);
    assert_eq!((differs, exported.lines().count()), (None, expected.len()));
}

fn logs_come_back_unchanged(folder: &str, format: &str) {
    let (db, paths) = (Db::new(), files_in(folder));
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

#[test]
fn kernel_tuner_files_come_back_with_the_same_values() {
    for path in files_in("kernel-tuner") {
        let (is_t4, db) = (text(&path).contains("T4"), Db::new());
        let format = if is_t4 { "t4" } else { "kernel_tuner" };
        let flags = [
            "--device",
            "gpu",
            "--workload",
            r#"["convolution_kernel", [4096, 4096]]"#,
        ];
        if !text(&path).ends_with(".gz") {
            round_trip(&path, format, &flags, "out.json");
            continue;
        }
        // For the large files, equal entries under an equal header stand in for importing them a second time.
        db.import(&[&[&*text(&path)], &flags[..]].concat());
        let [ours, own] =
            [exported(&db, format, &[]), unpacked(&path)].map(|text| text.replace([' ', '\n'], ""));
        let results = |text: &str| {
            text[text.find("\"results\"").unwrap()..text.rfind(']').unwrap()].to_owned()
        };
        assert!(
            if is_t4 {
                results(&ours) == results(&own)
            } else {
                ours == own
            },
            "{path:?}"
        );
    }
}

#[test]
fn triton_and_vllm_files_come_back_under_their_own_names() {
    let (db, paths) = (Db::new(), files_in("triton"));
    for path in &paths {
        let is_triton = text(path).ends_with(".autotune.json");
        let import = |path: &Path| {
            counts(&db.import(&[
                &text(path),
                if is_triton {
                    "--device=a100"
                } else {
                    "--device="
                },
            ]))
        };
        let [added, ..] = import(path);
        exported(
            &db,
            if is_triton { "triton" } else { "vllm_moe" },
            &["--source", &text(path), "-o", "out/"],
        );
        let name = path
            .strip_prefix(path.ancestors().nth(if is_triton { 2 } else { 1 }).unwrap())
            .unwrap();
        let plain = |text: String| text.replace(char::is_whitespace, "");
        assert_eq!(plain(read(db.path("out").join(name))), plain(read(path)));
        assert_eq!(import(&db.path("out").join(name)), [0, added, 0]);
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
    let query = |case: &Value| json!({"workload": case["workload_key"], "tuner": "auto_scheduler", "target": case["target"]});

    let answers = db.best_of(
        &cases.iter().map(query).collect::<Vec<_>>(),
        &["--policy", "tvm"],
    );

    for (case, answer) in cases.iter().zip(answers) {
        assert_eq!(case["files"], json!(["tuned.json"]));
        assert_eq!(
            (&answer["found"], &answer["record"]["line"]),
            (&case["found"], &case["line"]),
            "{case}"
        );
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
        let top = db
            .json(&[
                "records",
                "--workload",
                &case["hash"].to_string(),
                "--top",
                &case["k"].to_string(),
            ])
            .exits(0)
            .lines();
        let column = |name: &str| Value::from_iter(top.iter().map(|record| record[name].clone()));
        assert_eq!(
            [column("line"), column("mean_cost")],
            [case["record_lines"].clone(), case["mean_run_secs"].clone()]
        );
    }
}
