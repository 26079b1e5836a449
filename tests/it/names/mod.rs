//! Device names: spellings, aliases and vendors, on both engines.

mod aliases;
mod fleet;
mod release_1;
mod vendors;

use serde_json::{Value, json};

use crate::support::*;

/// Stores a trial of `["gemm", size]` for each `(size, device, tile, cost)`, in one revision.
fn store(db: &Db, trials: &[(u64, &str, u64, f64)]) -> Value {
    let line = |&(size, device, tile, cost): &(u64, &str, u64, f64)| {
        let record = json!({
            "tunedb": 1, "tuner": "mine", "key": ["gemm", size], "label": device,
            "config": {"tile": tile}, "costs": [cost], "timestamp": 1_700_000_000,
        });
        format!("{record}\n")
    };
    let lines: String = trials.iter().map(line).collect();
    db.import(&[&db.write_new(lines)])
}

/// What `best` says about `["gemm", size]` on a device.
fn best(db: &Db, size: u64, device: &str, flags: &[&str]) -> Value {
    let workload = format!(r#"["gemm", {size}]"#);
    let query = ["best", "--tuner", "mine", "--workload", &workload];
    db.json(&[&query[..], &["--device", device], flags].concat())
        .one()
}

fn best_tile(db: &Db, size: u64, device: &str, flags: &[&str]) -> Option<u64> {
    best(db, size, device, flags)["record"]["config"]["tile"].as_u64()
}

/// Some members of each line that a command prints, as an array of rows.
#[track_caller]
fn rows(db: &Db, command: &[&str], members: &[&str]) -> Value {
    let row = |line: &Value| -> Value { members.iter().map(|name| line[name].clone()).collect() };
    db.json(command).exits(0).lines().iter().map(row).collect()
}

#[track_caller]
fn alias(db: &Db, device: &str, alias: &str) -> Value {
    db.json(&["devices", "alias", device, alias]).exits(0).one()
}

#[track_caller]
fn unalias(db: &Db, name: &str) -> Value {
    db.json(&["devices", "unalias", name]).exits(0).one()
}
