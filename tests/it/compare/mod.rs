//! Comparisons, the lists of sources and toolchains, and the names that people type in filters.

mod axes;
mod gate;
mod lists;
mod real;
mod typing;

use serde_json::{Value, json};

use crate::support::*;

/// A trial of the workload `["gemm", size]` on the device `i7`. `others` adds or replaces members.
fn timing(size: u64, tile: u64, cost: f64, others: Value) -> Value {
    let mut record = json!({"tunedb": 1, "tuner": "mine", "key": ["gemm", size], "label": "i7",
                            "target": "llvm", "config": {"tile": tile}, "costs": [cost]});
    for (name, value) in others.as_object().unwrap() {
        record[name] = value.clone();
    }
    record
}

fn under(toolchain: &str) -> Value {
    json!({"toolchain": toolchain})
}

/// Imports the records as a file of this name.
fn store(db: &Db, name: &str, records: impl IntoIterator<Item = Value>) {
    let lines: String = records.into_iter().map(|one| format!("{one}\n")).collect();
    db.import(&[&db.write(name, lines)]);
}

/// Runs a command whose arguments hold no space.
fn run(db: &Db, words: &str) -> Ran {
    db.run(&Vec::from_iter(words.split(' ')))
}

/// The rows and the summary of `tunedb compare`.
#[track_caller]
fn compare(db: &Db, words: &str) -> (Vec<Value>, Value) {
    let mut rows = run(db, &format!("compare {words} --json")).exits(0).lines();
    let summary = rows.pop().unwrap();
    (rows, summary)
}

/// For each line, the values at some JSON pointers.
fn columns(lines: &[Value], pointers: &[&str]) -> Value {
    lines.iter().map(|line| values(line, pointers)).collect()
}

fn values(line: &Value, pointers: &[&str]) -> Value {
    let value = |pointer: &&str| line.pointer(pointer).cloned().unwrap_or_default();
    pointers.iter().map(value).collect()
}

#[track_caller]
fn assert_near(found: &Value, wanted: f64) {
    let found = found.as_f64().unwrap();
    assert!(
        (found / wanted - 1.0).abs() < 1e-9,
        "{found} is not {wanted}"
    );
}

#[track_caller]
fn assert_says(ran: &Ran, words: &str) {
    assert!(ran.stderr.contains(words), "{words:?} is not in {ran:?}");
}
