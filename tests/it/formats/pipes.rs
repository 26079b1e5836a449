//! `tuner | tunedb import -`, with a tuner that takes its time.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Stdio},
    time::{Duration, Instant},
};

use super::*;
use crate::{support::*, v1 as pb};

fn log_line(number: usize) -> String {
    let task = r#"["llvm", "dense", [8], {}]"#;
    let knobs = format!(r#"[["tile", "ot", {number}]]"#);
    let config = format!(r#"{{"index": {number}, "code_hash": null, "entity": {knobs}}}"#);
    let result = format!("[[0.5], 0, 1.0, {number}.5]");
    let members = format!(r#""input": {task}, "config": {config}, "result": {result}"#);
    format!(r#"{{{members}, "version": 0.2, "tvm_version": "0.7"}}"#) + "\n"
}

/// Starts an import, gives it `text`, and waits until that is stored while the pipe stays open.
async fn import_slowly(db: &Db, server: &Server, text: &str) -> Child {
    let mut command = tunedb();
    command.args([
        "import",
        "-",
        "--json",
        "--device",
        "d",
        "--server",
        &server.address,
    ]);
    let pipes = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = pipes.env("TMPDIR", db.path("")).spawn().unwrap();
    write(&mut child, text);
    let deadline = Instant::now() + Duration::from_secs(60);
    while server
        .list(pb::ListRecordsRequest::default())
        .await
        .is_empty()
    {
        assert!(Instant::now() < deadline, "nothing was stored");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    child
}

fn write(child: &mut Child, text: &str) {
    child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn whole_lines_are_stored_while_the_tuner_is_silent_and_counted_as_one_file() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let second = log_line(2);
    let (start, end) = second.split_at(30);
    let mut import = import_slowly(&db, &server, &(log_line(1) + start)).await;

    write(&mut import, &format!("{end}chatter\n{}", log_line(3)));
    let output = import.wait_with_output().unwrap();

    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(counts(&report), [3, 0, 1]);
    assert_problems(&report, &[(3, "not a record")]);
    let log = [1, 2, 3].map(log_line).concat();
    assert_eq!(exported(&db, "autotvm", &["--source", "stdin"]), log);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tuners_other_output_holds_back_no_record() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let mut import = import_slowly(&db, &server, &format!("Tuning...\n{}", log_line(1))).await;

    write(&mut import, "Done.\n");
    let output = import.wait_with_output().unwrap();

    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["added"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn lines_that_a_lost_server_never_took_are_saved_and_named() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let mut import = import_slowly(&db, &server, &log_line(1)).await;
    server.stop().await;

    write(&mut import, &log_line(2));
    let mut notes = BufReader::new(import.stderr.take().unwrap());
    let mut said = String::new();
    notes.read_line(&mut said).unwrap();
    assert!(said.contains("trying again"), "{said}");
    drop(import.stdin.take());
    notes.read_to_string(&mut said).unwrap();

    assert_eq!(import.wait().unwrap().code(), Some(1));
    let (_, after) = said.split_once("1 line had been imported").expect(&said);
    let path = after
        .split_whitespace()
        .find(|word| word.contains("tunedb-unsent-"));
    assert_eq!(read(path.unwrap().trim_end_matches(';')), log_line(2));
}
