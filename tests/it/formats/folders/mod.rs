//! `export -o FOLDER/`: which files it writes, and how they get there.

mod contents;
mod disk;
mod stream;
mod tools;

use std::collections::BTreeMap;

use serde_json::json;
use walkdir::WalkDir;

use super::*;
use crate::support::*;

const FAILED: f64 = -1.0;

/// Each file under a folder, by its path from there.
fn tree(folder: impl AsRef<Path>) -> BTreeMap<String, String> {
    let entries = WalkDir::new(&folder).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| text(path.strip_prefix(&folder).unwrap());
    files
        .map(|file| (name(file.path()), read(file.path())))
        .collect()
}

/// Exports to the folder `out`, and gives the report.
#[track_caller]
fn provision(db: &Db, format: &str, flags: &[&str]) -> Value {
    let args = [&["export", "--format", format, "-o", "out/"], flags].concat();
    db.json(&args).exits(0).one()
}

#[track_caller]
fn assert_warns(report: &Value, part: &str) {
    let warnings = report["warnings"].to_string();
    assert!(warnings.contains(part), "{warnings}");
}

/// A name such as Triton gives a folder of its cache.
fn hash(number: u32) -> String {
    format!("{number:A>52}")
}

fn cache_path(number: u32) -> String {
    format!("{}/scan.autotune.json", hash(number))
}

/// A trial of Triton's kernel `scan` for one size, in the cache folder of that number.
fn trial(size: u32, block: u32, seconds: f64) -> Value {
    json!({
        "tunedb": 1, "tuner": "triton", "key": ["scan", size], "label": "NVIDIA_A100",
        "code": hash(size), "config": {"kwargs": {"BT": block}}, "costs": [seconds],
    })
}

fn with(mut trial: Value, name: &str, value: impl Into<Value>) -> Value {
    trial[name] = value.into();
    trial
}

fn store(db: &Db, trials: impl IntoIterator<Item = Value>) {
    let lines: String = trials.into_iter().map(|line| format!("{line}\n")).collect();
    db.import(&[&db.write_new(lines)]);
}

fn ban(db: &Db, size: u32, block: u32) {
    let workload = json!(["scan", size]).to_string();
    let config = json!({"kwargs": {"BT": block}}).to_string();
    let flags = ["--workload", &workload, "--config", &config];
    db.run(&[&["ban", "--reason", "wrong"], &flags[..]].concat())
        .exits(0);
}

/// The block sizes in one of the exported files, the one that Triton would take first.
#[track_caller]
fn blocks_in(db: &Db, path: &str) -> Vec<u64> {
    let file = read(db.path("out").join(path)).replace("Infinity", "1e99");
    let mut file: Value = serde_json::from_str(&file).unwrap();
    let entries = file["configs_timings"].as_array_mut().unwrap();
    let median = |entry: &Value| entry[1][0].as_f64().unwrap();
    entries.sort_by(|a, b| median(a).total_cmp(&median(b)));
    let block = |entry: &Value| entry[0]["kwargs"]["BT"].as_u64().unwrap();
    entries.iter().map(block).collect()
}
