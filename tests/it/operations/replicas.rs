//! Several servers on one database agree, and a command finds one that answers.

use futures_util::future::join_all;
use rustix::process::Signal;

use super::{LOG, RECORDS_IN_LOG, eventually, fails_with, postgres, run_on};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_start_together_read_each_others_writes() {
    let Some(db) = postgres().await else { return };
    let mut servers = join_all((0..3).map(|_| db.serve(&[]))).await;
    for round in 0..12 {
        let writer = &servers[0];
        let pinned_reader = &servers[1];
        let latest_reader = &servers[2];
        // Each round's record is the fastest so far, and its tile is the round's number.
        let cost = 1.0 / (round + 1) as f64;
        let reply = writer.submit([fields(trial(round, cost))]).await;

        let mut pinned_query = query("llvm", "");
        pinned_query.at = reply.revision().to_string();
        assert_eq!(tile(&pinned_reader.best(pinned_query).await), Some(round));
        eventually("the cache follows", async || {
            tile(&latest_reader.best(query("llvm", "")).await) == Some(round)
        })
        .await;
        servers.rotate_left(1);
    }
}

#[tokio::test]
async fn a_command_passes_over_a_dead_and_a_frozen_server() {
    let db = Db::new();
    let dead = db.serve(&[]).await;
    let frozen = db.serve(&[]).await;
    let alive = db.serve(&[]).await;
    let first_address = dead.address.clone();
    let last_address = alive.address.clone();
    let addresses = format!("{first_address}, {},{last_address}", frozen.address);
    let run = |args: &[&str]| run_on(&db, &addresses, args);

    drop(dead);
    frozen.signal(Signal::STOP);
    let report = run(&["import", &data(LOG)]).exits(0).one();
    assert_eq!(report["added"], RECORDS_IN_LOG);

    frozen.signal(Signal::CONT);
    let health = run(&["health"]).exits(1).lines();
    let serving: Vec<_> = health.iter().map(|line| line["serving"] == true).collect();
    assert_eq!(serving, [false, true, true]);
    assert_eq!(run(&["records"]).exits(0).lines().len(), RECORDS_IN_LOG);

    drop(frozen);
    drop(alive);
    let unreachable = |address| format!("cannot reach a server at {address}");
    let ran = fails_with(run(&["records"]), &unreachable(first_address));
    fails_with(ran, &unreachable(last_address));
}
