//! Records go in once and come back exactly.

use std::fs;

use tonic::Code;

use crate::{
    support::*,
    v1::{self as pb, Outcome::*, RecordFields, workload_ref::By},
};

fn of_gemm() -> Option<pb::RecordFilter> {
    Some(pb::RecordFilter {
        workload: workload(GEMM),
        ..Default::default()
    })
}

#[tokio::test]
async fn results_come_back_exactly() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let costs = vec![2.0, 2.23, 0.23, 0.123, 0.234, 0.123];
        let sent = [
            RecordFields {
                costs,
                trial_time: Some(2.3),
                timestamp: Some(1540072952.345631),
                ..trial(1, 0.0)
            },
            RecordFields {
                timestamp: Some(0.0),
                trial_time: Some(0.0),
                ..trial(2, 0.0)
            },
            RecordFields {
                error_no: 7,
                timestamp: None,
                ..trial(3, 1e9)
            },
        ];
        server.submit(sent.clone().map(fields)).await;

        let stored = server.list(Default::default()).await;
        assert_eq!(
            stored.iter().map(pb::Record::status).collect::<Vec<_>>(),
            [pb::Status::Timed, pb::Status::Failed, pb::Status::Failed]
        );
        for (record, sent) in stored.into_iter().zip(sent) {
            assert_eq!(
                (
                    record.config_json,
                    record.costs,
                    record.error_no,
                    record.trial_time,
                    record.timestamp
                ),
                (
                    sent.config_json,
                    sent.costs,
                    Some(sent.error_no),
                    sent.trial_time,
                    sent.timestamp
                )
            );
        }
    }
}

#[tokio::test]
async fn one_bad_item_costs_only_itself_and_a_resend_adds_nothing() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let log = fs::read_to_string(data("awkward/two-devices.log")).unwrap();
    let by_id = |id: &str| {
        Some(pb::WorkloadRef {
            by: Some(By::Id(id.into())),
            ..Default::default()
        })
    };
    let items = [
        (fields(trial(1, 0.1)), ""),
        (
            fields(RecordFields {
                config_json: "{".into(),
                ..trial(2, 0.1)
            }),
            "fields.config_json: is not valid JSON",
        ),
        (
            fields(RecordFields {
                target: "llvm mcpu".into(),
                ..trial(3, 0.1)
            }),
            "fields.target: the option \"mcpu\" has no",
        ),
        (
            fields(RecordFields {
                workload: None,
                ..trial(4, 0.1)
            }),
            "fields.workload: is required",
        ),
        (
            fields(RecordFields {
                workload: by_id("abc"),
                ..trial(5, 0.1)
            }),
            "fields.workload: none is stored",
        ),
        (
            fields(RecordFields {
                device: "a\0b".into(),
                ..trial(6, 0.1)
            }),
            "fields.device: holds the control",
        ),
        (line(log.lines().next().unwrap()), ""),
        (line(&log[..100]), "line: "),
        (
            pb::SubmitItem {
                context: Some(0),
                ..line("x")
            },
            "context: is 0, but the request has 0",
        ),
        (
            pb::SubmitItem::default(),
            "record: one of fields and line is required",
        ),
    ];
    let first = server
        .submit(items.iter().map(|(item, _)| item.clone()))
        .await;
    let again = server
        .submit(items.iter().map(|(item, _)| item.clone()))
        .await;

    assert_eq!((first.revision, again.revision), (Some(1), Some(1)));
    for ((first, again), (_, reason)) in first.results.iter().zip(&again.results).zip(items) {
        let expected = if reason.is_empty() {
            (Added, Duplicate)
        } else {
            (Refused, Refused)
        };
        assert_eq!((first.outcome(), again.outcome()), expected, "{first:?}");
        assert!(
            first.reason.starts_with(reason) && first.record_id == again.record_id,
            "{first:?}"
        );
    }
    let id = &first.results[0].record_id[16..22];
    let later = server
        .submit([fields(RecordFields {
            workload: by_id(id),
            ..trial(7, 0.05)
        })])
        .await;
    assert_eq!(
        (outcomes(&later), tile(&server.best(query("", "")).await)),
        (vec![Added], Some(7))
    );
}

#[tokio::test]
async fn a_log_streams_in_cut_anywhere_and_streams_out_line_for_line() {
    let log = [
        "autotvm/tuned.json.log",
        "awkward/mixed-versions.log",
        "awkward/merged-twice.log",
        "awkward/bad-costs.log",
    ];
    let log = log
        .map(|file| fs::read_to_string(data(file)).unwrap())
        .concat();
    let mut distinct: Vec<&str> = Vec::new();
    for line in log.lines().filter(|line| line.starts_with('{')) {
        if !distinct.contains(&line) {
            distinct.push(line);
        }
    }
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let pieces: Vec<_> = log
            .as_bytes()
            .chunks(777)
            .map(|data| pb::ImportLogRequest {
                data: data.into(),
                ..Default::default()
            })
            .collect();
        let report = server
            .records()
            .import_log(tokio_stream::iter(pieces))
            .await
            .unwrap()
            .into_inner();
        assert_eq!((report.added as usize, report.refused), (distinct.len(), 0));

        let request = pb::ExportLogRequest {
            format: "autotvm".into(),
            ..Default::default()
        };
        let (mut pieces, mut exported) = (
            server
                .records()
                .export_log(request)
                .await
                .unwrap()
                .into_inner(),
            Vec::new(),
        );
        while let Some(piece) = pieces.message().await.unwrap() {
            exported.extend(piece.data);
        }
        assert_eq!(
            String::from_utf8(exported).unwrap(),
            distinct.join("\n") + "\n"
        );
    }
}

