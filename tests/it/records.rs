//! Records go in once and come back exactly.

use std::fs;

use itertools::Itertools;
use serde_json::json;
use tonic::Code;

use crate::{
    support::*,
    v1::{
        self as pb,
        Outcome::{Added, Duplicate, Refused},
        RecordFields,
        workload_ref::By,
    },
};

/// A trial, changed by `change`.
fn trial_with(tile: u64, cost: f64, change: impl FnOnce(&mut RecordFields)) -> RecordFields {
    let mut sent = trial(tile, cost);
    change(&mut sent);
    sent
}

fn by_id(id: &str) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        by: Some(By::Id(id.into())),
        ..Default::default()
    })
}

fn of_gemm() -> Option<pb::RecordFilter> {
    Some(pb::RecordFilter {
        workload: workload(GEMM),
        ..Default::default()
    })
}

fn read_data(file: &str) -> String {
    fs::read_to_string(data(file)).unwrap()
}

#[tokio::test]
async fn results_come_back_exactly() {
    let timed = RecordFields {
        costs: vec![2.0, 2.23, 0.23, 0.123, 0.234, 0.123],
        trial_time: Some(2.3),
        timestamp: Some(1540072952.345631),
        ..trial(1, 0.0)
    };
    let all_zero = RecordFields {
        timestamp: Some(0.0),
        trial_time: Some(0.0),
        ..trial(2, 0.0)
    };
    let with_error = RecordFields {
        error_no: 7,
        timestamp: None,
        ..trial(3, 1e9)
    };
    let sent = [timed, all_zero, with_error];

    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        server.submit(sent.clone().map(fields)).await;

        let stored = server.list(Default::default()).await;
        assert_eq!(
            stored.iter().map(pb::Record::status).collect_vec(),
            [pb::Status::Timed, pb::Status::Failed, pb::Status::Failed]
        );
        for (record, sent) in stored.iter().zip(&sent) {
            assert_eq!(record.config_json, sent.config_json);
            assert_eq!(record.costs, sent.costs);
            assert_eq!(record.error_no, Some(sent.error_no));
            assert_eq!(record.trial_time, sent.trial_time);
            assert_eq!(record.timestamp, sent.timestamp);
        }
    }
}

/// Items, each with the start of the reason why it is refused. A good item has none.
fn good_and_bad_items() -> Vec<(pb::SubmitItem, &'static str)> {
    let log = read_data("awkward/two-devices.log");
    let with_missing_context = pb::SubmitItem {
        context: Some(0),
        ..line("x")
    };
    vec![
        (fields(trial(1, 0.1)), ""),
        (
            fields(trial_with(2, 0.1, |sent| sent.config_json = "{".into())),
            "fields.config_json: is not valid JSON",
        ),
        (
            fields(trial_with(3, 0.1, |sent| sent.target = "llvm mcpu".into())),
            "fields.target: the option \"mcpu\" has no",
        ),
        (
            fields(trial_with(4, 0.1, |sent| sent.workload = None)),
            "fields.workload: is required",
        ),
        (
            fields(trial_with(5, 0.1, |sent| sent.workload = by_id("abc"))),
            "fields.workload: none is stored",
        ),
        (
            fields(trial_with(6, 0.1, |sent| sent.device = "a\0b".into())),
            "fields.device: holds the control",
        ),
        (line(log.lines().next().unwrap()), ""),
        (line(&log[..100]), "line: "),
        (with_missing_context, "context: is 0, but the request has 0"),
        (
            pb::SubmitItem::default(),
            "record: one of fields and line is required",
        ),
    ]
}

#[tokio::test]
async fn one_bad_item_costs_only_itself_and_a_resend_adds_nothing() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let (items, reasons): (Vec<_>, Vec<_>) = good_and_bad_items().into_iter().unzip();

    let first = server.submit(items.clone()).await;
    let again = server.submit(items).await;

    assert_eq!(first.revision, Some(1));
    assert_eq!(again.revision, Some(1));
    for (index, reason) in reasons.into_iter().enumerate() {
        let result = &first.results[index];
        let resent = &again.results[index];
        let expected = match reason {
            "" => [Added, Duplicate],
            _ => [Refused, Refused],
        };
        assert_eq!([result.outcome(), resent.outcome()], expected, "{result:?}");
        assert!(result.reason.starts_with(reason), "{result:?}");
        assert_eq!(result.record_id, resent.record_id);
    }

    // The second half of a record's id is its workload's id, and a stored workload can be named so.
    let id_prefix = &first.results[0].record_id[16..22];
    let named_by_id = trial_with(7, 0.05, |sent| sent.workload = by_id(id_prefix));
    let later = server.submit([fields(named_by_id)]).await;
    assert_eq!(outcomes(&later), [Added]);
    assert_eq!(tile(&server.best(query("", "")).await), Some(7));
}

/// Imports a log in pieces that end in the middle of its lines.
async fn import_in_pieces(server: &Server, log: &str) -> pb::ImportLogResponse {
    let piece = |data: &[u8]| pb::ImportLogRequest {
        data: data.into(),
        ..Default::default()
    };
    let pieces = tokio_stream::iter(log.as_bytes().chunks(777).map(piece).collect_vec());
    let reply = server.records().import_log(pieces).await;
    reply.unwrap().into_inner()
}

async fn export(server: &Server, format: &str) -> String {
    let request = pb::ExportLogRequest {
        format: format.into(),
        ..Default::default()
    };
    let reply = server.records().export_log(request).await;
    let mut pieces = reply.unwrap().into_inner();
    let mut exported = Vec::new();
    while let Some(piece) = pieces.message().await.unwrap() {
        exported.extend(piece.data);
    }
    String::from_utf8(exported).unwrap()
}

