use rustix::process::Signal;

use super::*;
use crate::{support::*, v1 as pb};

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_start_together_read_each_others_writes() {
    let Some(db) = postgres().await else { return };
    let servers = futures_util::future::join_all((0..3).map(|_| db.serve(&[]))).await;
    for round in 0..12 {
        let [writer, pinned, waiting] = [0, 1, 2].map(|step| &servers[(round + step) % 3]);
        let revision = writer
            .submit([fields(trial(round as u64, 1.0 / (round + 1) as f64))])
            .await
            .revision();
        let at_once = pinned
            .best(pb::GetBestRequest {
                at: revision.to_string(),
                ..query("llvm", "")
            })
            .await;
        assert_eq!(tile(&at_once), Some(round as u64));
        eventually("the cache follows", async || {
            tile(&waiting.best(query("llvm", "")).await) == tile(&at_once)
        })
        .await;
    }
}

#[tokio::test]
async fn a_command_passes_over_a_dead_and_a_frozen_server() {
    let db = Db::new();
    let (dead, frozen, alive) = (
        db.serve(&[]).await,
        db.serve(&[]).await,
        db.serve(&[]).await,
    );
    let list = format!("{}, {},{}", dead.address, frozen.address, alive.address);
    let gone = dead.address.clone();
    drop(dead);
    frozen.signal(Signal::STOP);

    assert_eq!(
        on(&db, &list, &["import", &data(LOG)]).exits(0).one()["added"],
        126
    );
    frozen.signal(Signal::CONT);
    let health = on(&db, &list, &["health"]).exits(1).lines();
    assert_eq!(
        health
            .iter()
            .map(|line| line["serving"] == true)
            .collect::<Vec<_>>(),
        [false, true, true]
    );
    assert_eq!(on(&db, &list, &["records"]).exits(0).lines().len(), 126);

    let last = alive.address.clone();
    drop((frozen, alive));
    let ran = fails_with(
        on(&db, &list, &["records"]),
        &format!("cannot reach a server at {gone}"),
    );
    fails_with(ran, &format!("cannot reach a server at {last}"));
}
