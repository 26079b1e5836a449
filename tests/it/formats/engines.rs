//! vLLM's and SGLang's files: tuned again, kept by version, copied, and spelt two ways.

use std::io;

use flate2::read::GzDecoder;
use itertools::Itertools;
use serde_json::json;

use super::*;
use crate::support::*;

const NAME: &str = "E=12,N=768,device_name=X100.json";
const PLAIN: &str = "E=12,N=768,device_name=X100,block_shape=[128,128].json";
const SPACED: &str = "E=12,N=768,device_name=X100,block_shape=[128, 128].json";
const PLAIN_KEY: &str = r#"["E=12,N=768,block_shape=[128,128]", 8]"#;
const SPACED_KEY: &str = r#"["E=12,N=768,block_shape=[128, 128]", 8]"#;

/// A file as the engines write it, from each token count and its block size.
fn configs(entries: &[(u64, u64)]) -> String {
    let entry = |(tokens, block): &(u64, u64)| {
        format!("    \"{tokens}\": {{\n        \"BLOCK_SIZE_M\": {block}\n    }}")
    };
    format!("{{\n{}\n}}\n", entries.iter().map(entry).join(",\n"))
}

fn with_version(version: &str, file: &str) -> String {
    file.replacen(
        '\n',
        &format!("\n    \"triton_version\": \"{version}\",\n"),
        1,
    )
}

fn best_block(db: &Db, workload: &str, flags: &[&str]) -> Value {
    let answer = db.json(&[&["best", "--workload", workload], flags].concat());
    answer.one()["record"]["config"]["BLOCK_SIZE_M"].clone()
}

/// Exports to a new folder, and gives the path and text of the one file that is then in it.
fn exported_file(db: &Db, flags: &[&str]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    exported(
        db,
        "vllm_moe",
        &[flags, &["-o", &text(folder.path())]].concat(),
    );
    let files = files_below(folder.path()).into_iter();
    files.exactly_one().unwrap()
}

/// Imports each version in turn, and checks that both kinds of export then give that version.
fn assert_exports_follow(db: &Db, name: &str, versions: &[&str], has_one_path: bool) {
    for (index, version) in versions.iter().enumerate() {
        let folder = if has_one_path { 0 } else { index };
        db.import(&[&db.write(&format!("{folder}/{name}"), version)]);
        for flags in [&[][..], &["--best"]] {
            let expected = (name.into(), version.to_string());
            assert_eq!(exported_file(db, flags), expected, "{index} {flags:?}");
        }
    }
}

#[tokio::test]
async fn an_export_gives_the_file_that_was_imported_last() {
    let first = configs(&[(1, 16), (16, 32), (64, 64)]);
    let retuned = configs(&[(1, 128), (16, 32), (64, 64)]);
    let extended = configs(&[(1, 16), (8, 16), (16, 32), (64, 128)]);
    let versioned = with_version("3.5.0", &extended);
    let versions = [&first, &retuned, &first, &extended, &versioned].map(String::as_str);
    for has_one_path in [false, true] {
        for db in Db::on_both_engines().await {
            assert_exports_follow(&db, NAME, &versions, has_one_path);
        }
    }
}

#[test]
fn a_file_that_is_not_in_numeric_order_keeps_its_order() {
    let first = configs(&[(64, 16), (1, 16), (128, 16), (8, 16)]);
    let retuned = configs(&[(64, 32), (1, 16), (128, 16), (8, 16)]);
    let db = Db::new();
    assert_exports_follow(&db, NAME, &[&first, &retuned], false);

    let appended = configs(&[(1, 16), (8, 16), (64, 32), (4, 16)]);
    let path = db.write(NAME, &appended);
    db.import(&[&path]);
    assert_eq!(exported_file(&db, &["--source", &path]).1, appended);
}

