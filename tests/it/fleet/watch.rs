use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tonic::{Code, Streaming};

use super::*;

type Events = Streaming<pb::WatchBestResponse>;
/// A revision, a device, and the tiles that were best before and after.
type Change = (u64, String, Option<u64>, Option<u64>);

fn on(device: &str, tile: u64, cost: f64) -> pb::SubmitItem {
    fields(pb::RecordFields {
        device: device.into(),
        timestamp: None,
        ..trial(tile, cost)
    })
}

fn after(revision: impl ToString) -> pb::WatchBestRequest {
    pb::WatchBestRequest {
        after: revision.to_string(),
        ..Default::default()
    }
}

async fn watch(server: &Server, request: pb::WatchBestRequest) -> Events {
    server
        .records()
        .watch_best(request)
        .await
        .unwrap()
        .into_inner()
}

/// The changes until the watch says that it has reached `revision`. Its marks must be honest.
async fn changes(events: &mut Events, revision: u64) -> Vec<Change> {
    let (mut changes, mut reached) = (Vec::new(), None);
    while reached < Some(revision) {
        let event = events.message().await.unwrap().expect("the watch goes on");
        if let Some(pb::BestChange {
            revision,
            record,
            previous,
        }) = event.change.clone()
        {
            assert!(Some(revision) > reached);
            let device = record
                .as_ref()
                .or(previous.as_ref())
                .unwrap()
                .device
                .clone();
            let tile = |record| {
                tile(&pb::GetBestResponse {
                    record,
                    ..Default::default()
                })
            };
            changes.push((revision, device, tile(previous), tile(record)));
        }
        assert!(event.resume_after >= reached);
        reached = event.resume_after;
    }
    changes
}

#[tokio::test]
async fn each_change_of_a_best_config_is_pushed_and_nothing_else() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let mut live = watch(
            &server,
            pb::WatchBestRequest {
                workload: workload(GEMM),
                ..Default::default()
            },
        )
        .await;
        server
            .submit([on("a", 1, 0.5), on("a", 2, 0.4), on("b", 3, 0.9)])
            .await;
        server
            .submit([on("a", 4, 0.45), on("a", 5, 0.4), on("c", 6, 1e9)])
            .await;
        let respelt = pb::RecordFields {
            target: "llvm -model=a".into(),
            toolchain: "new".into(),
            ..trial(7, 0.1)
        };
        let bogus = server
            .submit([fields(respelt)])
            .await
            .results
            .remove(0)
            .record_id;
        db.run(&["retract", "--id", &bogus, "--reason", "bogus"])
            .exits(0);
        db.run(&["restore", "--id", &bogus]).exits(0);
        db.run(&["relabel", "--from-device", "b", "--device", "d"])
            .exits(0);
        server
            .submit([fields(pb::RecordFields {
                workload: gemm(8),
                ..trial(8, 0.1)
            })])
            .await;

        let wanted = [
            (1, "a", None, Some(2)),
            (1, "b", None, Some(3)),
            (3, "a", Some(2), Some(7)),
            (4, "a", Some(7), Some(2)),
            (5, "a", Some(2), Some(7)),
            (6, "b", Some(3), None),
            (6, "d", None, Some(3)),
        ];
        let wanted = wanted
            .map(|(revision, device, before, after)| (revision, device.to_owned(), before, after));
        assert_eq!(changes(&mut live, 7).await, wanted);

        let mut part = watch(
            &server,
            pb::WatchBestRequest {
                device: "A".into(),
                until: "4".into(),
                ..after(1)
            },
        )
        .await;
        assert_eq!(changes(&mut part, 4).await, wanted[2..4]);
        assert_eq!(part.message().await.unwrap(), None);
        let mut none = watch(
            &server,
            pb::WatchBestRequest {
                target: "cuda".into(),
                ..after(0)
            },
        )
        .await;
        assert_eq!(changes(&mut none, 7).await, []);
        assert_eq!(
            server
                .records()
                .watch_best(after(8))
                .await
                .unwrap_err()
                .code(),
            Code::OutOfRange
        );
    }
}

