//! Past a limit comes a quick refusal that names it, and overload costs bounded memory.

use std::{collections::BTreeMap, process::Command, time::Duration};

use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;

use crate::{
    support::*,
    v1::{self as pb, Outcome, RecordFields, record_service_client::RecordServiceClient},
};

const MEMORY_CAP_KIB: u64 = 400_000;

/// A server that dies if its heap passes the cap, and the limits that it reports.
async fn capped_server(db: &Db) -> (Server, BTreeMap<String, u64>) {
    let script =
        format!(r#"ulimit -d {MEMORY_CAP_KIB} && exec "$0" serve --listen 127.0.0.1:0 --db "$1""#);
    let mut command = Command::new("sh");
    // Each runtime thread has a stack, which counts.
    command
        .args(["-c", &script, env!("CARGO_BIN_EXE_tunedb"), &db.location])
        .env("TOKIO_WORKER_THREADS", "2");
    let server = Server::start(&mut command).await;
    let limits = server
        .catalog()
        .get_server_info(pb::GetServerInfoRequest {})
        .await
        .unwrap()
        .into_inner()
        .limits;
    (server, limits)
}

#[tokio::test]
async fn each_size_limit_is_named_when_it_is_passed() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let over = |limit: &str| limits[limit] as usize + 1;
    let string = |limit| format!("\"{}\"", "x".repeat(over(limit)));
    let nested = "[".repeat(over("json_levels")) + &"]".repeat(over("json_levels"));
    let base = || trial(1, 0.1);
    let items = [
        (
            "record_bytes",
            RecordFields {
                config_json: string("record_bytes"),
                ..base()
            },
        ),
        (
            "json_levels",
            RecordFields {
                config_json: nested.clone(),
                ..base()
            },
        ),
        (
            "json_levels",
            RecordFields {
                workload: workload(&nested),
                ..base()
            },
        ),
        (
            "key_bytes",
            RecordFields {
                workload: workload(&string("key_bytes")),
                ..base()
            },
        ),
        (
            "target_bytes",
            RecordFields {
                target: string("target_bytes"),
                ..base()
            },
        ),
        (
            "name_bytes",
            RecordFields {
                device: string("name_bytes"),
                ..base()
            },
        ),
        (
            "record_costs",
            RecordFields {
                costs: vec![0.1; over("record_costs")],
                ..base()
            },
        ),
    ];
    let reply = server
        .submit(
            items
                .iter()
                .map(|(_, item)| fields(item.clone()))
                .chain([fields(base())]),
        )
        .await;
    for (result, (limit, _)) in reply.results.iter().zip(&items) {
        assert!(
            result.reason.contains("limit") && result.reason.contains(&limits[*limit].to_string()),
            "{limit}: {result:?}"
        );
    }
    assert_eq!(reply.results[items.len()].outcome(), Outcome::Added);

    let submit = async |request| server.records().submit_records(request).await.unwrap_err();
    let with_context = |limit| pb::SubmitRecordsRequest {
        contexts: vec![string(limit)],
        ..batch([])
    };
    let queries = pb::BatchGetBestRequest {
        queries: vec![Default::default(); over("batch_queries")],
        at: String::new(),
    };
    for (limit, status) in [
        (
            "batch_records",
            submit(batch(vec![Default::default(); over("batch_records")])).await,
        ),
        ("context_bytes", submit(with_context("context_bytes")).await),
        ("request_bytes", submit(with_context("request_bytes")).await),
        (
            "batch_queries",
            server.records().batch_get_best(queries).await.unwrap_err(),
        ),
    ] {
        assert!(
            status.code() != Code::Unavailable
                && status.message().contains(&limits[limit].to_string()),
            "{limit}: {status:?}"
        );
    }
}