#[tokio::test]
async fn a_log_streams_in_cut_anywhere_and_streams_out_line_for_line() {
    let files = [
        "autotvm/tuned.json.log",
        "awkward/mixed-versions.log",
        "awkward/merged-twice.log",
        "awkward/bad-costs.log",
    ];
    let log = files.map(read_data).concat();
    let record_lines = log.lines().filter(|line| line.starts_with('{'));
    let distinct: Vec<&str> = record_lines.unique().collect();

    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let report = import_in_pieces(&server, &log).await;
        assert_eq!(report.added as usize, distinct.len());
        assert_eq!(report.refused, 0);
        assert_eq!(export(&server, "autotvm").await, distinct.join("\n") + "\n");
    }
}

/// The costs of the `top` records, or of all if it is 0, read two to a page.
async fn listed_costs(server: &Server, top: u32) -> Vec<f64> {
    let request = pb::ListRecordsRequest {
        filter: of_gemm(),
        top,
        page_size: 2,
        ..Default::default()
    };
    let records = server.list(request).await;
    records.iter().map(|record| record.costs[0]).collect()
}

#[tokio::test]
async fn lists_are_paged_at_one_revision() {
    let costs = [0.5, 0.2, -1.0, 0.9, 0.2, 0.1];
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let trials = (0..).zip(costs).map(|(tile, cost)| trial(tile, cost));
        server.submit(trials.map(fields)).await;
        assert_eq!(listed_costs(&server, 0).await, costs);
        assert_eq!(listed_costs(&server, 3).await, [0.1, 0.2, 0.2]);
        assert_eq!(listed_costs(&server, 50).await, [0.1, 0.2, 0.2, 0.5, 0.9]);

        let mut request = pb::ListRecordsRequest {
            page_size: 4,
            ..Default::default()
        };
        let first_page = server.records().list_records(request.clone()).await;
        request.page_token = first_page.unwrap().into_inner().next_page_token;
        server.submit([fields(trial(9, 0.3))]).await;
        let rest = server.list(request.clone()).await;
        assert_eq!(rest.len(), 2, "a later record is not on later pages");

        request.filter = of_gemm();
        let refusal = server.records().list_records(request).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
        assert_eq!(
            refusal.message(),
            "page_token: is not from a page of this same request"
        );
    }
}

#[tokio::test]
async fn large_replies_fit_a_default_client() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let large = |tile| RecordFields {
        config_json: format!(r#"["{}", {tile}]"#, "x".repeat(900_000)),
        ..trial(tile, 0.1)
    };
    let submitted = server.submit((0..6).map(large).map(fields)).await;
    assert_eq!(outcomes(&submitted), [Added; 6]);
    assert_eq!(server.list(Default::default()).await.len(), 6);

    // One reply has room for four such answers. The command asks again for the rest.
    let request = pb::BatchGetBestRequest {
        queries: vec![query("", ""); 10],
        at: String::new(),
    };
    let reply = server.records().batch_get_best(request).await.unwrap();
    assert_eq!(reply.into_inner().results.len(), 4);
    let queries = vec![json!({"workload": ["gemm", 64]}); 10];
    assert_eq!(db.best_of(&queries, &[]).len(), 10);

    let with_long_reason = RecordFields {
        target: format!("llvm {}", "é".repeat(200)),
        ..trial(0, 0.1)
    };
    let refused = server.submit(vec![fields(with_long_reason); 10_000]).await;
    assert_eq!(refused.results.len(), 10_000);
}

/// What `FindMeasured` says about one config.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Tries {
    tried: bool,
    measurements: u64,
    failures: u64,
    best_cost: Option<f64>,
}

/// Asks about the tiles 1 to 4. The first is spelt otherwise than it was sent.
async fn find_measured(server: &Server, target: &str, device: &str) -> Vec<Tries> {
    let configs = ["1.0", "2", "3", "4"].map(|tile| format!(r#"{{"tile":{tile}}}"#));
    let request = pb::FindMeasuredRequest {
        workload: workload(GEMM),
        target: target.into(),
        device: device.into(),
        configs_json: configs.into(),
        ..Default::default()
    };
    let reply = server.records().find_measured(request).await.unwrap();
    let results = reply.into_inner().results.into_iter();
    let tries = results.map(|result| Tries {
        tried: result.tried(),
        measurements: result.measurements,
        failures: result.failures,
        best_cost: result.best_cost,
    });
    tries.collect()
}

#[tokio::test]
async fn find_measured_knows_what_was_tried_here() {
    let on = |device: &str, tile, cost| trial_with(tile, cost, |sent| sent.device = device.into());
    let trials = [
        on("a", 1, 0.3),
        on("a", 1, 0.2),
        on("a", 2, -1.0),
        on("b", 3, 0.1),
        on("", 4, 0.1),
    ];
    let never = Tries::default();
    let timed = |measurements, best_cost| Tries {
        tried: true,
        measurements,
        failures: 0,
        best_cost: Some(best_cost),
    };
    let failed_once = Tries {
        tried: true,
        failures: 1,
        ..never
    };

    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        server.submit(trials.clone().map(fields)).await;

        let on_a = find_measured(&server, "llvm -model=A", "").await;
        assert_eq!(on_a, [timed(2, 0.2), failed_once, never, never]);
        let unnamed = find_measured(&server, "llvm", "").await;
        assert_eq!(unnamed, [never, never, never, timed(1, 0.1)]);
        let on_b = find_measured(&server, "", "b").await;
        assert_eq!(on_b, [never, never, timed(1, 0.1), never]);
        assert_eq!(find_measured(&server, "cuda", "a").await, [never; 4]);
    }
}
