//! A SQLite file that may only be read is answered from, and nothing is left beside it.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use rustix::process::geteuid;

use super::{eventually, fails_with, health::with_own_mounts, health_of};
use crate::support::*;

fn set_mode(db: &Db, name: &str, mode: u32) {
    fs::set_permissions(db.path(name), Permissions::from_mode(mode)).unwrap();
}

/// A command that permissions bind. Root loses its rights in a user namespace of its own.
fn as_reader(db: &Db, args: &[&str]) -> Command {
    if !geteuid().is_root() {
        return db.command(args);
    }
    let mut command = Command::new("unshare");
    command.args(["--user", env!("CARGO_BIN_EXE_tunedb")]);
    command.args(args).env("TUNEDB_DB", &db.location);
    command
}

fn read(db: &Db, args: &[&str]) -> Ran {
    Ran::of(&mut as_reader(db, args), b"")
}

fn names_in_folder(db: &Db) -> Vec<String> {
    let entries = fs::read_dir(db.path("")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    itertools::sorted(names).collect()
}

async fn with_one_record() -> Db {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([fields(trial(1, 1.0))]).await;
    assert!(server.stop().await.success());
    db
}

#[tokio::test]
async fn a_command_answers_and_makes_no_file() {
    for (name, mode, cause) in [
        ("tunedb.sqlite", 0o444, "this user cannot write the file"),
        ("", 0o555, "this user cannot write its folder"),
    ] {
        let db = with_one_record().await;
        set_mode(&db, name, mode);

        let hit = read(&db, &["best", "--workload", GEMM, "--json"]).exits(0);
        let miss = read(&db, &["best", "--workload", "[1]", "--json"]).exits(3);
        let write = read(&db, &["snapshot", "create", "first"]);

        assert_eq!(hit.stderr + &miss.stderr, "");
        fails_with(write, &format!("the database is read-only: {cause}"));
        assert_eq!(names_in_folder(&db), ["tunedb.sqlite"]);
        set_mode(&db, name, 0o755);
    }
}

#[tokio::test]
async fn a_read_only_mount_is_answered_from() {
    let db = with_one_record().await;
    let mount = r#"mount --bind "$1" "$1" && mount -o remount,bind,ro "$1" && cd "$1""#;
    let script = format!(r#"{mount} && "$0" records --json && "$0" snapshot create first"#);
    let Some(mut command) = with_own_mounts(&db, &script) else {
        return;
    };

    let ran = fails_with(Ran::of(&mut command, b""), "it is on a read-only mount");

    assert_eq!(ran.lines().len(), 1);
}

#[tokio::test]
async fn a_server_that_only_reads_follows_the_owners_writes() {
    let db = with_one_record().await;
    set_mode(&db, "tunedb.sqlite", 0o444);
    let mut serve = as_reader(&db, &["serve", "--listen", "127.0.0.1:0"]);
    let reader = Server::start(&mut serve).await;
    assert_eq!(tile(&reader.best(query("llvm", "")).await), Some(1));
    let refusal = reader
        .records()
        .submit_records(batch([fields(trial(9, 1.0))]))
        .await;
    assert!(refusal.unwrap_err().message().contains("read-only"));

    set_mode(&db, "tunedb.sqlite", 0o644);
    for better in [2, 3] {
        let owner = db.serve(&[]).await;
        let cost = 1.0 / better as f64;
        owner.submit([fields(trial(better, cost))]).await;
        assert!(owner.stop().await.success());
        let has_seen = async || tile(&reader.best(query("llvm", "")).await) == Some(better);
        eventually("the reader sees the write", has_seen).await;
    }

    let health = health_of(&db, &reader);
    assert_eq!(health["serving"], true);
    assert_eq!(health["read_only_cause"], "this user cannot write the file");
}

#[tokio::test]
async fn commits_that_a_killed_server_left_in_the_wal_are_read() {
    let db = with_one_record().await;
    let server = db.serve(&[]).await;
    server.submit([fields(trial(2, 1.0))]).await;
    drop(server);
    for name in names_in_folder(&db) {
        set_mode(&db, &name, 0o444);
    }
    let count = || read(&db, &["records", "--json"]).exits(0).lines().len();

    assert_eq!(count(), 2);
    fs::remove_file(db.path("tunedb.sqlite-shm")).unwrap();
    assert_eq!(count(), 2);
    assert_eq!(names_in_folder(&db), ["tunedb.sqlite", "tunedb.sqlite-wal"]);
}

#[test]
fn a_file_of_release_1_answers_as_it_would_after_its_upgrade() {
    let released = fs::read(repo("tests/releases/1/tunedb.sqlite")).unwrap();
    let (db, upgraded, temporary) = (Db::new(), Db::new(), Db::new());
    db.write("tunedb.sqlite", &released);
    upgraded.write("tunedb.sqlite", &released);
    set_mode(&db, "tunedb.sqlite", 0o444);

    let mut list = as_reader(&db, &["records", "--json"]);
    let listed = Ran::of(list.env("TMPDIR", temporary.path("")), b"").exits(0);

    assert_eq!(listed.lines(), upgraded.json(&["records"]).exits(0).lines());
    assert!(listed.stderr.contains("a temporary copy"), "{listed:?}");
    assert!(fs::read(&db.location).unwrap() == released);
    assert_eq!(names_in_folder(&db), ["tunedb.sqlite"]);
    assert_eq!(names_in_folder(&temporary), [""; 0]);
}
