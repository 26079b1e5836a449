//! The log, reverts and checks, on both engines.

mod check;
mod log;
mod release_1;
mod revert;

use serde_json::{Value, json};

use crate::support::*;

/// A token's id and secret.
fn make_token(db: &Db, role: &str, name: &str) -> (String, String) {
    let create = ["token", "create", "--role", role, "--name", name];
    let made = db.json(&create).exits(0).one();
    let member = |name: &str| made[name].as_str().unwrap().to_owned();
    (member("id"), member("secret"))
}

/// A file with a trial of `GEMM` for each tile. A larger tile is slower.
fn trials(device: &str, tiles: impl IntoIterator<Item = u32>) -> String {
    let line = |tile| {
        let record = json!({
            "tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "label": device,
            "config": {"tile": tile}, "costs": [tile], "timestamp": 1_700_000_000,
        });
        format!("{record}\n")
    };
    tiles.into_iter().map(line).collect()
}

/// Imports those trials from a new file, and gives its path.
fn store(db: &Db, device: &str, tiles: impl IntoIterator<Item = u32>) -> String {
    let path = db.write_new(trials(device, tiles));
    db.import(&[&path]);
    path
}

/// Runs a command that must succeed, whose arguments have no spaces.
#[track_caller]
fn run(db: &Db, command: &str) -> Ran {
    db.json(&Vec::from_iter(command.split(' '))).exits(0)
}

/// Some members of each line that a command prints, as an array of rows.
#[track_caller]
fn rows(db: &Db, command: &str, members: &[&str]) -> Value {
    let row = |line: &Value| -> Value { members.iter().map(|name| line[name].clone()).collect() };
    run(db, command).lines().iter().map(row).collect()
}

/// Asserts that `found` has each member of `wanted`.
#[track_caller]
fn assert_has(found: &Value, wanted: Value) {
    for (name, value) in wanted.as_object().unwrap() {
        assert_eq!(&found[name], value, "{name} of {found}");
    }
}

#[track_caller]
fn fails_with(ran: Ran, words: &str) {
    assert!(ran.stderr.contains(words), "{words:?} is not in {ran:?}");
    ran.exits(1);
}

#[track_caller]
fn assert_sound(db: &Db) {
    assert_has(&run(db, "check").one(), json!({"ok": true, "problems": []}));
}
