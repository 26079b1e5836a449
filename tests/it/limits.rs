//! A request over a limit is refused quickly, with the limit named. Overload takes bounded memory.

mod load;
mod memory;
mod pods;
mod raw;
mod stalls;

use std::{collections::BTreeMap, fs, iter, process::Command, time::Duration};

use futures_util::future::join_all;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::{sync::mpsc, task::JoinSet};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Request, client::Grpc, transport::Channel};
use tonic_prost::ProstCodec;

use crate::{
    support::*,
    v1::{self as pb, Outcome, RecordFields, record_service_client::RecordServiceClient},
};

const MEMORY_CAP_KIB: u64 = 400_000;

/// The limits that a server reports, by name.
struct Limits(BTreeMap<String, u64>);

impl Limits {
    /// The smallest amount that is over a limit.
    fn over(&self, name: &str) -> usize {
        self.0[name] as usize + 1
    }

    /// A JSON string that is longer than a limit.
    fn long_string(&self, name: &str) -> String {
        format!("\"{}\"", "x".repeat(self.over(name)))
    }

    #[track_caller]
    fn assert_named(&self, name: &str, message: &str) {
        let value = self.0[name].to_string();
        assert!(message.contains(&value), "{name}: {message}");
    }
}

/// A server that dies if its heap passes the cap, and the limits that it reports.
async fn capped_server(db: &Db) -> (Server, Limits) {
    let script =
        format!(r#"ulimit -d {MEMORY_CAP_KIB} && exec "$0" serve --listen 127.0.0.1:0 --db "$1""#);
    let mut command = Command::new("sh");
    command
        .args(["-c", &script, env!("CARGO_BIN_EXE_tunedb"), &db.location])
        // The stack of each runtime thread counts towards the cap, so their number is fixed.
        .env("TOKIO_WORKER_THREADS", "2");
    let server = Server::start(&mut command).await;
    let request = pb::GetServerInfoRequest {};
    let info = server.catalog().get_server_info(request).await.unwrap();
    (server, Limits(info.into_inner().limits))
}

/// A good record after one change.
fn record_with(change: impl FnOnce(&mut RecordFields)) -> pb::SubmitItem {
    let mut record = trial(1, 0.1);
    change(&mut record);
    fields(record)
}

#[tokio::test]
async fn a_record_over_a_limit_is_refused_alone_and_the_limit_is_named() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let levels = limits.over("json_levels");
    let nested = "[".repeat(levels) + &"]".repeat(levels);
    let long = |name| limits.long_string(name);
    let costs = vec![0.1; limits.over("record_costs")];
    let cases = [
        (
            "record_bytes",
            record_with(|record| record.config_json = long("record_bytes")),
        ),
        (
            "json_levels",
            record_with(|record| record.config_json = nested.clone()),
        ),
        (
            "json_levels",
            record_with(|record| record.workload = workload(&nested)),
        ),
        (
            "key_bytes",
            record_with(|record| record.workload = workload(&long("key_bytes"))),
        ),
        (
            "target_bytes",
            record_with(|record| record.target = long("target_bytes")),
        ),
        (
            "name_bytes",
            record_with(|record| record.device = long("name_bytes")),
        ),
        ("record_costs", record_with(|record| record.costs = costs)),
    ];
    let (names, mut items): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    items.push(fields(trial(1, 0.1)));

    let results = server.submit(items).await.results;
    for (name, result) in names.iter().zip(&results) {
        assert!(result.reason.contains("limit"), "{name}: {result:?}");
        limits.assert_named(name, &result.reason);
    }
    assert_eq!(results[names.len()].outcome(), Outcome::Added);
}

#[tokio::test]
async fn a_request_over_a_limit_is_refused_for_good_and_the_limit_is_named() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let submit = async |request| server.records().submit_records(request).await.unwrap_err();
    let with_long_context = |name| pb::SubmitRecordsRequest {
        contexts: vec![limits.long_string(name)],
        ..batch([])
    };
    let many_records = batch(vec![Default::default(); limits.over("batch_records")]);
    let many_queries = pb::BatchGetBestRequest {
        queries: vec![Default::default(); limits.over("batch_queries")],
        at: String::new(),
    };
    let answers = server.records().batch_get_best(many_queries).await;
    for (name, status) in [
        ("batch_queries", answers.unwrap_err()),
        ("batch_records", submit(many_records).await),
        (
            "context_bytes",
            submit(with_long_context("context_bytes")).await,
        ),
        (
            "request_bytes",
            submit(with_long_context("request_bytes")).await,
        ),
    ] {
        assert_ne!(status.code(), Code::Unavailable, "{name}: {status:?}");
        limits.assert_named(name, status.message());
    }
}

