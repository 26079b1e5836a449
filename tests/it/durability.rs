//! An acknowledged record is never lost or doubled, whatever happens to the process, the disk or
//! the callers.

mod kills;

use std::{fs, ops::Range, process::Command, time::Duration};

use fastrand::Rng;
use futures_util::future::join_all;
use itertools::Itertools;
use sqlx::{Connection, SqliteConnection};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Code, transport::Channel};

use crate::{
    support::*,
    v1::{self as pb, Outcome, record_service_client::RecordServiceClient},
};

const WORKLOADS: u64 = 16;
const WRITERS: u64 = 16;
/// The padding that makes a config about as large as a real one.
const USUAL_PADDING: usize = 200;

fn workload_of(number: u64) -> Option<pb::WorkloadRef> {
    workload(&format!(r#"["op", {}]"#, number % WORKLOADS))
}

/// A trial that no other number gives. Its config holds the number and `padding` more bytes.
fn numbered(number: u64, padding: usize) -> pb::SubmitItem {
    let padding = "x".repeat(padding);
    let cost = 0.001 + Rng::with_seed(number).f64();
    fields(pb::RecordFields {
        workload: workload_of(number),
        config_json: format!(r#"{{"tile": {number}, "padding": "{padding}"}}"#),
        ..trial(number, cost)
    })
}

fn all_numbered(numbers: Range<u64>, padding: usize) -> Vec<pb::SubmitItem> {
    numbers.map(|number| numbered(number, padding)).collect()
}

/// The numbers of the batch at `index`, if every batch has `size` of them.
fn batch_numbers(index: u64, size: u64) -> Range<u64> {
    index * size..(index + 1) * size
}

fn number_of(record: &pb::Record) -> u64 {
    let after_name = record.config_json.strip_prefix(r#"{"tile": "#).unwrap();
    let (number, _) = after_name.split_once(',').unwrap();
    number.parse().unwrap()
}

/// The best answer for the workload that the trial with this number belongs to.
async fn best_beside(server: &Server, number: u64) -> pb::GetBestResponse {
    let request = pb::GetBestRequest {
        workload: workload_of(number),
        ..query("", "")
    };
    server.best(request).await
}

/// The numbered trials, which name no device.
async fn all_records(server: &Server, at: &str) -> Vec<pb::Record> {
    let request = pb::ListRecordsRequest {
        filter: Some(pb::RecordFilter {
            unnamed: true,
            ..Default::default()
        }),
        at: at.into(),
        page_size: 1000,
        ..Default::default()
    };
    server.list(request).await
}

/// Checks that the file is sound, and that the server has exactly the trials with these numbers.
async fn assert_holds_exactly(server: &Server, file: &str, numbers: impl IntoIterator<Item = u64>) {
    assert_file_is_sound(file).await;
    assert_serves_exactly(server, numbers).await;
}

async fn assert_serves_exactly(server: &Server, numbers: impl IntoIterator<Item = u64>) {
    let records = all_records(server, "").await;
    let stored = records.iter().map(number_of).sorted().collect_vec();
    let expected = numbers.into_iter().sorted().collect_vec();
    // `assert_eq` would print thousands of numbers.
    assert!(
        stored == expected,
        "{} are stored, but {} were acknowledged",
        stored.len(),
        expected.len()
    );
    assert_answers_agree(server, &records).await;
}

async fn assert_file_is_sound(file: &str) {
    let url = format!("sqlite:{file}?mode=ro");
    let mut connection = SqliteConnection::connect(&url).await.unwrap();
    let check = sqlx::query_scalar::<_, String>("PRAGMA integrity_check");
    assert_eq!(check.fetch_one(&mut connection).await.unwrap(), "ok");
}

/// Checks the server's best answers and its count against all its records.
async fn assert_answers_agree(server: &Server, records: &[pb::Record]) {
    let by_workload = records
        .iter()
        .into_group_map_by(|record| number_of(record) % WORKLOADS);
    for rivals in by_workload.into_values() {
        let by_cost = |a: &&pb::Record, b: &&pb::Record| a.mean_cost().total_cmp(&b.mean_cost());
        let fastest = rivals.into_iter().min_by(by_cost).unwrap();
        let answer = best_beside(server, number_of(fastest)).await;
        assert_eq!(answer.record.as_ref(), Some(fastest));
    }

    let request = pb::ListDevicesRequest::default();
    let reply = server.catalog().list_devices(request).await.unwrap();
    assert_eq!(reply.into_inner().devices[0].records, records.len() as u64);
}

/// Only a broken connection may fail a call. The server's own errors have a reason.
fn assert_cut_off(status: &tonic::Status) {
    let reason = status.metadata().get("tunedb-reason");
    assert!(reason.is_none(), "the server said {status:?}");
}

/// Sends a batch to the present server, and to each next one, until it is acknowledged.
async fn send_until_acknowledged(numbers: Range<u64>, servers: &mut watch::Receiver<Channel>) {
    let request = batch(all_numbered(numbers, USUAL_PADDING));
    loop {
        let mut client = RecordServiceClient::new(servers.borrow_and_update().clone());
        match client.submit_records(request.clone()).await {
            Ok(reply) => {
                assert!(!outcomes(reply.get_ref()).contains(&Outcome::Refused));
                return;
            }
            Err(status) => assert_cut_off(&status),
        }
        servers.changed().await.unwrap();
    }
}

/// Sends small batches until `done`, and gives the numbers that were acknowledged.
async fn retrying_writer(
    writer: u64,
    mut servers: watch::Receiver<Channel>,
    done: &CancellationToken,
) -> Range<u64> {
    let mut random = Rng::with_seed(writer);
    let first = writer << 32;
    let mut next = first;
    while !done.is_cancelled() {
        let end = next + random.u64(1..6);
        send_until_acknowledged(next..end, &mut servers).await;
        next = end;
    }
    first..next
}

async fn retrying_writers(servers: &watch::Sender<Channel>, done: &CancellationToken) -> Vec<u64> {
    let writers = (0..WRITERS).map(|writer| retrying_writer(writer, servers.subscribe(), done));
    join_all(writers).await.into_iter().flatten().collect()
}

#[tokio::test]
async fn two_processes_write_one_file_and_no_client_sees_a_lock() {
    const BATCHES_EACH: u64 = 20;
    const BATCH_SIZE: u64 = 10;
    let db = Db::new();
    let servers = [db.serve(&[]).await, db.serve(&[]).await];

    let write = async |writer: u64| {
        let server = &servers[writer as usize % 2];
        for turn in 0..BATCHES_EACH {
            let numbers = batch_numbers(writer * BATCHES_EACH + turn, BATCH_SIZE);
            let reply = server.submit(all_numbered(numbers, USUAL_PADDING)).await;
            assert_eq!(outcomes(&reply), [Outcome::Added; BATCH_SIZE as usize]);
        }
    };
    join_all((0..WRITERS).map(write)).await;

    let total = WRITERS * BATCHES_EACH * BATCH_SIZE;
    for server in &servers {
        assert_holds_exactly(server, &db.location, 0..total).await;
    }
}

#[tokio::test]
async fn a_cancelled_call_leaves_all_of_its_batch_or_none_and_a_true_cache() {
    const CALLS: u64 = 100;
    let db = Db::new();
    let server = db.serve(&[]).await;
    let items = |call: u64| all_numbered(batch_numbers(call, 16), 0);

    let mut random = Rng::with_seed(1);
    let mut cancelled = 0;
    for call in 0..CALLS {
        // This keeps an answer in the cache, for the next write to outdate.
        best_beside(&server, 0).await;
        let time_limit = Duration::from_micros(random.u64(..8000));
        let submitted = timeout(time_limit, server.submit(items(call))).await;
        if submitted.is_err() {
            cancelled += 1;
        }
    }
    assert!(cancelled > 0);

    for call in 0..CALLS {
        let again = outcomes(&server.submit(items(call)).await);
        let had_none = again == [Outcome::Added; 16];
        let had_all = again == [Outcome::Duplicate; 16];
        assert!(had_none || had_all, "{again:?}");
    }
    assert_holds_exactly(&server, &db.location, 0..CALLS * 16).await;
}

#[tokio::test]
async fn a_stalled_export_holds_back_neither_writers_nor_the_wal() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit(all_numbered(0..16, 900_000)).await;

    // It has a connection of its own, because what it leaves unread fills that connection's window.
    let mut client = RecordServiceClient::new(channel_to(&server.address));
    let request = pb::ExportLogRequest {
        format: "tunedb".into(),
        ..Default::default()
    };
    let mut stalled = client.export_log(request).await.unwrap().into_inner();
    let mut exported = stalled.message().await.unwrap().unwrap().data;

    // Error texts are stored but not parsed, which makes 128 MB quick to write.
    let heavy = |number| pb::SubmitItem {
        error_text: "e".repeat(16_000),
        ..numbered(number, 0)
    };
    for first in (100..8100).step_by(400) {
        server.submit((first..first + 400).map(heavy)).await;
        let wal_bytes = fs::metadata(db.path("tunedb.sqlite-wal")).unwrap().len();
        assert!(wal_bytes < 64 << 20, "the WAL has {wal_bytes} bytes");
    }

    while let Some(piece) = stalled.message().await.unwrap() {
        exported.extend(piece.data);
    }
    let exported = String::from_utf8(exported).unwrap();
    let records = exported.matches("padding").count();
    assert_eq!(records, 16, "an export is of one revision");
}

/// Runs a shell command for which `folder` is a disk of 6 MB, with 4 MB in the file `ballast`.
///
/// In the command, `$0` is the binary and `$1` is the folder.
fn on_small_disk(folder: &str, shell_command: &str) -> Command {
    let mount = r#"mount -t tmpfs -o size=6m tmpfs "$1""#;
    let fill = r#"head -c 4000000 /dev/zero >"$1/ballast""#;
    let script = format!("{mount} && {fill} && {shell_command}");
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script]);
    command.args([env!("CARGO_BIN_EXE_tunedb"), folder]);
    command
}

#[tokio::test]
async fn a_full_disk_refuses_writes_until_there_is_room() {
    let db = Db::new();
    let disk = text(&db.path(""));
    let tried_mount = on_small_disk(&disk, "true").status();
    if !tried_mount.is_ok_and(|status| status.success()) {
        return skip("a small disk needs Linux's mount namespaces");
    }
    let serve = r#"exec "$0" serve --listen 127.0.0.1:0 --db "$1/db""#;
    let server = Server::start(&mut on_small_disk(&disk, serve)).await;
    let four_from = |first: u64| all_numbered(first..first + 4, 10_000);

    let mut stored = 0;
    let refusal = loop {
        let request = batch(four_from(stored));
        match server.records().submit_records(request).await {
            Ok(_) => stored += 4,
            Err(status) => break status,
        }
    };
    assert_eq!(refusal.code(), Code::Unavailable);
    assert_eq!(refusal.message(), "the database's disk is full");
    let listed = server.list(Default::default()).await;
    assert_eq!(listed.len() as u64, stored, "reads go on");

    // Only the server sees the small disk, so the file is reached through the server's root.
    fs::remove_file(format!("/proc/{}/root{disk}/ballast", server.child.id())).unwrap();
    let retried = server.submit(four_from(stored)).await;
    assert_eq!(outcomes(&retried), [Outcome::Added; 4]);

    let copy = text(&db.path("copy.sqlite"));
    let backup = ["backup", &copy, "--server", &server.address];
    db.run(&backup).exits(0);
    assert_holds_exactly(&server, &copy, 0..stored + 4).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_made_under_writers_is_one_revision_whole() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    // No writer reaches these numbers.
    let first = 1 << 40;
    let earlier = all_numbered(first..first + 2000, USUAL_PADDING);
    server.submit(earlier).await;

    let copy = Db::new();
    let servers = watch::Sender::new(server.channel.clone());
    let done = CancellationToken::new();
    let mut command = db.command(&["backup", &copy.location]);
    let backup = async {
        let running = tokio::task::spawn_blocking(move || Ran::of(&mut command, b"").exits(0));
        running.await.unwrap();
        done.cancel();
    };
    tokio::join!(retrying_writers(&servers, &done), backup);

    let restored = copy.serve(&[]).await;
    let revision = restored.best(query("", "")).await.revision();
    let original = all_records(&server, &revision.to_string()).await;
    let numbers = original.iter().map(number_of).unique();
    assert_holds_exactly(&restored, &copy.location, numbers).await;

    let onto_itself = db.run(&["backup", &db.location]).exits(1);
    assert!(onto_itself.stderr.contains("in use"));
}
