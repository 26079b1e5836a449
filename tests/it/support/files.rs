//! Finds test inputs: the repository's own, and the real tuning files beside the checkout.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
};

/// Reports a test that cannot run. That is a failure in `.ci/run`.
pub fn skip(why: &str) {
    let may_skip = env::var_os("TUNEDB_TEST_NO_SKIPS").is_none();
    assert!(may_skip, "this test cannot run: {why}");
    report_skipped(why);
}

fn report_skipped(why: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    // Not `eprintln!`, which the test harness would hide.
    writeln!(std::io::stderr(), "SKIPPED {test}: {why}").ok();
}

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path under `../shared`, which holds other people's data and so is not in the repository.
pub fn shared(path: &str) -> Option<PathBuf> {
    let folder = repo("../shared");
    if !folder.exists() {
        report_skipped("../shared, with other people's tuning files, is not there");
        return None;
    }
    let found = folder.join(path).canonicalize().ok();
    if found.is_none() {
        skip(&format!("../shared/{path} is missing"));
    }
    found
}

pub fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
        .collect()
}

pub fn shared_lines(path: &str) -> Option<Vec<serde_json::Value>> {
    Some(json_lines(&fs::read_to_string(shared(path)?).unwrap()))
}