#[test]
fn vllms_own_retuned_file_exports_as_it_was_last() {
    let Some(folder) = shared("data/engines/vllm-retuned") else {
        return;
    };
    let name = "E=20,N=2560,device_name=NVIDIA_H20-3e,dtype=fp8_w8a8,block_shape=[128,128].json";
    let [before, after] = ["before", "after"].map(|side| read(folder.join(side).join(name)));
    for has_one_path in [false, true] {
        assert_exports_follow(&Db::new(), name, &[&before, &after, &before], has_one_path);
    }
}

#[test]
fn sglangs_folder_gives_the_toolchain_and_the_export_goes_under_it() {
    let db = Db::new();
    let (old, new) = (configs(&[(1, 16), (8, 32)]), configs(&[(1, 16), (8, 64)]));
    let old_path = format!("triton_3_2_0/{NAME}");
    let new_path = format!("triton_3_10_0/{NAME}");
    db.write(&format!("configs/{old_path}"), &old);
    db.write(&format!("configs/{new_path}"), &new);

    assert_eq!(counts(&db.import(&["configs"])), [4, 0, 0]);

    let key = r#"["E=12,N=768", 8]"#;
    assert_eq!(best_block(&db, key, &["--toolchain", "triton 3.2.0"]), 32);
    assert_eq!(best_block(&db, key, &[]), 64);
    for flags in [&[][..], &["--best"]] {
        assert_eq!(exported(&db, "vllm_moe", flags), new);
    }
    let of_new = exported_file(&db, &["--source", "configs/triton_3_10_0"]);
    assert_eq!(of_new, (new_path, new));
    let of_old = exported_file(&db, &["--toolchain", "triton 3.2.0"]);
    assert_eq!(of_old, (old_path, old));

    // A config that only an older version has must not pass for the newer one's.
    db.import(&[&db.write(&format!("triton_3_1_0/{NAME}"), configs(&[(2, 16)]))]);
    let mixed = db.run(&["export", "--format", "vllm_moe"]).exits(1);
    assert!(mixed.stderr.contains("--toolchain"), "{mixed:?}");
}

#[test]
fn a_new_file_for_an_h200_has_the_name_that_its_engine_reads() {
    let named = |device: &str| NAME.replace("X100", device);
    for (shape, label, expected) in [
        ("E=12,N=768", "NVIDIA H200 NVL", named("NVIDIA_H200")),
        ("E=12,N=768", "H200", named("NVIDIA_H200")),
        ("E=12,N=768", "NVIDIA GH200", named("NVIDIA_GH200")),
        (
            "E=12,N=768,block_shape=[128, 128]",
            "NVIDIA H200 NVL",
            SPACED.replace("X100", "NVIDIA_H200_NVL"),
        ),
    ] {
        let db = Db::new();
        let record = json!({
            "tunedb": 1, "tuner": "vllm_moe", "key": [shape, 8], "label": label,
            "config": {"BLOCK_SIZE_M": 16}, "costs": [0.001],
        });
        db.import(&[&db.write_new(record.to_string())]);
        assert_eq!(exported_file(&db, &[]).0, expected);
    }

    let borrow = [
        "--best",
        "--policy",
        "closest",
        "--device",
        "NVIDIA H200 NVL",
    ];
    let sglangs = |device| format!("triton_3_5_1/{}", named(device));
    for (path, flags, expected) in [
        (named("NVIDIA_H200_NVL"), &[][..], named("NVIDIA_H200_NVL")),
        (named("NVIDIA_H100"), &borrow, named("NVIDIA_H200")),
        (sglangs("NVIDIA_H100"), &borrow, sglangs("NVIDIA_H200_NVL")),
    ] {
        let db = Db::new();
        db.import(&[&db.write(&path, configs(&[(8, 16)]))]);
        assert_eq!(exported_file(&db, flags).0, expected, "{path}");
    }
}

