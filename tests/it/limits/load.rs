//! Every kind of load at once on one server, which stays under 512 MiB and answers each lookup.
//!
//! `scripts/load-test` runs it for longer on a release build, and also checks the slowest lookup.

use std::{
    env,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use tokio::{net::TcpStream, task::JoinSet};
use tonic::{Code, transport::Channel};

use super::raw::*;
use crate::{support::*, v1 as pb};

const CAP_MIB: usize = 512;
const LOOKUP_INTERVAL: Duration = Duration::from_millis(20);
/// How many calls of each kind are made at once.
const NESTED_LOOKUPS: usize = 4;
const GZIPPED_SUGGESTIONS: usize = 40;
const HEADERLESS_IMPORTS: usize = 4;
const UNFINISHED_IMPORTS: usize = 30;
const IDLE_IMPORTS: usize = 12;
const HALF_SENT_SUBMITS: usize = 2;
const UNREAD_EXPORTS: usize = 32;
const UNREAD_LISTS: usize = 100;
const SILENT_CONNECTIONS: usize = 200;

/// A number of the run, which the script sets.
fn setting(name: &str) -> Option<u64> {
    Some(env::var(name).ok()?.parse().unwrap())
}

/// A small gzip file of `mib`, whose entries all wait for a header that never comes.
fn headerless_import(mib: usize) -> Sent {
    let entry = format!(r#""7": {{"time": 2.5, "note": "{}"}},"#, "n".repeat(1000));
    let mib_of_entries = gzip(format!("{entry}\n").repeat(MIB / entry.len()).as_bytes());
    Sent::message(&pb::ImportLogRequest {
        data: [gzip(b"{\"cache\": {\n"), mib_of_entries.repeat(mib)].concat(),
        device: "d".into(),
        ..Default::default()
    })
}

/// Calls of one kind, on a connection of their own.
struct Load {
    sent: Sent,
    path: &'static str,
    count: usize,
    channel: Channel,
}

impl Load {
    fn new(server: &Server, sent: Sent, path: &'static str, count: usize) -> Self {
        Self {
            sent,
            path,
            count,
            channel: channel_with_no_buffer(server),
        }
    }

    /// Each call that is made lives, unread, for as long as `calls` does.
    fn leave_hanging(&self, calls: &mut JoinSet<http::Response<tonic::body::Body>>) {
        for _ in 0..self.count {
            calls.spawn(self.sent.start(&self.channel, self.path));
        }
    }

    async fn run_to_the_end(&self) {
        let calls = (0..self.count).map(|_| self.sent.call(&self.channel, self.path));
        for status in join_all(calls).await {
            assert_ne!(status.code(), Code::Internal, "{status:?}");
        }
    }
}

/// Calls that end by themselves.
fn passing_loads(server: &Server, import_mib: usize) -> [Load; 3] {
    let nested = Sent::gzipped(&lookup_with_many_objects(31 * MIB));
    let suggestion = Sent::gzipped(&suggestion_request(23 * MIB));
    let import = headerless_import(import_mib);
    [
        Load::new(server, import, IMPORT, HEADERLESS_IMPORTS),
        Load::new(server, nested, GET_BEST, NESTED_LOOKUPS),
        Load::new(server, suggestion, SUGGEST, GZIPPED_SUGGESTIONS),
    ]
}

/// Calls whose clients stall.
fn hanging_loads(server: &Server) -> [Load; 5] {
    let unfinished = Sent::with_flag(0, &vec![0; 30 * MIB]);
    let unfinished = unfinished.without_last_byte().left_open();
    let idle = Sent::message(&pb::ImportLogRequest::default()).left_open();
    let export = Sent::message(&export_request());
    let list = Sent::message(&pb::ListRecordsRequest::default());
    [
        Load::new(server, idle, IMPORT, IDLE_IMPORTS),
        Load::new(server, export, EXPORT, UNREAD_EXPORTS),
        Load::new(server, list, LIST_RECORDS, UNREAD_LISTS),
        Load::new(server, unfinished.clone(), IMPORT, UNFINISHED_IMPORTS),
        Load::new(server, unfinished, SUBMIT, HALF_SENT_SUBMITS),
    ]
}

/// Looks up for ever, and notes how long each answer took.
async fn keep_looking_up(server: &Server, times: &mut Vec<Duration>) {
    for number in 0.. {
        // The cache has never seen every second one.
        let is_known = number % 2 == 0;
        let mut request = query("", "");
        if !is_known {
            request.workload = workload(&format!("[{number}]"));
        }
        let started = Instant::now();
        assert_eq!(server.best(request).await.found, Some(is_known));
        times.push(started.elapsed());
        tokio::time::sleep(LOOKUP_INTERVAL).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_every_load_at_once_memory_is_bounded_and_lookups_are_answered() {
    let least_time = Duration::from_secs(setting("LOAD_SECONDS").unwrap_or(0));
    let import_mib = setting("LOAD_IMPORT_MIB").unwrap_or(8) as usize;
    let db = Db::new();
    let server = db.serve(&[]).await;
    store_bulky_records(&server, 4).await;
    server.submit([fields(trial(1000, 0.1))]).await;
    let passing = passing_loads(&server, import_mib);
    let hanging = hanging_loads(&server);

    let connect = |_| TcpStream::connect(&server.address);
    let _silent = join_all((0..SILENT_CONNECTIONS).map(connect)).await;
    let started = Instant::now();
    let rounds = async {
        // In the first round all start together. In later ones, some have been stalled for a while.
        let mut hanging_calls = JoinSet::new();
        for load in &hanging {
            load.leave_hanging(&mut hanging_calls);
        }
        for round in 1.. {
            join_all(passing.iter().map(Load::run_to_the_end)).await;
            if round >= 2 && started.elapsed() >= least_time {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let mut times = Vec::new();
    tokio::select! {
        () = rounds => {}
        () = keep_looking_up(&server, &mut times) => {}
    }

    let (peak, lookups) = (peak_mib(&server), times.len());
    let slowest = times.into_iter().max().expect("no lookup was answered");
    println!("peak {peak} MiB; the slowest of {lookups} lookups took {slowest:?}");
    assert!(peak < CAP_MIB);
    assert_eq!(tile(&server.best(query("", "")).await), Some(1000));
    if let Some(limit) = setting("LOAD_LOOKUP_MS") {
        assert!(slowest < Duration::from_millis(limit));
    }
}
