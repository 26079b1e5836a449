//! Every tuner's files through `tunedb import` and `tunedb export`.

mod aiter;
mod awkward;
mod cases;
mod engine_archives;
mod engine_tables;
mod engines;
mod export;
mod flashinfer;
mod folders;
mod follow;
mod gpu_caches;
mod import;
mod lookalikes;
mod miopen;
mod pairs;
mod pipes;
mod real;
mod shipping;
mod skipping;
mod sources;
mod untuned;
mod versions;
mod workload_flag;

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::Value;

use crate::support::{Db, data, text};

/// The path of a file in `tests/data/awkward`.
fn awkward(name: &str) -> String {
    data(&format!("awkward/{name}"))
}

/// How many records an import added, found to be duplicates, and refused.
fn counts(report: &Value) -> [u64; 3] {
    ["added", "duplicates", "refused"].map(|name| report[name].as_u64().unwrap())
}

/// Checks each problem's line, and a part of its reason.
#[track_caller]
fn assert_problems(report: &Value, expected: &[(u64, &str)]) {
    let problems = report["problems"].as_array().unwrap();
    assert_eq!(problems.len(), expected.len(), "{report}");
    for (problem, (line, part)) in problems.iter().zip(expected) {
        assert_eq!(problem["line"], *line, "{report}");
        assert!(
            problem["reason"].as_str().unwrap().contains(part),
            "{report}"
        );
    }
}

/// One member of each of these objects.
fn column(objects: &[Value], name: &str) -> Vec<Value> {
    objects.iter().map(|object| object[name].clone()).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// The text of each file below a folder, by its path from there.
fn files_below(folder: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            files.insert(text(path.strip_prefix(folder).unwrap()), read(path));
        }
    }
    files
}

/// What `export` prints.
#[track_caller]
fn exported(db: &Db, format: &str, flags: &[&str]) -> String {
    let args = [&["export", "--format", format], flags].concat();
    db.run(&args).exits(0).stdout
}
