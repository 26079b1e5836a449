//! Datasets: their order, labels and layouts, and the requests that are refused.

use std::fs;

use itertools::{Itertools, iproduct};
use serde_json::json;
use tonic::{Code, Status};

use super::*;
use crate::v1::{StreamDatasetRequest, order_step::Step, stream_dataset_response::Part};

/// One row, whichever layout it was sent in.
#[derive(Debug, PartialEq)]
struct ReceivedRow {
    index: u32,
    label: f64,
    features: Vec<f64>,
}

fn row(index: u32, label: f64, features: &[f64]) -> ReceivedRow {
    ReceivedRow {
        index,
        label,
        features: features.into(),
    }
}

fn integers(bytes: &[u8]) -> Vec<u32> {
    let (numbers, _) = bytes.as_chunks();
    numbers.iter().copied().map(u32::from_le_bytes).collect()
}

fn floats(bytes: &[u8], dtype: pb::DataType) -> Vec<f64> {
    if dtype == pb::DataType::Double {
        let (numbers, _) = bytes.as_chunks();
        numbers.iter().copied().map(f64::from_le_bytes).collect()
    } else {
        let singles = integers(bytes).into_iter().map(f32::from_bits);
        singles.map(f64::from).collect()
    }
}

/// The features of each row of a message, with the zeros that a sparse one leaves out.
fn features(header: &pb::DatasetHeader, batch: &pb::DatasetRows) -> Vec<Vec<f64>> {
    let width = header.feature_names.len();
    let values = floats(&batch.values, header.dtype());
    if !header.sparse {
        return values.chunks(width).map(Vec::from).collect();
    }
    let mut cells = integers(&batch.columns).into_iter().zip_eq(values);
    let mut rows = Vec::new();
    for length in integers(&batch.lengths) {
        let mut row = vec![0.0; width];
        for (column, value) in cells.by_ref().take(length as usize) {
            row[column as usize] = value;
        }
        rows.push(row);
    }
    rows
}

/// Streams a whole dataset.
async fn rows(server: &Server, request: StreamDatasetRequest) -> Result<Vec<ReceivedRow>, Status> {
    let mut messages = learning(server).stream_dataset(request).await?.into_inner();
    let Some(Part::Header(header)) = messages.message().await?.unwrap().part else {
        panic!("the stream does not start with a header")
    };
    let mut rows = Vec::new();
    while let Some(message) = messages.message().await? {
        let Some(Part::Rows(batch)) = message.part else {
            continue;
        };
        let labels = floats(&batch.labels, header.dtype());
        let features = features(&header, &batch);
        for (position, index) in integers(&batch.indices).into_iter().enumerate() {
            rows.push(row(index, labels[position], &features[position]));
        }
    }
    assert_eq!(rows.len() as u64, header.rows);
    Ok(rows)
}

/// The orders that scikit-learn itself gave, those of the smallest datasets first.
fn scikit_learn_cases() -> Vec<Value> {
    let bytes = fs::read(data("dataset-order.json")).unwrap();
    let expected: Value = serde_json::from_slice(&bytes).unwrap();
    let mut cases = expected["cases"].as_array().unwrap().clone();
    // That one would be slow to submit, so only a unit test has it.
    cases.retain(|case| case["n"] != 100_000);
    cases.sort_by_key(|case| case["n"].as_u64());
    cases
}

fn order_step(operation: &Value) -> pb::OrderStep {
    let number = |name: &str| operation[name].as_u64().unwrap();
    let step = match operation["op"].as_str().unwrap() {
        "next" => Step::Next(number("count")),
        "random" => Step::Random(number("count")),
        _ => Step::Shuffle(number("seed") as u32),
    };
    pb::OrderStep { step: Some(step) }
}

#[tokio::test]
async fn every_layout_has_scikit_learns_order() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    for case in scikit_learn_cases() {
        // Row N has the tile N and takes N + 1 seconds. Earlier cases' rows are duplicates.
        let tiles = 0..case["n"].as_u64().unwrap();
        let trials = tiles.map(|tile| fields(trial(tile, 1.0 + tile as f64)));
        server.submit(trials).await;

        let operations = case["ops"].as_array().unwrap();
        let dtypes = [pb::DataType::Float, pb::DataType::Double];
        for (sparse, dtype) in iproduct!([false, true], dtypes) {
            let request = StreamDatasetRequest {
                seed: case["seed"].as_u64().unwrap() as u32,
                steps: operations.iter().map(order_step).collect(),
                sparse,
                dtype: dtype.into(),
                ..Default::default()
            };
            let rows = rows(&server, request).await.unwrap();

            let indices: Value = rows.iter().map(|row| row.index).collect();
            assert_eq!(indices, case["indices"], "{}", case["name"]);
            for row in rows {
                let tile = f64::from(row.index);
                assert_eq!(row.features, [tile]);
                assert!((row.label - 1.0 / (tile + 1.0)).abs() < 1e-7, "{row:?}");
            }
        }
    }
}