#[test]
fn a_file_gains_no_version_and_its_own_outranks_its_folders() {
    let file = configs(&[(1, 16)]);
    let db = Db::new();
    db.import(&[&db.write(NAME, &file), "--toolchain", "triton 3.5.1"]);
    assert_eq!(exported_file(&db, &[]), (NAME.into(), file.clone()));

    let db = Db::new();
    let path = format!("triton_3_5_1/{NAME}");
    let report = db.import(&[&db.write(&path, with_version("3.4.0", &file))]);
    assert!(report["warnings"][0].as_str().unwrap().contains("3.4.0"));
    assert_eq!(db.json(&["records"]).one()["toolchain"], "triton 3.4.0");
}

#[test]
fn a_folders_backups_are_skipped_and_a_named_one_has_its_originals_device() {
    let db = Db::new();
    db.write(&format!("in/{NAME}"), configs(&[(1, 16)]));
    let copies = [
        format!("in/{NAME}.bak"),
        format!("in/{NAME}~"),
        format!("in/{NAME}.20260131"),
        format!("in/{}", NAME.replace(".json", " (1).json")),
    ];
    for (block, copy) in (20..).zip(&copies) {
        db.write(copy, configs(&[(1, block)]));
    }
    db.write("in/tune.log.orig", read(awkward("two-devices.log")));

    let report = db.import(&["in"]);

    assert_eq!(counts(&report), [1, 0, 0]);
    assert_eq!(report["skipped"].as_array().unwrap().len(), 5);
    let summary = db.run(&["import", "in"]).exits(0).stdout;
    assert!(summary.contains("skipped 5 backups"), "{summary}");

    let named = db.import(&copies.each_ref().map(String::as_str));
    assert_eq!(counts(&named), [4, 0, 0]);
    assert_eq!(named["warnings"].as_array().unwrap().len(), 4);
    let records = db.json(&["records"]).exits(0).lines();
    assert_eq!(column(&records, "device"), ["X100"; 5]);
    assert!(column(&records, "workload_id").iter().all_equal());
}

#[tokio::test]
async fn both_spellings_of_a_block_shape_are_one_workload() {
    for db in Db::on_both_engines().await {
        let (of_sglang, of_vllm) = (configs(&[(8, 32)]), configs(&[(8, 64)]));
        db.import(&[&db.write(SPACED, &of_sglang)]);
        assert_eq!(best_block(&db, PLAIN_KEY, &[]), 32);
        let by_plain_key = exported_file(&db, &["--workload", PLAIN_KEY]);
        assert_eq!(by_plain_key, (SPACED.into(), of_sglang.clone()));

        db.import(&[&db.write(PLAIN, &of_vllm)]);

        let ids = column(&db.json(&["records"]).lines(), "workload_id");
        let [spaced_id, plain_id] = [0, 1].map(|index| ids[index].as_str().unwrap());
        assert_ne!(spaced_id, plain_id);
        for workload in [PLAIN_KEY, SPACED_KEY, plain_id, spaced_id] {
            assert_eq!(best_block(&db, workload, &[]), 64, "{workload}");
            let records = db.json(&["records", "--workload", workload]).lines();
            assert_eq!(records.len(), 2, "{workload}");
            assert_eq!(changes(&db, workload), [json!([null, 32]), json!([32, 64])]);
        }
        for flags in [&[][..], &["--best"]] {
            assert_eq!(exported(&db, "vllm_moe", flags), of_vllm);
        }
        let by_source = exported_file(&db, &["--source", SPACED]);
        assert_eq!(by_source, (SPACED.into(), of_sglang));
    }
}

/// The block size before and after each change of a workload's winner.
fn changes(db: &Db, workload: &str) -> Vec<Value> {
    let latest = db.json(&["best", "--workload", workload]).one()["revision"].to_string();
    let flags = ["--workload", workload, "--after", "0", "--until", &latest];
    let events = db.json(&[&["watch"], &flags[..]].concat()).exits(0).lines();
    let block = |record: &Value| record["config"]["BLOCK_SIZE_M"].clone();
    let change = |event: &Value| json!([block(&event["previous"]), block(&event["record"])]);
    events.iter().map(change).collect()
}

