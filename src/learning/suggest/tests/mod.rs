//! Tests of suggestions, and the workloads and records that they share.

mod ranking;
mod refit;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    learning::timings::Timings,
    model::{Key, Measurement, Record, Setup, SetupParts, Trial, Workload},
    tuners,
};

/// A trial with this cost counts as a failure.
const FAILED: f64 = 0.0;

fn workload(tuner: &str, key: Value) -> Workload {
    let key = Key::parse(&key.to_string()).unwrap();
    tuners::workload(tuner, key, "").unwrap()
}

/// An AutoTVM 3x3 convolution of a square image, which keeps the image's size at stride 1.
fn convolution(inputs: i64, outputs: i64, size: i64, stride: i64) -> Workload {
    let data = json!(["TENSOR", [1, inputs, size, size], "float32"]);
    let kernel = json!(["TENSOR", [outputs, inputs, 3, 3], "float32"]);
    let strides = [stride, stride];
    let padding = [1, 1, 1, 1];
    let dilation = [1, 1];
    let task = "conv2d_nchw.cuda";
    let key = json!([task, data, kernel, strides, padding, dilation, "float32"]);
    workload("autotvm", key)
}

/// One machine's trials, each a config and its cost, stored in this order.
fn timings(workload: &Workload, trials: impl IntoIterator<Item = (Value, f64)>) -> Timings {
    let mut records = Vec::new();
    for (seq, (config, cost)) in (1..).zip(trials) {
        records.push(record(workload, seq, &config, cost));
    }
    let costs = records.iter().filter_map(|record| record.trial.mean_cost());
    let mut timings = Timings::new(costs.reduce(f64::min));
    for record in records {
        timings.add(record);
    }
    timings
}

fn record(workload: &Workload, seq: i64, config: &Value, cost: f64) -> Record {
    let setup = Setup::new(SetupParts::of(workload.clone())).unwrap();
    let trial = Trial {
        config: config.to_string(),
        costs: vec![cost],
        ..Trial::default()
    };
    let measurement = Measurement::new(setup, trial).unwrap();
    Record {
        turn: seq,
        seq,
        id: measurement.id,
        config_id: measurement.config_id,
        setup: measurement.setup,
        device: None,
        trial: measurement.trial,
        source: Arc::default(),
        line: 0,
    }
}