/// Two shapes. The small one also has a failure, and a fast config that has no features.
async fn submit_two_shapes(server: &Server) {
    let one_knob = json!([["tile", "sp", [-1, 4]]]);
    let two_knobs = json!([["tile", "sp", [-1, 2]], ["unroll", "ot", true]]);
    let no_features = json!([["kind", "ot", "wide"]]);
    let trials = [
        dense_trial(8, &one_knob, 1.0),
        dense_trial(8, &two_knobs, FAILED),
        dense_trial(8, &no_features, 0.1),
        dense_trial(32, &one_knob, 2.0),
    ];
    server.submit(trials).await;
}

/// The large shape does four times the work in twice the time, so it has the highest throughput.
fn rows_of_two_shapes() -> [ReceivedRow; 3] {
    [
        row(0, 0.5, &[-1.0, 4.0, 0.0]),
        row(1, 0.0, &[-1.0, 2.0, 1.0]),
        row(2, 1.0, &[-1.0, 4.0, 0.0]),
    ]
}

#[tokio::test]
async fn rows_are_labelled_padded_and_weighted() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        submit_two_shapes(&server).await;

        let by_default = rows(&server, StreamDatasetRequest::default()).await;
        assert_eq!(by_default.unwrap(), rows_of_two_shapes());

        let request = StreamDatasetRequest {
            label: pb::Label::Relative.into(),
            ..Default::default()
        };
        let relative = rows(&server, request).await.unwrap();
        let labels = relative.iter().map(|row| row.label).collect_vec();
        assert_eq!(labels, [1.0, 0.0, 1.0]);

        let command = ["dataset", "-o", "rows.csv", "--balance-groups"];
        let report = db.json(&command).exits(0).one();
        assert_eq!(report["rows"], 3);
        assert_eq!(report["skipped"], 1);
        let expected_csv = "y,sample_weight,group,index,tile.0,tile.1,unroll\n\
                            0.5,0.75,0,0,-1,4,0\n\
                            0,0.75,0,1,-1,2,1\n\
                            1,1.5,1,2,-1,4,0\n";
        assert_eq!(
            fs::read_to_string(db.path("rows.csv")).unwrap(),
            expected_csv
        );
    }
}

#[tokio::test]
async fn retracted_rows_are_only_in_a_pinned_dataset() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        submit_two_shapes(&server).await;
        retract_device(&db, "box");

        let pinned = StreamDatasetRequest {
            at: "1".into(),
            ..Default::default()
        };
        assert_eq!(rows(&server, pinned).await.unwrap(), rows_of_two_shapes());

        let latest = rows(&server, StreamDatasetRequest::default()).await;
        assert_eq!(latest.unwrap_err().code(), Code::NotFound);

        let file = db.write("rows.csv", "earlier rows");
        let failure = db.run(&["dataset", "-o", &file]).exits(1);
        assert!(failure.stderr.contains("the data set is empty"));
        let contents = fs::read_to_string(db.path("rows.csv")).unwrap();
        assert_eq!(contents, "earlier rows", "a failure leaves the file alone");
    }
}

/// Two workloads whose FLOP counts are not known, of which one has a config of 5,000 numbers.
async fn submit_a_wide_row(server: &Server) {
    let wide = pb::RecordFields {
        config_json: json!(vec![1; 5000]).to_string(),
        ..trial(0, 1.0)
    };
    let other_workload = pb::RecordFields {
        workload: workload("1"),
        ..trial(1, 1.0)
    };
    server.submit([wide, other_workload].map(fields)).await;
}

#[tokio::test]
async fn a_long_stream_fits_a_default_client() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    submit_a_wide_row(&server).await;

    // These take 6 MB, and a default client refuses a message above 4 MiB.
    let request = StreamDatasetRequest {
        rows: 300,
        ..Default::default()
    };
    assert_eq!(rows(&server, request).await.unwrap().len(), 300);
}

#[tokio::test]
async fn a_bad_request_names_its_field() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    submit_a_wide_row(&server).await;

    let half_precision = StreamDatasetRequest {
        dtype: pb::DataType::Float16.into(),
        ..Default::default()
    };
    let unknown_flop = StreamDatasetRequest {
        label: pb::Label::Throughput.into(),
        ..Default::default()
    };
    let too_many_rows = StreamDatasetRequest {
        rows: u64::MAX,
        ..Default::default()
    };
    let endless_step = pb::OrderStep {
        step: Some(Step::Next(u64::MAX)),
    };
    let overflowing_steps = StreamDatasetRequest {
        steps: vec![endless_step; 2],
        ..Default::default()
    };
    for (request, field) in [
        (half_precision, "dtype: "),
        (unknown_flop, "label: "),
        (too_many_rows, "rows: "),
        (overflowing_steps, "steps: "),
    ] {
        let error = rows(&server, request).await.unwrap_err();
        assert_eq!(error.code(), Code::InvalidArgument, "{error}");
        assert!(error.message().starts_with(field), "{error}");
    }
}
