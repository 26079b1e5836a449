//! Toolchains and codes on every road in, and through an export and back.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::*;
use crate::{support::*, v1 as pb};

const OLD_HASH: &str = "ZOQGWVZW7L3H4VFQPNLB5LUUHFPHOTCRPJ6ZCCSUG2PBEY6M7PKA";
const NEW_HASH: &str = "CFIHUDRPLZU5LX5EBJRKDPL3N3SX426NQXDHZG4EGGZW77ZBYQ3Q";
const SCAN: &str = r#"["scan", 64]"#;

fn records(db: &Db, flags: &[&str]) -> Vec<Value> {
    db.json(&[&["records"], flags].concat()).exits(0).lines()
}

/// Each record's id, toolchain and code.
fn identities(db: &Db) -> Vec<Value> {
    let of = |record: &Value| json!([record["id"], record["toolchain"], record["code"]]);
    records(db, &[]).iter().map(of).collect()
}

/// Writes a Triton cache file with one config, last changed `day` days after 1970 began.
fn triton_file(db: &Db, folder: &str, block: u64, millis: f64, day: u64) -> String {
    let entry = json!([{"kwargs": {"BT": block}}, [millis, millis, millis]]);
    let text = format!(r#"{{"key": [64], "configs_timings": [{entry}]}}"#);
    let path = db.write(&format!("cache/{folder}/scan.autotune.json"), text);
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400);
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_modified(time).unwrap();
    path
}

fn best_block(db: &Db) -> Value {
    let answer = db.json(&["best", "--workload", SCAN]).exits(0).one();
    answer["record"]["config"]["kwargs"]["BT"].clone()
}

#[test]
fn every_format_takes_a_code_and_keeps_it_through_tunedbs_own() {
    let files = [
        awkward("two-devices.log"),
        awkward("ansor-key-styles.json"),
        awkward("tunableop-old-library.csv"),
        awkward("E=24,N=640,device_name=NVIDIA_H200_NVL.json"),
        data("meta-schedule"),
        data("triton"),
        text(&repo("examples")),
    ];
    for file in &files {
        let db = Db::new();
        let import = |flags: &[&str]| counts(&db.import(&[&[file, "--device=a"], flags].concat()));
        let flags = ["--code", "4f2a9c1", "--toolchain", "mine 2"];
        let [added, ..] = import(&[]);
        assert!(added > 0, "{file}");

        assert_eq!(import(&flags)[0], added, "{file}");
        assert_eq!(import(&flags)[0], 0, "{file}");

        let coded = records(&db, &["--code", "4f2a9c1"]);
        assert_eq!(coded.len() as u64, added, "{file}");
        for (plain, coded) in records(&db, &[]).iter().zip(&coded) {
            let toolchain = plain["toolchain"].as_str().unwrap_or("mine 2");
            assert_eq!(coded["toolchain"], toolchain, "{file}");
            assert_eq!(coded["config"], plain["config"], "{file}");
        }
        let copy = Db::new();
        copy.import(&[&copy.write("all.jsonl", exported(&db, "tunedb", &[]))]);
        assert_eq!(identities(&copy), identities(&db), "{file}");
    }
}

#[test]
fn what_a_record_states_stands_with_one_warning() {
    let db = Db::new();
    let line = |tile: u64, toolchain: &str, code: &str| {
        let record = json!({"tunedb": 1, "tuner": "mine", "key": 8, "config": tile,
                            "costs": [0.1], "toolchain": toolchain, "code": code});
        format!("{record}\n")
    };
    let lines = [
        line(1, "gcc 12", "a"),
        line(2, "gcc 12", ""),
        line(3, "", "a"),
    ];
    let file = db.write("mine.jsonl", lines.concat());

    let report = db.import(&[&file, "--toolchain", "gcc 13", "--code", "b"]);

    let stored = records(&db, &[]);
    assert_eq!(column(&stored, "toolchain"), ["gcc 12", "gcc 12", "gcc 13"]);
    assert_eq!(column(&stored, "code"), ["a", "b", "a"]);
    let warnings = report["warnings"].as_array().unwrap();
    assert_eq!(warnings.len(), 2, "{report}");
    assert!(warnings[0].as_str().unwrap().contains("gcc 12"));
    assert!(warnings[1].as_str().unwrap().contains("--code"));
    assert!(db.run(&["records"]).exits(0).stdout.contains("CODE"));

    let too_long = db.run(&["import", &file, "--code", &"c".repeat(257)]);
    assert!(too_long.exits(1).stderr.contains("code"));
}

