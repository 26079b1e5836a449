//! An acknowledged record is never lost or doubled, whatever happens to the process, the disk or the callers.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    process::Command,
    time::Duration,
};

use fastrand::Rng;
use futures_util::future::join_all;
use sqlx::{Connection, SqliteConnection};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::{Code, transport::Channel};

use crate::{
    support::*,
    v1::{self as pb, Outcome, record_service_client::RecordServiceClient},
};

/// A trial that no other number gives, of one of 16 workloads.
fn numbered(number: u64, padding: usize) -> pb::SubmitItem {
    let config_json = format!(
        r#"{{"tile": {number}, "padding": "{}"}}"#,
        "x".repeat(padding)
    );
    let workload = workload(&format!(r#"["op", {}]"#, number % 16));
    fields(pb::RecordFields {
        workload,
        config_json,
        ..trial(number, 0.001 + Rng::with_seed(number).f64())
    })
}

fn number_of(record: &pb::Record) -> u64 {
    record
        .config_json
        .split([' ', ','])
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

/// Holds the file to SQLite's own check, and the server's records and best answers to the numbers that were stored.
async fn assert_holds_exactly(server: &Server, file: &str, numbers: impl IntoIterator<Item = u64>) {
    let mut connection = SqliteConnection::connect(&format!("sqlite:{file}?mode=ro"))
        .await
        .unwrap();
    assert_eq!(
        sqlx::query_scalar::<_, String>("PRAGMA integrity_check")
            .fetch_one(&mut connection)
            .await
            .unwrap(),
        "ok"
    );

    let records = server
        .list(pb::ListRecordsRequest {
            page_size: 1000,
            ..Default::default()
        })
        .await;
    let (mut stored, mut expected): (Vec<_>, Vec<_>) = (
        records.iter().map(number_of).collect(),
        numbers.into_iter().collect(),
    );
    stored.sort_unstable();
    expected.sort_unstable();
    assert!(
        stored == expected,
        "{} are stored, but {} were acknowledged",
        stored.len(),
        expected.len()
    );

    let mut cheapest: BTreeMap<u64, &pb::Record> = BTreeMap::new();
    for record in &records {
        let known = cheapest.entry(number_of(record) % 16).or_insert(record);
        *known = if record.mean_cost < known.mean_cost {
            record
        } else {
            known
        };
    }
    for (op, record) in cheapest {
        let answer = server
            .best(pb::GetBestRequest {
                workload: workload(&format!(r#"["op", {op}]"#)),
                ..query("", "")
            })
            .await;
        assert_eq!(answer.record.as_ref(), Some(record));
    }
    let counted = server
        .catalog()
        .list_devices(pb::ListDevicesRequest::default())
        .await
        .unwrap()
        .into_inner()
        .devices;
    assert_eq!(counted[0].records, records.len() as u64);
}

/// Sends batches until `done`, each again to every next server until it is acknowledged. Gives their numbers.
async fn retrying_writer(
    writer: u64,
    mut servers: watch::Receiver<Channel>,
    done: &CancellationToken,
) -> Vec<u64> {
    let (mut random, mut acknowledged) = (Rng::with_seed(writer), Vec::new());
    while !done.is_cancelled() {
        let first = (writer << 32) + acknowledged.len() as u64;
        let numbers = first..first + random.u64(1..6);
        loop {
            let mut client = RecordServiceClient::new(servers.borrow_and_update().clone());
            match client
                .submit_records(batch(numbers.clone().map(|number| numbered(number, 200))))
                .await
            {
                Ok(reply) => break assert!(!outcomes(reply.get_ref()).contains(&Outcome::Refused)),
                Err(status) => assert!(
                    status.metadata().get("tunedb-reason").is_none(),
                    "the server said {status:?}"
                ),
            }
            servers.changed().await.unwrap();
        }
        acknowledged.extend(numbers);
    }
    acknowledged
}

async fn sixteen_writers(servers: &watch::Sender<Channel>, done: &CancellationToken) -> Vec<u64> {
    join_all((0..16).map(|writer| retrying_writer(writer, servers.subscribe(), done)))
        .await
        .concat()
}

/// `scripts/kill-test` runs this with 1,000 kills.
#[tokio::test]
async fn sigkill_at_random_moments_loses_and_doubles_nothing() {
    let kills: u32 = std::env::var("TUNEDB_TEST_KILLS").map_or(25, |kills| kills.parse().unwrap());
    let (db, done, mut random) = (Db::new(), CancellationToken::new(), Rng::with_seed(1));
    let mut server = db.serve(&[]).await;
    let servers = watch::Sender::new(server.channel.clone());
    let killer = async {
        for _ in 0..kills {
            tokio::time::sleep(Duration::from_micros(random.u64(..150_000))).await;
            server.child.kill().unwrap();
            server = db.serve(&[]).await;
            servers.send_replace(server.channel.clone());
        }
        done.cancel();
    };
    let (acknowledged, ()) = tokio::join!(sixteen_writers(&servers, &done), killer);
    println!("{kills} kills, {} records acknowledged", acknowledged.len());
    assert_holds_exactly(&server, &db.location, acknowledged).await;
}

#[tokio::test]
async fn two_processes_write_one_file_and_no_client_sees_a_lock() {
    let db = Db::new();
    let servers = [db.serve(&[]).await, db.serve(&[]).await];
    let write = async |writer: u64| {
        for first in (0..20).map(|turn| (writer * 20 + turn) * 10) {
            let reply = servers[writer as usize % 2]
                .submit((first..first + 10).map(|number| numbered(number, 200)))
                .await;
            assert_eq!(outcomes(&reply), [Outcome::Added; 10]);
        }
    };
    join_all((0..16).map(write)).await;
    for server in &servers {
        assert_holds_exactly(server, &db.location, 0..3200).await;
    }
}

#[tokio::test]
async fn a_cancelled_call_leaves_all_of_its_batch_or_none_and_a_true_cache() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let items = |call: u64| (call * 16..call * 16 + 16).map(|number| numbered(number, 0));
    let (mut random, mut cancelled) = (Rng::with_seed(1), 0);
    for call in 0..100 {
        // This keeps an answer cached for the next write to outdate.
        server
            .best(pb::GetBestRequest {
                workload: workload(r#"["op", 0]"#),
                ..query("", "")
            })
            .await;
        let patience = Duration::from_micros(random.u64(..8000));
        cancelled += u32::from(
            tokio::time::timeout(patience, server.submit(items(call)))
                .await
                .is_err(),
        );
    }
    assert!(cancelled > 0);
    for call in 0..100 {
        let again = outcomes(&server.submit(items(call)).await);
        assert!(
            again == [Outcome::Added; 16] || again == [Outcome::Duplicate; 16],
            "{again:?}"
        );
    }
    assert_holds_exactly(&server, &db.location, 0..1600).await;
}

#[tokio::test]
async fn a_stalled_export_holds_back_neither_writers_nor_the_wal() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server
        .submit((0..16).map(|number| numbered(number, 900_000)))
        .await;
    let request = pb::ExportLogRequest {
        format: "tunedb".into(),
        ..Default::default()
    };
    // On a connection of its own, since what it leaves unread fills that connection's window.
    let mut stalled = RecordServiceClient::new(channel_to(&server.address))
        .export_log(request)
        .await
        .unwrap()
        .into_inner();
    let mut exported = stalled.message().await.unwrap().unwrap().data;

    // Error texts are stored but not parsed, which makes 128 MB quick to write.
    let heavy = |number| pb::SubmitItem {
        error_text: "e".repeat(16_000),
        ..numbered(number, 0)
    };
    for first in (100..8100).step_by(400) {
        server.submit((first..first + 400).map(heavy)).await;
        let wal = fs::metadata(db.path("tunedb.sqlite-wal")).unwrap().len();
        assert!(wal < 64 << 20, "the WAL has grown to {wal} bytes");
    }
    while let Some(piece) = stalled.message().await.unwrap() {
        exported.extend(piece.data);
    }
    assert_eq!(
        String::from_utf8(exported)
            .unwrap()
            .matches("padding")
            .count(),
        16,
        "an export is of one revision"
    );
}

#[tokio::test]
async fn a_full_disk_refuses_writes_until_there_is_room() {
    let db = Db::new();
    let disk = text(&db.path(""));
    let on_small_disk = |then: &str| {
        let script = format!(
            r#"mount -t tmpfs -o size=6m tmpfs "$1" && head -c 4000000 /dev/zero >"$1/ballast" && {then}"#
        );
        let mut command = Command::new("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            &script,
            env!("CARGO_BIN_EXE_tunedb"),
            &disk,
        ]);
        command
    };
    if !on_small_disk("true")
        .status()
        .is_ok_and(|status| status.success())
    {
        return skip("a small disk needs Linux's mount namespaces");
    }
    let server = Server::start(&mut on_small_disk(
        r#"exec "$0" serve --listen 127.0.0.1:0 --db "$1/db""#,
    ))
    .await;
    let items = |call: u64| batch((call * 4..call * 4 + 4).map(|number| numbered(number, 10_000)));
    let mut calls = 0;
    let refusal = loop {
        match server.records().submit_records(items(calls)).await {
            Ok(_) => calls += 1,
            Err(status) => break status,
        }
    };
    assert_eq!(
        (refusal.code(), refusal.message()),
        (Code::Unavailable, "the database's disk is full")
    );
    assert_eq!(
        server.list(Default::default()).await.len() as u64,
        calls * 4,
        "reads go on"
    );

    fs::remove_file(format!("/proc/{}/root{disk}/ballast", server.child.id())).unwrap();
    assert_eq!(
        outcomes(
            server
                .records()
                .submit_records(items(calls))
                .await
                .unwrap()
                .get_ref()
        ),
        [Outcome::Added; 4]
    );
    let copy = text(&db.path("copy.sqlite"));
    db.run(&["backup", &copy, "--server", &server.address])
        .exits(0);
    assert_holds_exactly(&server, &copy, 0..calls * 4 + 4).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_made_under_writers_is_one_revision_whole() {
    let (db, done) = (Db::new(), CancellationToken::new());
    let server = db.serve(&[]).await;
    server
        .submit((1 << 40..(1 << 40) + 2000).map(|number| numbered(number, 200)))
        .await;
    let (servers, copy) = (watch::Sender::new(server.channel.clone()), Db::new());
    let mut command = db.command(&["backup", &copy.location]);
    let backup = async {
        tokio::task::spawn_blocking(move || Ran::of(&mut command, b"").exits(0))
            .await
            .unwrap();
        done.cancel();
    };
    tokio::join!(sixteen_writers(&servers, &done), backup);

    let restored = copy.serve(&[]).await;
    let at = restored.best(query("", "")).await.revision().to_string();
    let then = server
        .list(pb::ListRecordsRequest {
            at,
            page_size: 1000,
            ..Default::default()
        })
        .await;
    assert_holds_exactly(
        &restored,
        &copy.location,
        then.iter().map(number_of).collect::<BTreeSet<_>>(),
    )
    .await;
    assert!(
        db.run(&["backup", &db.location])
            .exits(1)
            .stderr
            .contains("in use")
    );
}