#[tokio::test]
async fn an_endless_line_costs_only_itself() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let log = std::fs::read(data("awkward/two-devices.log")).unwrap();
    let line = std::iter::repeat_n(vec![b'x'; 1 << 20], (MEMORY_CAP_KIB >> 10) as usize + 1);
    let pieces = [log.clone()]
        .into_iter()
        .chain(line)
        .chain([b"\n".into(), log]);
    let pieces = tokio_stream::iter(pieces.map(|data| pb::ImportLogRequest {
        data,
        ..Default::default()
    }));
    let report = server
        .records()
        .import_log(pieces)
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        (
            report.added,
            report.duplicates,
            report.refused,
            report.problems[0].line
        ),
        (4, 4, 1, 5)
    );
    assert!(
        report.problems[0]
            .reason
            .contains(&limits["context_bytes"].to_string()),
        "{report:?}"
    );
}

#[tokio::test]
async fn a_request_of_a_million_empty_items_is_refused_before_it_is_unpacked() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    // Field 1 with no bytes: two bytes on the wire, and hundreds once decoded.
    #[derive(Clone, PartialEq, prost::Message)]
    struct Empties {
        #[prost(message, repeated, tag = "1")]
        items: Vec<()>,
    }
    for method in [
        "/tunedb.v1.RecordService/SubmitRecords",
        "/tunedb.v1.RecordService/BatchGetBest",
    ] {
        let mut client = tonic::client::Grpc::new(server.channel.clone());
        client.ready().await.unwrap();
        let (request, codec) = (
            tonic::Request::new(Empties {
                items: vec![(); 3_000_000],
            }),
            tonic_prost::ProstCodec::<_, ()>::default(),
        );
        let status = client
            .unary(request, method.parse().unwrap(), codec)
            .await
            .unwrap_err();
        assert!(
            status
                .message()
                .contains(&limits["request_values"].to_string()),
            "{status:?}"
        );
    }
}

#[tokio::test]
async fn streams_past_the_limit_are_told_to_retry() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let (mut feeds, mut imports) = (Vec::new(), tokio::task::JoinSet::new());
    for _ in 0..=limits["import_streams"] {
        let (feed, pieces) = mpsc::channel(1);
        feed.send(pb::ImportLogRequest::default()).await.unwrap();
        let mut client = server.records();
        imports.spawn(async move { client.import_log(ReceiverStream::new(pieces)).await });
        feeds.push(feed);
    }
    let refused = imports.join_next().await.unwrap().unwrap().unwrap_err();
    assert!(
        refused.code() == Code::Unavailable && refused.message().contains("limit of 16 imports"),
        "{refused:?}"
    );
    drop(feeds);
    assert!(imports.join_all().await.iter().all(Result::is_ok));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_workers_are_pushed_back_and_lose_nothing() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    setrlimit(
        Nofile,
        Rlimit {
            current: getrlimit(Nofile).maximum,
            ..getrlimit(Nofile)
        },
    )
    .unwrap();
    let db = Db::new();
    let (server, _) = capped_server(&db).await;
    let connect = async |_| {
        let mut client = RecordServiceClient::new(channel_to(&server.address));
        client
            .get_best(query("", ""))
            .await
            .map(|_| client)
            .unwrap()
    };
    let mut clients = Vec::new();
    for _ in 0..10 {
        clients.extend(join_all((0..100).map(connect)).await);
    }

    // Together they send more than the cap at once. Most of each request is an error text, of which little is kept.
    let work = async |(worker, client): (u64, &mut RecordServiceClient<_>)| {
        let mut random = fastrand::Rng::with_seed(worker);
        for refusals in 0..12 {
            let item = pb::SubmitItem {
                error_text: "e".repeat(450_000),
                ..fields(trial(worker, 0.1))
            };
            match client.submit_records(batch([item])).await {
                Ok(reply) => return (outcomes(reply.get_ref()), refusals),
                Err(status) => {
                    assert!(
                        status.code() == Code::Unavailable && status.message().contains("limit"),
                        "{status:?}"
                    )
                }
            }
            tokio::time::sleep(Duration::from_millis(random.u64(..2000 << refusals.min(4)))).await;
        }
        panic!("worker {worker} never got through");
    };
    let results = join_all((0..).zip(&mut clients).map(work)).await;
    assert!(
        results
            .iter()
            .all(|(outcomes, _)| *outcomes == [Outcome::Added])
    );
    assert!(
        results.iter().any(|(_, refusals)| *refusals > 0),
        "this is meant to be an overload"
    );
    assert_eq!(db.json(&["devices"]).one()["records"], 1000);
}
