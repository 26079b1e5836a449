//! Watching best configs change: what is pushed, in which order, and how a watch resumes.

use std::{
    io::{BufRead, BufReader, Lines},
    process::{Child, ChildStdout, Stdio},
};

use futures_util::future::join_all;
use serde_json::json;
use tonic::{Code, Streaming};

use super::*;
use crate::v1::record_service_client::RecordServiceClient;

type Events = Streaming<pb::WatchBestResponse>;

/// A change of the best config on one device. Configs are told apart by their tiles.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    revision: u64,
    device: String,
    before: Option<u64>,
    after: Option<u64>,
}

impl Change {
    fn new(revision: u64, device: &str, before: Option<u64>, after: Option<u64>) -> Self {
        Self {
            revision,
            device: device.into(),
            before,
            after,
        }
    }

    fn of(change: &pb::BestChange) -> Self {
        let either = change.record.as_ref().or(change.previous.as_ref());
        let before = change.previous.as_ref().map(tile_of);
        let after = change.record.as_ref().map(tile_of);
        Self::new(change.revision, &either.unwrap().device, before, after)
    }
}

fn tile_of(record: &pb::Record) -> u64 {
    let config: Value = serde_json::from_str(&record.config_json).unwrap();
    config["tile"].as_u64().unwrap()
}

fn on(device: &str, tile: u64, cost: f64) -> pb::SubmitItem {
    fields(pb::RecordFields {
        device: device.into(),
        timestamp: None,
        ..trial(tile, cost)
    })
}

fn after(revision: u64) -> pb::WatchBestRequest {
    pb::WatchBestRequest {
        after: revision.to_string(),
        ..Default::default()
    }
}

async fn watch(server: &Server, request: pb::WatchBestRequest) -> Events {
    let reply = server.records().watch_best(request).await;
    reply.unwrap().into_inner()
}

/// The changes until the watch says that it has reached `revision`.
///
/// It checks that the watch never goes back, and never sends a change that it claimed to be past.
async fn changes_until(events: &mut Events, revision: u64) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut reached = None;
    while reached < Some(revision) {
        let event = events.message().await.unwrap().expect("the watch goes on");
        if let Some(change) = &event.change {
            assert!(Some(change.revision) > reached);
            changes.push(Change::of(change));
        }
        assert!(event.resume_after >= reached);
        reached = event.resume_after;
    }
    changes
}

/// Makes seven revisions, and gives the changes that they bring to the best configs of `GEMM`.
async fn make_history(db: &Db, server: &Server) -> [Change; 7] {
    let first_records = [on("a", 1, 0.5), on("a", 2, 0.4), on("b", 3, 0.9)];
    server.submit(first_records).await;
    let slower_tied_and_failed = [on("a", 4, 0.45), on("a", 5, 0.4), on("c", 6, 1e9)];
    server.submit(slower_tied_and_failed).await;

    let respelt = pb::RecordFields {
        target: "llvm -model=a".into(),
        toolchain: "new".into(),
        ..trial(7, 0.1)
    };
    let submitted = server.submit([fields(respelt)]).await;
    let id = &submitted.results[0].record_id;
    db.run(&["retract", "--id", id, "--reason", "bogus"])
        .exits(0);
    db.run(&["restore", "--id", id]).exits(0);
    db.run(&["relabel", "--from-device", "b", "--device", "d"])
        .exits(0);

    let other_workload = pb::RecordFields {
        workload: gemm(8),
        ..trial(8, 0.1)
    };
    server.submit([fields(other_workload)]).await;
    [
        Change::new(1, "a", None, Some(2)),
        Change::new(1, "b", None, Some(3)),
        Change::new(3, "a", Some(2), Some(7)),
        Change::new(4, "a", Some(7), Some(2)),
        Change::new(5, "a", Some(2), Some(7)),
        Change::new(6, "b", Some(3), None),
        Change::new(6, "d", None, Some(3)),
    ]
}

#[tokio::test]
async fn each_change_of_a_best_config_is_pushed_and_nothing_else() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let of_gemm = pb::WatchBestRequest {
            workload: workload(GEMM),
            ..Default::default()
        };
        let mut live = watch(&server, of_gemm).await;
        let wanted = make_history(&db, &server).await;
        assert_eq!(changes_until(&mut live, 7).await, wanted);

        let one_device_for_a_while = pb::WatchBestRequest {
            device: "A".into(),
            until: "4".into(),
            ..after(1)
        };
        let mut replay = watch(&server, one_device_for_a_while).await;
        assert_eq!(changes_until(&mut replay, 4).await, wanted[2..4]);
        assert_eq!(replay.message().await.unwrap(), None);

        let other_target = pb::WatchBestRequest {
            target: "cuda".into(),
            ..after(0)
        };
        let mut silent = watch(&server, other_target).await;
        assert_eq!(changes_until(&mut silent, 7).await, []);

        let from_the_future = server.records().watch_best(after(8)).await;
        assert_eq!(from_the_future.unwrap_err().code(), Code::OutOfRange);
    }
}