#[test]
fn one_revision_that_changes_both_spellings_is_one_change() {
    let db = Db::new();
    let line = |key: &str, block: u64| {
        let key: Value = serde_json::from_str(key).unwrap();
        json!({"tunedb": 1, "tuner": "vllm_moe", "key": key, "label": "X100",
               "config": {"BLOCK_SIZE_M": block}, "verdict": "untimed"})
    };
    let lines = format!("{}\n{}\n", line(PLAIN_KEY, 32), line(SPACED_KEY, 64));
    db.import(&[&db.write("both.jsonl", lines)]);

    assert_eq!(changes(&db, PLAIN_KEY), [json!([null, 64])]);
}

#[test]
fn a_suggestion_finds_the_nearest_token_count_under_the_other_spelling() {
    let db = Db::new();
    db.import(&[&db.write(SPACED, configs(&[(1, 16), (10, 32), (64, 64)]))]);

    let suggested = db.json(&["suggest", "--workload", PLAIN_KEY, "--device", "X100"]);

    assert_eq!(suggested.exits(0).lines()[0]["config"]["BLOCK_SIZE_M"], 32);
}

#[test]
fn a_banned_config_gives_way_to_the_one_before_it() {
    let db = Db::new();
    let first = configs(&[(1, 16), (8, 32)]);
    db.import(&[&db.write(&format!("old/{SPACED}"), &first)]);
    db.import(&[&db.write(&format!("new/{SPACED}"), configs(&[(1, 16), (8, 64)]))]);
    let ban = |block: u64| {
        let config = json!({"BLOCK_SIZE_M": block}).to_string();
        let flags = ["--workload", PLAIN_KEY, "--config", &config];
        db.run(&[&["ban", "--reason", "it crashes"], &flags[..]].concat())
            .exits(0);
    };

    ban(64);

    for flags in [&[][..], &["--best"]] {
        assert_eq!(exported_file(&db, flags).1, first);
    }
    ban(32);
    assert_eq!(exported_file(&db, &["--best"]).1, configs(&[(1, 16)]));
    let of_all = db.run(&["export", "--format", "vllm_moe"]).exits(0);
    assert!(
        of_all.stderr.contains("banned config for M = 8"),
        "{of_all:?}"
    );
}

/// Release 1 made this database by importing, as revisions 1 to 3, `SPACED` with a block size of
/// 32 for M = 8, `SPACED` again with 48, and `PLAIN` with 64.
#[test]
fn release_1s_spellings_are_joined_from_the_upgrade_on() {
    let db = Db::new();
    let packed = fs::File::open(repo("tests/it/formats/spellings.sqlite.gz")).unwrap();
    let mut file = fs::File::create(&db.location).unwrap();
    io::copy(&mut GzDecoder::new(packed), &mut file).unwrap();

    for (key, at, block, records) in [
        (SPACED_KEY, "", json!(64), 3),
        (PLAIN_KEY, "", json!(64), 3),
        (SPACED_KEY, "3", json!(32), 2),
        (PLAIN_KEY, "3", json!(64), 1),
        (PLAIN_KEY, "2", json!(null), 0),
    ] {
        assert_eq!(best_block(&db, key, &["--at", at]), block, "{key} at {at}");
        let listed = db.json(&["records", "--workload", key, "--at", at]);
        assert_eq!(listed.exits(0).lines().len(), records, "{key} at {at}");
    }
    assert_eq!(exported_file(&db, &["--at", "2"]).1, configs(&[(8, 32)]));
    db.run(&["export", "--format", "vllm_moe", "--at", "3"])
        .exits(1);
    let again = db.import(&[&db.write(PLAIN, configs(&[(8, 64)]))]);
    assert_eq!(counts(&again), [0, 1, 0]);
}
