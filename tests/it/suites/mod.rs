//! Suites: how they are made, what they answer, what they filter, and the jobs that they queue.

mod answers;
mod files;
mod jobs;
mod keeping;
mod sources;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

/// A line of the `tunedb` format for the workload `["gemm", size]` of the tuner `mine`.
///
/// With no cost it is an untimed winner.
fn record(size: u64, device: &str, tile: u64, cost: Option<f64>) -> Value {
    let mut line = json!({"tunedb": 1, "tuner": "mine", "key": ["gemm", size], "label": device,
                          "config": {"tile": tile}});
    match cost {
        Some(cost) => line["costs"] = json!([cost]),
        None => line["verdict"] = json!("untimed"),
    }
    line
}

/// A line of a suite's file for the same workload.
fn entry(size: u64, count: u64) -> Value {
    json!({"workload": ["gemm", size], "tuner": "mine", "count": count})
}

fn as_lines(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn import(db: &Db, records: &[Value]) {
    db.import(&[&db.write_new(as_lines(records))]);
}

/// Runs `suite create` on a file with this text.
fn create_from(db: &Db, name: &str, text: impl AsRef<[u8]>) -> Ran {
    let file = db.write_new(text);
    db.json(&["suite", "create", name, "--file", &file, "--replace"])
}

#[track_caller]
fn create(db: &Db, name: &str, entries: &[Value]) -> Value {
    create_from(db, name, as_lines(entries)).exits(0).one()
}

/// The lines of `suite show` for the workloads, and its last line.
#[track_caller]
fn show(db: &Db, name: &str, flags: &[&str]) -> (Vec<Value>, Value) {
    let mut lines = db
        .json(&[&["suite", "show", name], flags].concat())
        .exits(0)
        .lines();
    let totals = lines.pop().unwrap();
    (lines, totals)
}

/// One member of each line, as a JSON array.
fn column(lines: &[Value], member: &str) -> Value {
    let values = lines.iter().map(|line| line[member].clone());
    values.collect_vec().into()
}

#[track_caller]
fn assert_says(ran: &Ran, words: &str) {
    assert!(ran.stderr.contains(words), "{words:?} is not in {ran:?}");
}

/// On the device `a`, size 1 takes 0.25 s, size 2 takes 0.5 s and size 3 is untimed. Size 4 is
/// tuned only on `b`. The suite `net` has those four and size 5, but not size 9.
fn partly_tuned(db: &Db) {
    let records = [
        record(1, "a", 8, Some(1.0)),
        record(1, "a", 16, Some(0.25)),
        record(2, "a", 8, Some(0.5)),
        record(3, "a", 8, None),
        record(4, "b", 8, Some(2.0)),
        record(9, "a", 8, Some(4.0)),
    ];
    import(db, &records);
    let entries = [(1, 3), (2, 2), (3, 1), (4, 1), (5, 7)];
    create(db, "net", &entries.map(|(size, count)| entry(size, count)));
}