#[tokio::test]
async fn lists_are_paged_at_one_revision() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        server
            .submit(
                [0.5, 0.2, -1.0, 0.9, 0.2, 0.1]
                    .into_iter()
                    .zip(0..)
                    .map(|(cost, tile)| fields(trial(tile, cost))),
            )
            .await;
        let costs = async |top| {
            let request = pb::ListRecordsRequest {
                filter: of_gemm(),
                top,
                page_size: 2,
                ..Default::default()
            };
            server
                .list(request)
                .await
                .iter()
                .map(|record| record.costs[0])
                .collect::<Vec<_>>()
        };
        assert_eq!(costs(0).await, [0.5, 0.2, -1.0, 0.9, 0.2, 0.1]);
        assert_eq!(costs(3).await, [0.1, 0.2, 0.2]);
        assert_eq!(costs(50).await, [0.1, 0.2, 0.2, 0.5, 0.9]);

        let request = pb::ListRecordsRequest {
            page_size: 4,
            ..Default::default()
        };
        let page_token = server
            .records()
            .list_records(request.clone())
            .await
            .unwrap()
            .into_inner()
            .next_page_token;
        server.submit([fields(trial(9, 0.3))]).await;
        let rest = pb::ListRecordsRequest {
            page_token,
            ..request
        };
        assert_eq!(
            server.list(rest.clone()).await.len(),
            2,
            "a later record is not on later pages"
        );
        let changed = server
            .records()
            .list_records(pb::ListRecordsRequest {
                filter: of_gemm(),
                ..rest
            })
            .await
            .unwrap_err();
        assert_eq!(
            (changed.code(), changed.message()),
            (
                Code::InvalidArgument,
                "page_token: is not from a page of this same request"
            )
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
    assert_eq!(
        outcomes(&server.submit((0..6).map(|tile| fields(large(tile)))).await),
        [Added; 6]
    );
    assert_eq!(server.list(Default::default()).await.len(), 6);
    let queries = pb::BatchGetBestRequest {
        queries: vec![query("", ""); 10],
        at: String::new(),
    };
    assert_eq!(
        server
            .records()
            .batch_get_best(queries)
            .await
            .unwrap()
            .into_inner()
            .results
            .len(),
        4
    );
    assert_eq!(
        db.best_of(
            &vec![serde_json::json!({"workload": ["gemm", 64]}); 10],
            &[]
        )
        .len(),
        10
    );

    let bad = RecordFields {
        target: format!("llvm {}", "é".repeat(200)),
        ..trial(0, 0.1)
    };
    assert_eq!(
        server.submit(vec![fields(bad); 10_000]).await.results.len(),
        10_000
    );
}

#[tokio::test]
async fn find_measured_knows_what_was_tried_here() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let on = |device: &str, fields| RecordFields {
            device: device.into(),
            ..fields
        };
        let trials = [
            on("a", trial(1, 0.3)),
            on("a", trial(1, 0.2)),
            on("a", trial(2, -1.0)),
            on("b", trial(3, 0.1)),
            trial(4, 0.1),
        ];
        server.submit(trials.map(fields)).await;
        let find = async |target: &str, device: &str| {
            let configs_json = [
                r#"{"tile":1.0}"#,
                r#"{"tile":2}"#,
                r#"{"tile":3}"#,
                r#"{"tile":4}"#,
            ]
            .map(String::from)
            .into();
            let request = pb::FindMeasuredRequest {
                workload: workload(GEMM),
                target: target.into(),
                device: device.into(),
                configs_json,
                ..Default::default()
            };
            let results = server
                .records()
                .find_measured(request)
                .await
                .unwrap()
                .into_inner()
                .results;
            results
                .iter()
                .map(|result| {
                    (
                        result.tried(),
                        result.measurements,
                        result.failures,
                        result.best_cost,
                    )
                })
                .collect::<Vec<_>>()
        };
        let (untried, once) = ((false, 0, 0, None), (true, 1, 0, Some(0.1)));
        assert_eq!(
            find("llvm -model=A", "").await,
            [
                (true, 2, 0, Some(0.2)),
                (true, 0, 1, None),
                untried,
                untried
            ]
        );
        assert_eq!(find("llvm", "").await, [untried, untried, untried, once]);
        assert_eq!(find("", "b").await, [untried, untried, once, untried]);
        assert_eq!(find("cuda", "a").await, [untried; 4]);
    }
}
