//! Every tuner's files through `tunedb import` and `tunedb export`.

mod awkward;
mod export;
mod follow;
mod import;
mod real;

use serde_json::Value;

use crate::support::Db;

/// Added, duplicates and refused.
fn counts(report: &Value) -> [u64; 3] {
    ["added", "duplicates", "refused"].map(|name| report[name].as_u64().unwrap())
}

/// Checks each problem's line, and a part of its reason.
#[track_caller]
fn assert_problems(report: &Value, expected: &[(u64, &str)]) {
    let problems = report["problems"].as_array().unwrap();
    let fits = |(problem, (line, part)): (&Value, &(u64, &str))| {
        problem["line"] == *line && problem["reason"].as_str().unwrap().contains(part)
    };
    assert!(
        problems.len() == expected.len() && problems.iter().zip(expected).all(fits),
        "{report}"
    );
}

fn read(path: impl AsRef<std::path::Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// What `export` prints.
#[track_caller]
fn exported(db: &Db, format: &str, flags: &[&str]) -> String {
    db.run(&[&["export", "--format", format], flags].concat())
        .exits(0)
        .stdout
}
