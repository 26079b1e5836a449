//! `tunedb serve --example`.

use std::{iter, process::Command};

use crate::support::*;

const SERVE: [&str; 4] = ["serve", "--example", "--listen", "127.0.0.1:0"];

#[tokio::test]
async fn the_printed_query_hits_and_no_file_is_left() {
    let db = Db::new();
    let mut serve = db.command(&SERVE);
    serve.env_remove("TUNEDB_DB").env("TMPDIR", db.path(""));
    let mut server = Server::start(&mut serve).await;
    let hint = iter::repeat_with(|| server.line()).nth(1).unwrap();

    let words = shlex::split(&hint).unwrap();
    let mut query = Command::new(&words[0]);
    let answer = Ran::of(query.args(&words[1..]), b"").exits(0).stdout;
    for expected in ["exact", "made-up-gpu", "matmul_kernel"] {
        assert!(answer.contains(expected), "{answer}");
    }

    // Every log of the checkout is among the samples, and so is every hidden cache file.
    let on_server = ["--server", &server.address];
    let logs = db.import(&[&[text(&repo("examples")).as_str()][..], &on_server].concat());
    let cache = text(&repo("examples/.triton/cache"));
    let cache = db.import(&[&[&cache, "--device", "made-up-gpu"][..], &on_server].concat());
    for report in [logs, cache] {
        assert_eq!(report["added"], 0, "{report}");
        assert_ne!(report["duplicates"], 0, "{report}");
    }

    assert!(!db.path("tunedb.sqlite").exists());
    assert!(server.stop().await.success());
    assert_eq!(db.path("").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_database_that_is_named_keeps_the_samples() {
    let db = Db::new();
    let mut counts = Vec::new();
    for _ in 0..2 {
        let server = Server::start(&mut db.command(&SERVE)).await;
        assert!(server.stop().await.success());
        let records = db.json(&["records", "--device", "made-up-gpu"]).exits(0);
        counts.push(records.lines().len());
    }
    assert!(counts[0] > 0);
    assert_eq!(counts[0], counts[1]);
}
