//! A client that has stalled gives way to one that has not, and is told why.
//!
//! These tests wait for the server's real timers. The long ones have unit tests.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};
use tonic::{Code, Status};

use super::{capped_server, raw::*};
use crate::{support::*, v1 as pb};

const HEADER_AND_RECORD: &str =
    "Validator,PT_VERSION,2.9.1\nGemmTunableOp_Half_TN,tn_64_8_64,Default,0.1\n";

fn small_import() -> pb::ImportLogRequest {
    pb::ImportLogRequest {
        data: HEADER_AND_RECORD.into(),
        device: "d".into(),
        ..Default::default()
    }
}

/// Makes a call again for as long as the server is overloaded.
async fn until_let_in(server: &Server, sent: Sent, path: &str) {
    for _ in 0..100 {
        let status = sent.call(&server.channel, path).await;
        if status.code() != Code::Unavailable {
            return assert_eq!(status.code(), Code::Ok, "{status:?}");
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    panic!("{path} was never let in");
}

#[track_caller]
fn assert_ended_as_stalled(status: &Status, limit: &str) {
    assert_eq!(status.code(), Code::Unavailable, "{status:?}");
    assert_eq!(status.metadata().get("tunedb-reason").unwrap(), "STALLED");
    assert!(status.message().contains(limit), "{status:?}");
}

async fn an_idle_import_gives_up_its_slot() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let idle = Sent::message(&pb::ImportLogRequest::default()).left_open();
    let start = |_| idle.call(&server.channel, IMPORT);
    let mut imports: JoinSet<_> = (0..limits.over("import_streams")).map(start).collect();
    // The refusal of one shows that the others have all the slots.
    imports.join_next().await;

    until_let_in(&server, Sent::message(&small_import()), IMPORT).await;

    let ended = imports.join_next().await.unwrap().unwrap();
    assert_ended_as_stalled(&ended, "limit of 16 imports");
    assert!(imports.try_join_next().is_none(), "one was enough");
}

async fn an_unread_export_gives_up_its_slot_and_never_keeps_out_a_context() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    until_let_in(&server, Sent::message(&small_import()), IMPORT).await;
    let id = server.list(Default::default()).await.remove(0).context_id;
    store_bulky_records(&server, 2).await;
    let client = pb::record_service_client::RecordServiceClient::new;
    let mut client = client(channel_with_no_buffer(&server));
    let mut unread = Vec::new();
    for _ in 1..limits.over("export_streams") {
        unread.push(client.export_log(export_request()).await.unwrap());
    }

    let request = pb::GetContextRequest { id };
    let context = server.catalog().get_context(request).await.unwrap();
    let text = context.into_inner().message().await.unwrap().unwrap().data;
    assert!(text.starts_with(b"Validator"));
    until_let_in(&server, Sent::message(&export_request()), EXPORT).await;

    // Which one had stalled longest is not known, so all are read until one fails.
    for export in unread {
        let mut messages = export.into_inner();
        while let Some(message) = messages.message().await.transpose() {
            if let Err(status) = message {
                return assert_ended_as_stalled(&status, "limit of 32 outgoing streams");
            }
        }
    }
    panic!("no export was ended");
}

async fn a_half_sent_request_gives_up_its_memory_but_a_quiet_watch_lives() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let request = pb::WatchBestRequest::default();
    let mut watch = server.records().watch_best(request).await.unwrap();
    let half_sent = Sent::with_flag(0, &vec![0; 30 * MIB]);
    let half_sent = half_sent.without_last_byte().left_open();
    let start = |_| half_sent.call(&server.channel, SUBMIT);
    let mut submits: JoinSet<_> = (0..4).map(start).collect();
    // Three fit.
    submits.join_next().await;
    tokio::time::sleep(Duration::from_secs(5)).await;

    let large = pb::SubmitRecordsRequest {
        contexts: vec!["m".repeat(10 * MIB)],
        ..batch([fields(trial(1, 0.1))])
    };
    until_let_in(&server, Sent::message(&large), SUBMIT).await;

    let ended = submits.join_next().await.unwrap().unwrap();
    assert_ended_as_stalled(&ended, &limits.0["in_flight_bytes"].to_string());
    let events = watch.get_mut();
    while events.message().await.unwrap().unwrap().change.is_none() {}
}

async fn a_connection_that_does_not_speak_is_closed_on_either_port() {
    let db = Db::new();
    let mut server = db.serve(&[]).await;
    let http = http_url(&mut server).replace("http://", "");
    let cases = [
        (&server.address, ""),
        (&server.address, "PRI * HTTP/2.0"),
        (&http, ""),
        (&http, "GET / HTTP/1.1\r\nHost:"),
        (&http, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"),
    ];
    let closings = cases.map(async |(address, words)| {
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket.write_all(words.as_bytes()).await.unwrap();
        let mut answer = Vec::new();
        let reading = socket.read_to_end(&mut answer);
        let closed = tokio::time::timeout(Duration::from_secs(60), reading).await;
        assert!(closed.is_ok(), "{address} stayed open after {words:?}");
    });
    join_all(closings).await;
}

/// They share one test, so that their waits overlap.
#[tokio::test(flavor = "multi_thread")]
async fn stalled_clients_keep_nobody_out() {
    tokio::join!(
        an_idle_import_gives_up_its_slot(),
        an_unread_export_gives_up_its_slot_and_never_keeps_out_a_context(),
        a_half_sent_request_gives_up_its_memory_but_a_quiet_watch_lives(),
        a_connection_that_does_not_speak_is_closed_on_either_port(),
    );
}