#[tokio::test]
async fn a_submissions_versions_are_for_the_items_that_state_none() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let own = pb::RecordFields {
            toolchain: "gcc 12".into(),
            code: "a".into(),
            ..trial(1, 0.1)
        };
        let native =
            r#"{"tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "config": {"tile": 3}}"#;
        let request = pb::SubmitRecordsRequest {
            toolchain: "gcc 13".into(),
            code: "b".into(),
            ..batch([fields(own), fields(trial(2, 0.1)), line(native)])
        };
        server.records().submit_records(request).await.unwrap();

        let stored = server.list(pb::ListRecordsRequest::default()).await;
        let versions = stored
            .iter()
            .map(|record| [&record.toolchain, &record.code]);
        let expected = [["gcc 12", "a"], ["gcc 13", "b"], ["gcc 13", "b"]];
        assert_eq!(versions.collect::<Vec<_>>(), expected);

        for (code, expected) in [("a", [true, false]), ("b", [false, true]), ("", [true; 2])] {
            let request = pb::FindMeasuredRequest {
                workload: workload(GEMM),
                configs_json: vec![r#"{"tile": 1}"#.into(), r#"{"tile": 2}"#.into()],
                code: code.into(),
                ..Default::default()
            };
            let reply = server.records().find_measured(request).await.unwrap();
            let results = reply.into_inner().results;
            assert_eq!([results[0].tried(), results[1].tried()], expected, "{code}");
        }
    }
}

#[test]
fn the_newer_triton_file_is_the_later_code_whatever_its_hash() {
    for (older, newer) in [(OLD_HASH, NEW_HASH), (NEW_HASH, OLD_HASH)] {
        let db = Db::new();
        triton_file(&db, older, 32, 0.1, 1);
        let newer_file = triton_file(&db, newer, 64, 0.2, 2);
        triton_file(&db, &format!("{older}/tmp.pid_7_1c9e"), 16, 0.01, 3);

        db.import(&["cache", "--device", "a100"]);

        assert_eq!(column(&records(&db, &[]), "code"), [older, newer]);
        assert_eq!(best_block(&db), 64);
        let both = db.run(&["export", "--format", "triton"]);
        assert!(both.exits(1).stderr.contains("--code"));
        let code = format!("--code={newer}");
        for (flag, folder) in [("--best", "best"), (&code, "one"), ("--device=a100", "all")] {
            exported(&db, "triton", &[flag, "-o", &format!("{folder}/")]);
            let written = db.path(&format!("{folder}/{newer}/scan.autotune.json"));
            assert_eq!(json_lines(&read(written)), json_lines(&read(&newer_file)));
            assert!(!db.path(folder).join(older).exists());
        }
    }
}

#[test]
fn a_triton_hash_is_no_part_of_an_id_and_a_given_code_replaces_it() {
    let db = Db::new();
    let hashed = triton_file(&db, OLD_HASH, 32, 0.1, 1);
    let bare = triton_file(&db, "bare", 32, 0.1, 1);
    db.import(&[&hashed, "--device=a100"]);
    assert_eq!(counts(&db.import(&[&bare, "--device=a100"])), [0, 1, 0]);

    let report = db.import(&[&hashed, "--device=a100", "--code=v2"]);

    assert_eq!(report["warnings"], json!([]));
    assert_eq!(column(&records(&db, &[]), "code"), [OLD_HASH, "v2"]);
    exported(&db, "triton", &["--code=v2", "-o", "out/"]);
    assert!(db.path("out").join(OLD_HASH).is_dir());
}

#[test]
fn a_line_that_names_no_source_is_stored_under_its_file() {
    let db = Db::new();
    let lines = [
        r#"{"tunedb": 1, "tuner": "mine", "key": 8, "config": 1, "source": "run", "line": 9}"#,
        r#"{"tunedb": 1, "tuner": "mine", "key": 8, "config": 2}"#,
        r#"{"tunedb": 1, "tuner": "mine", "key": 8, "config": 3, "source": "", "worker": "rig"}"#,
    ];
    db.import(&[&db.write("mine.jsonl", lines.join("\n"))]);

    let of_file = records(&db, &["--source", "mine.jsonl"]);
    assert_eq!(column(&of_file, "line"), [2, 3]);
    assert_eq!(column(&of_file, "worker"), [json!(null), json!("rig")]);
    let retract = ["retract", "--source", "mine.jsonl", "--reason", "a test"];
    db.run(&retract).exits(0);
    let left = records(&db, &[]);
    assert_eq!(column(&left, "source"), ["run"]);
    assert_eq!(column(&left, "line"), [9]);
}

#[test]
fn a_kernel_tuner_cache_that_names_its_toolchain_holds_no_others_times() {
    let db = Db::new();
    for (toolchain, x) in [("cuda 11", 1), ("cuda 12", 2)] {
        let cache = format!(
            r#"{{"device_name": "D", "kernel_name": "k", "problem_size": 1,
                "tune_params_keys": ["x"], "tunedb_code": "c", "tunedb_toolchain": "{toolchain}",
                "cache": {{"{x}": {{"x": {x}, "time": 1.5}}}}}}"#
        );
        db.import(&[&db.write(&format!("{x}.json"), cache)]);
    }
    let refused = db.run(&["export", "--format", "kernel_tuner"]).exits(1);
    assert!(refused.stderr.contains("--toolchain"), "{refused:?}");
}