#[tokio::test]
async fn an_endless_line_costs_only_itself() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let log = fs::read(data("awkward/two-devices.log")).unwrap();
    let mib_over_the_cap = MEMORY_CAP_KIB as usize / 1024 + 1;
    let endless_line = iter::repeat_n(vec![b'x'; 1 << 20], mib_over_the_cap);
    let chunks = iter::once(log.clone())
        .chain(endless_line)
        .chain([b"\n".into(), log]);
    let requests = tokio_stream::iter(chunks.map(|data| pb::ImportLogRequest {
        data,
        ..Default::default()
    }));

    let reply = server.records().import_log(requests).await.unwrap();
    let report = reply.into_inner();
    assert_eq!(report.added, 4);
    assert_eq!(report.duplicates, 4);
    assert_eq!(report.refused, 1);
    assert_eq!(report.problems[0].line, 5);
    limits.assert_named("context_bytes", &report.problems[0].reason);
}

#[tokio::test]
async fn a_request_of_a_million_empty_items_is_refused_before_it_is_unpacked() {
    /// Each item is two bytes on the wire, and hundreds once the server has decoded it.
    #[derive(Clone, PartialEq, prost::Message)]
    struct EmptyItems {
        #[prost(message, repeated, tag = "1")]
        items: Vec<()>,
    }

    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    for method in [
        "/tunedb.v1.RecordService/SubmitRecords",
        "/tunedb.v1.RecordService/BatchGetBest",
    ] {
        for (name, count) in [
            ("request_values", limits.over("request_values")),
            ("decoded_bytes", 3_000_000),
        ] {
            let mut client = Grpc::new(server.channel.clone());
            client.ready().await.unwrap();
            let items = vec![(); count];
            let request = Request::new(EmptyItems { items });
            let codec = ProstCodec::<_, ()>::default();
            let reply = client.unary(request, method.parse().unwrap(), codec).await;
            limits.assert_named(name, reply.unwrap_err().message());
        }
    }
}

#[tokio::test]
async fn streams_past_the_limit_are_told_to_retry() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    // Each import stays open for as long as its sender lives.
    let mut senders = Vec::new();
    let mut imports = JoinSet::new();
    for _ in 0..limits.over("import_streams") {
        let (sender, requests) = mpsc::channel(1);
        sender.send(pb::ImportLogRequest::default()).await.unwrap();
        let mut client = server.records();
        imports.spawn(async move { client.import_log(ReceiverStream::new(requests)).await });
        senders.push(sender);
    }
    let refused = imports.join_next().await.unwrap().unwrap().unwrap_err();
    assert_eq!(refused.code(), Code::Unavailable, "{refused:?}");
    assert!(
        refused.message().contains("limit of 16 imports"),
        "{refused:?}"
    );

    drop(senders);
    assert!(imports.join_all().await.iter().all(Result::is_ok));
}

fn allow_many_open_files() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).unwrap();
}

/// A client with a connection of its own that is already open.
async fn connected_client(server: &Server) -> RecordServiceClient<Channel> {
    let mut client = RecordServiceClient::new(channel_to(&server.address));
    client.get_best(query("", "")).await.unwrap();
    client
}

/// Sends one large record until it is added, and gives how often the server pushed back.
async fn submit_with_backoff(client: &mut RecordServiceClient<Channel>, worker: u64) -> u32 {
    let mut random = fastrand::Rng::with_seed(worker);
    for refusals in 0..12 {
        // A thousand of these are more than the cap, though little of an error text is kept.
        let item = pb::SubmitItem {
            error_text: "e".repeat(450_000),
            ..fields(trial(worker, 0.1))
        };
        match client.submit_records(batch([item])).await {
            Ok(reply) => {
                assert_eq!(outcomes(reply.get_ref()), [Outcome::Added]);
                return refusals;
            }
            Err(status) => {
                assert_eq!(status.code(), Code::Unavailable, "{status:?}");
                assert!(status.message().contains("limit"), "{status:?}");
            }
        }
        let longest_wait_ms = 2000 << refusals.min(4);
        tokio::time::sleep(Duration::from_millis(random.u64(..longest_wait_ms))).await;
    }
    panic!("worker {worker} never got through");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_workers_are_pushed_back_and_lose_nothing() {
    allow_many_open_files();
    let db = Db::new();
    let (server, _) = capped_server(&db).await;
    let mut clients = Vec::new();
    for _ in 0..10 {
        clients.extend(join_all((0..100).map(|_| connected_client(&server))).await);
    }

    let workers = clients.iter_mut().zip(0..);
    let submissions = workers.map(|(client, worker)| submit_with_backoff(client, worker));
    let refusals: u32 = join_all(submissions).await.iter().sum();
    assert!(refusals > 0, "this is meant to be an overload");
    assert_eq!(db.json(&["devices"]).one()["records"], 1000);
}
