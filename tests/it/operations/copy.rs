//! `tunedb copy` carries everything over to PostgreSQL, and only into an empty database.

use super::{LOG, fails_with, make_token, postgres, run_on};
use crate::support::*;

/// Stores records of several tuners, a snapshot, a relabel, a retraction and a job.
fn make_history(db: &Db) {
    let run = |args: &[&str]| db.run(args).exits(0);
    db.import(&[&data(LOG)]);
    run(&["snapshot", "create", "first"]);
    db.import(&[
        &data("autotvm/rules-1.log"),
        &data("meta-schedule"),
        &data("auto-scheduler"),
    ]);
    run(&["relabel", "--source", "tuned.json.log", "--device", "box"]);
    run(&["retract", "--source", "rules-1.log", "--reason", "noisy"]);
    let workloads = db.json(&["workloads"]).lines();
    let id = workloads[0]["id"].as_str().unwrap();
    run(&["jobs", "create", "--workload", id, "--target", "llvm"]);
}

#[tokio::test]
async fn a_copy_on_postgres_answers_as_the_file_did_at_every_revision() {
    let Some(copy) = postgres().await else { return };
    let file = Db::new();
    make_history(&file);
    let writer = make_token(&file, "write");
    let revoked = make_token(&file, "read");
    file.run(&["token", "revoke", &revoked.id]).exits(0);

    let report = file.json(&["copy", "--to", &copy.location]).exits(0).one();
    let records = report["rows"]["records"].as_u64().unwrap();
    assert!(records > 256, "it takes several statements: {report}");

    let assert_same = |args: &[&str]| {
        let from_file = file.json(args).exits(0).stdout;
        let from_copy = copy.json(args).exits(0).stdout;
        assert!(!from_file.is_empty(), "{args:?} prints nothing");
        assert!(from_file == from_copy, "{args:?} differs");
    };
    for revision in 1..=report["revision"].as_u64().unwrap() {
        assert_same(&["records", "--at", &revision.to_string()]);
    }
    assert_same(&["records", "--at", "first"]);
    assert_same(&["records", "--retracted"]);
    assert_same(&["export", "--format", "tunedb"]);
    for command in ["workloads", "devices", "snapshot", "token", "jobs"] {
        assert_same(&[command]);
    }

    // The copy carries on where the file stopped, and takes the file's tokens.
    let server = copy.serve(&[]).await;
    let old_log = data(LOG);
    let new_log = data("autotvm/rules-2.log");
    let import = ["import", &old_log, &new_log, "--token", &writer.secret];
    let into_copy = run_on(&copy, &server.address, &import).exits(0).one();
    let into_file = file.import(&[&old_log, &new_log]);
    assert_eq!(into_copy, into_file);
}

#[tokio::test]
async fn a_copy_overwrites_nothing() {
    let Some(used) = postgres().await else { return };
    let file = Db::new();
    let copy_to = |location: &str| file.run(&["copy", "--to", location]);
    fails_with(copy_to(&used.location), "there is no database");

    file.import(&[&data(LOG)]);
    fails_with(copy_to("other.sqlite"), "only to a postgres:// URL");

    make_token(&used, "admin");
    fails_with(
        copy_to(&used.location),
        "is not empty: it has rows in `tokens`",
    );
    assert_eq!(used.json(&["token"]).lines().len(), 1);
    assert_eq!(used.json(&["records"]).lines().len(), 0);
}