#[tokio::test]
async fn a_watch_misses_nothing_that_two_servers_write_at_once() {
    for db in Db::on_both_engines().await {
        let servers = [db.serve(&[]).await, db.serve(&[]).await];
        let mut live = watch(&servers[0], after(0)).await;
        let write = async |writer: usize| {
            let (device, mut made) = (format!("d{writer}"), Vec::new());
            for tile in 1..=25 {
                let reply = servers[(writer + tile as usize) % 2]
                    .submit([on(&device, tile, 1.0 / tile as f64)])
                    .await;
                made.push((
                    reply.revision(),
                    device.clone(),
                    Some(tile - 1).filter(|tile| *tile > 0),
                    Some(tile),
                ));
            }
            made
        };
        let mut made: Vec<Change> = join_all((0..4).map(write)).await.concat();
        made.sort();
        let last = made.last().unwrap().0;
        let mut seen = changes(&mut live, last).await;
        assert!(seen.is_sorted_by_key(|change| change.0));

        // The first server is killed, and a watch that had come half way resumes on the other.
        let [first, second] = servers;
        drop(first);
        let rest: Vec<_> = seen
            .iter()
            .filter(|change| change.0 > last / 2)
            .cloned()
            .collect();
        assert_eq!(
            changes(&mut watch(&second, after(last / 2)).await, last).await,
            rest
        );
        seen.sort();
        assert_eq!(seen, made);
    }
}

#[tokio::test]
async fn watchers_that_do_not_read_hold_nothing_up() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    // One revision of many pages, and of more bytes than a connection buffers.
    let large = |size| {
        let config_json = json!({"tile": size, "padding": "x".repeat(60_000)}).to_string();
        fields(pb::RecordFields {
            workload: gemm(size),
            config_json,
            ..trial(0, 0.5)
        })
    };
    server.submit((0..100).map(large)).await;
    let mut stalled = Vec::new();
    for _ in 0..6 {
        let mut client =
            pb::record_service_client::RecordServiceClient::new(channel_to(&server.address));
        stalled.push(client.watch_best(after(0)).await.unwrap().into_inner());
    }
    assert_eq!(
        changes(&mut watch(&server, after(0)).await, 1).await.len(),
        100
    );
    server.submit([on("a", 100, 0.5)]).await;
    assert_eq!(tile(&server.best(query("llvm", "a")).await), Some(100));
    let tiles: Vec<_> = changes(&mut stalled[0], 2)
        .await
        .into_iter()
        .filter_map(|change| change.3)
        .collect();
    assert_eq!(tiles, (0..=100).collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stopping_server_ends_its_watches_and_the_command_resumes() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let address = server.address.clone();
    let mut command = db.command(&["watch", "--json", "--after", "0", "--server", &address]);
    let mut watcher = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watcher.stdout.take().unwrap()).lines();
    let mut next_tile = || {
        serde_json::from_str::<Value>(&lines.next()?.ok()?).ok()?["record"]["config"]["tile"]
            .as_u64()
    };
    let mut events = watch(&server, after(0)).await;
    server.submit([on("a", 1, 0.5)]).await;
    let mut tiles = vec![next_tile()];
    changes(&mut events, 1).await;

    assert!(server.stop().await.success());
    let ended = events.message().await.unwrap_err();
    for tile in [2, 3] {
        db.serve(&[])
            .await
            .submit([on("a", tile, 0.5 / tile as f64)])
            .await;
        // This one is killed.
        let _back = Server::start(&mut db.command(&["serve", "--listen", &address])).await;
        tiles.push(next_tile());
    }
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    assert_eq!(
        (ended.code(), ended.message()),
        (Code::Unavailable, "the server is stopping; try again")
    );
    assert_eq!(tiles, [1, 2, 3].map(Some));
    assert_eq!(
        db.run(&["watch", "--after", "1", "--until", "2"])
            .exits(0)
            .stdout
            .matches("500.0 ms -> 250.0 ms")
            .count(),
        1
    );
}