/// Submits ever faster configs for a device of the writer's own, to each server in turn.
async fn keep_improving(servers: &[Server; 2], writer: usize) -> Vec<Change> {
    let device = format!("d{writer}");
    let mut changes = Vec::new();
    let mut before = None;
    for tile in 1..=25 {
        let server = &servers[(writer + tile as usize) % 2];
        let reply = server.submit([on(&device, tile, 1.0 / tile as f64)]).await;
        changes.push(Change::new(reply.revision(), &device, before, Some(tile)));
        before = Some(tile);
    }
    changes
}

#[tokio::test]
async fn a_watch_misses_nothing_that_two_servers_write_at_once() {
    for db in Db::on_both_engines().await {
        let servers = [db.serve(&[]).await, db.serve(&[]).await];
        let mut live = watch(&servers[0], after(0)).await;
        let writers = (0..4).map(|writer| keep_improving(&servers, writer));
        let mut made = join_all(writers).await.concat();
        made.sort();
        let last = made.last().unwrap().revision;
        let mut seen = changes_until(&mut live, last).await;
        assert!(seen.is_sorted_by_key(|change| change.revision));

        // The first server is killed, and a watch that had come half way resumes on the other.
        let [first, second] = servers;
        drop(first);
        let half_way = last / 2;
        let mut resumed = watch(&second, after(half_way)).await;
        let first_unseen = seen.partition_point(|change| change.revision <= half_way);
        assert_eq!(
            changes_until(&mut resumed, last).await,
            seen[first_unseen..]
        );

        seen.sort();
        assert_eq!(seen, made);
    }
}

#[tokio::test]
async fn watchers_that_do_not_read_hold_nothing_up() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    // They make one revision of many pages, and of more bytes than a connection buffers.
    let large_record = |size| {
        let config = json!({"tile": size, "padding": "x".repeat(60_000)});
        fields(pb::RecordFields {
            workload: gemm(size),
            config_json: config.to_string(),
            ..trial(0, 0.5)
        })
    };
    server.submit((0..100).map(large_record)).await;
    let mut stalled = Vec::new();
    for _ in 0..6 {
        let mut client = RecordServiceClient::new(channel_to(&server.address));
        stalled.push(client.watch_best(after(0)).await.unwrap().into_inner());
    }

    let mut reading = watch(&server, after(0)).await;
    assert_eq!(changes_until(&mut reading, 1).await.len(), 100);
    drop(reading);
    server.submit([on("a", 100, 0.5)]).await;
    assert_eq!(tile(&server.best(query("llvm", "a")).await), Some(100));

    let caught_up = changes_until(&mut stalled[0], 2).await;
    let tiles: Vec<u64> = caught_up.iter().filter_map(|change| change.after).collect();
    assert_eq!(tiles, Vec::from_iter(0..=100));
}

/// A running `tunedb watch`. Dropping it kills the process.
struct WatchCommand {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl WatchCommand {
    fn start(db: &Db, address: &str) -> Self {
        let mut command = db.command(&["watch", "--json", "--after", "0", "--server", address]);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines }
    }

    /// Waits for the next change, and gives the tile of its new best config.
    fn next_tile(&mut self) -> Option<u64> {
        let line = self.lines.next()?.unwrap();
        let change: Value = serde_json::from_str(&line).unwrap();
        change["record"]["config"]["tile"].as_u64()
    }
}

impl Drop for WatchCommand {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stopping_server_ends_its_watches_and_the_command_resumes() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let address = server.address.clone();
    let mut command = WatchCommand::start(&db, &address);
    let mut events = watch(&server, after(0)).await;
    server.submit([on("a", 1, 0.5)]).await;
    assert_eq!(command.next_tile(), Some(1));
    changes_until(&mut events, 1).await;

    assert!(server.stop().await.success());
    let ended = events.message().await.unwrap_err();
    assert_eq!(ended.code(), Code::Unavailable);
    assert_eq!(ended.message(), "the server is stopping; try again");

    // Each record is stored while the command has no server. Its second server is killed.
    for tile in [2, 3] {
        let elsewhere = db.serve(&[]).await;
        elsewhere.submit([on("a", tile, 0.5 / tile as f64)]).await;
        drop(elsewhere);
        let _back = Server::start(&mut db.command(&["serve", "--listen", &address])).await;
        assert_eq!(command.next_tile(), Some(tile));
    }
    drop(command);

    let replay = db.run(&["watch", "--after", "1", "--until", "2"]).exits(0);
    assert_eq!(replay.stdout.matches("500.0 ms -> 250.0 ms").count(), 1);
}
