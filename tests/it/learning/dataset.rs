use serde_json::json;
use tonic::Code;

use super::*;
use crate::v1::{StreamDatasetRequest as Request, order_step::Step, stream_dataset_response::Part};

/// Every row of a stream as its index, label and dense features.
async fn rows(
    server: &Server,
    request: Request,
) -> Result<Vec<(u32, f64, Vec<f64>)>, tonic::Status> {
    let mut parts = learning(server).stream_dataset(request).await?.into_inner();
    let Some(Part::Header(header)) = parts.message().await?.unwrap().part else {
        panic!("no header")
    };
    let integers =
        |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let floats = |bytes: &[u8]| match header.dtype() {
        pb::DataType::Double => {
            Vec::from_iter(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes))
        }
        _ => integers(bytes)
            .into_iter()
            .map(|bits| f32::from_bits(bits).into())
            .collect(),
    };
    let (width, mut rows) = (header.feature_names.len(), Vec::new());
    while let Some(message) = parts.message().await? {
        let Some(Part::Rows(batch)) = message.part else {
            continue;
        };
        let (mut values, mut columns) = (
            floats(&batch.values).into_iter(),
            integers(&batch.columns).into_iter(),
        );
        let mut lengths = integers(&batch.lengths).into_iter();
        for (index, label) in integers(&batch.indices)
            .into_iter()
            .zip(floats(&batch.labels))
        {
            let mut features = vec![0.0; width];
            match lengths.next() {
                Some(length) => (0..length).for_each(|_| {
                    features[columns.next().unwrap() as usize] = values.next().unwrap()
                }),
                None => features.fill_with(|| values.next().unwrap()),
            }
            rows.push((index, label, features));
        }
    }
    assert_eq!(rows.len() as u64, header.rows);
    Ok(rows)
}

#[tokio::test]
async fn every_layout_has_scikit_learns_order() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(data("dataset-order.json")).unwrap()).unwrap();
    // The case of 100,000 rows is held to the order itself, by a unit test.
    let mut cases: Vec<&Value> = expected["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| case["n"] != 100_000)
        .collect();
    cases.sort_by_key(|case| case["n"].as_u64());
    let db = Db::new();
    let server = db.serve(&[]).await;
    for case in cases {
        server
            .submit(
                (0..case["n"].as_u64().unwrap()).map(|tile| fields(trial(tile, 1.0 + tile as f64))),
            )
            .await;
        let steps =
            case["ops"]
                .as_array()
                .unwrap()
                .iter()
                .map(|op| match op["op"].as_str().unwrap() {
                    "next" => Step::Next(op["count"].as_u64().unwrap()),
                    "random" => Step::Random(op["count"].as_u64().unwrap()),
                    _ => Step::Shuffle(op["seed"].as_u64().unwrap() as u32),
                });
        let steps: Vec<pb::OrderStep> = steps
            .map(|step| pb::OrderStep { step: Some(step) })
            .collect();
        for (sparse, dtype) in [false, true].into_iter().flat_map(|sparse| {
            [
                (sparse, pb::DataType::Float),
                (sparse, pb::DataType::Double),
            ]
        }) {
            let seed = case["seed"].as_u64().unwrap() as u32;
            let request = Request {
                seed,
                steps: steps.clone(),
                sparse,
                dtype: dtype.into(),
                ..Default::default()
            };
            let rows = rows(&server, request).await.unwrap();
            assert_eq!(
                Value::from_iter(rows.iter().map(|row| row.0)),
                case["indices"],
                "{}",
                case["name"]
            );
            for (index, label, features) in rows {
                assert!(
                    features == [f64::from(index)]
                        && (label - 1.0 / f64::from(index + 1)).abs() < 1e-7
                );
            }
        }
    }
}

#[tokio::test]
async fn rows_are_labelled_padded_and_pinned() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let short = json!([["tile", "sp", [-1, 4]]]);
        let long = json!([["tile", "sp", [-1, 2]], ["unroll", "ot", true]]);
        let odd = json!([["kind", "ot", "wide"]]);
        server
            .submit([
                dense(8, short.clone(), 1.0),
                dense(8, long, 0.0),
                dense(8, odd, 0.1),
                dense(32, short, 2.0),
            ])
            .await;
        let expected = [
            (0, 0.5, vec![-1.0, 4.0, 0.0]),
            (1, 0.0, vec![-1.0, 2.0, 1.0]),
            (2, 1.0, vec![-1.0, 4.0, 0.0]),
        ];
        assert_eq!(rows(&server, Request::default()).await.unwrap(), expected);
        let relative = rows(
            &server,
            Request {
                label: pb::Label::Relative.into(),
                ..Default::default()
            },
        )
        .await
        .unwrap();
        assert_eq!(
            Vec::from_iter(relative.iter().map(|row| row.1)),
            [1.0, 0.0, 1.0]
        );

        let report = db
            .json(&["dataset", "-o", "rows.csv", "--balance-groups"])
            .exits(0)
            .one();
        assert_eq!(
            (&report["rows"], &report["skipped"]),
            (&json!(3), &json!(1))
        );
        let csv = "y,sample_weight,group,index,tile.0,tile.1,unroll\n0.5,0.75,0,0,-1,4,0\n0,0.75,0,1,-1,2,1\n1,1.5,1,2,-1,4,0\n";
        assert_eq!(std::fs::read_to_string(db.path("rows.csv")).unwrap(), csv);

        db.run(&["retract", "--device", "box", "--reason", "test"])
            .exits(0);
        assert_eq!(
            rows(
                &server,
                Request {
                    at: "1".into(),
                    ..Default::default()
                }
            )
            .await
            .unwrap(),
            expected
        );
        assert_eq!(
            rows(&server, Request::default()).await.unwrap_err().code(),
            Code::NotFound
        );
        assert!(
            db.run(&["dataset", "-o", "rows.csv"])
                .exits(1)
                .stderr
                .contains("the data set is empty")
        );
        assert_eq!(
            std::fs::read_to_string(db.path("rows.csv")).unwrap(),
            csv,
            "a failure leaves the file alone"
        );
    }
}

#[tokio::test]
async fn a_long_stream_fits_a_default_client_and_bad_requests_name_their_field() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let wide = pb::RecordFields {
        config_json: json!(vec![1; 5000]).to_string(),
        ..trial(0, 1.0)
    };
    server
        .submit([
            fields(wide),
            fields(pb::RecordFields {
                workload: workload("1"),
                ..trial(1, 1.0)
            }),
        ])
        .await;
    assert_eq!(
        rows(
            &server,
            Request {
                rows: 300,
                ..Default::default()
            }
        )
        .await
        .unwrap()
        .len(),
        300
    );

    let steps = vec![
        pb::OrderStep {
            step: Some(Step::Next(u64::MAX))
        };
        2
    ];
    for (request, field) in [
        (
            Request {
                dtype: pb::DataType::Float16.into(),
                ..Default::default()
            },
            "dtype: ",
        ),
        (
            Request {
                label: pb::Label::Throughput.into(),
                ..Default::default()
            },
            "label: ",
        ),
        (
            Request {
                rows: u64::MAX,
                ..Default::default()
            },
            "rows: ",
        ),
        (
            Request {
                steps,
                ..Default::default()
            },
            "steps: ",
        ),
    ] {
        let error = rows(&server, request).await.unwrap_err();
        assert!(
            error.code() == Code::InvalidArgument && error.message().starts_with(field),
            "{error}"
        );
    }
}
