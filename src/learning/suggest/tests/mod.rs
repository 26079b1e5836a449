//! Tests of suggestions, and the workloads and records that they share.

mod blend;
mod ranking;
mod refit;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    learning::{
        likeness::Likeness,
        suggest::{Donor, Evidence, Suggestion, suggest},
        timings::Timings,
    },
    model::{Key, Measurement, Record, Setup, SetupParts, Trial, Verdict, Workload},
    tuners,
};

/// A trial with this cost counts as a failure.
const FAILED: f64 = 0.0;
/// A trial with this cost is a winner whose time was not kept.
const UNTIMED: f64 = -1.0;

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
    let mut trial = Trial {
        config: config.to_string(),
        ..Trial::default()
    };
    if cost == UNTIMED {
        trial.verdict = Verdict::Untimed;
    } else {
        trial.costs.push(cost);
    }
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

fn other_machine(timings: Timings) -> Donor {
    Donor {
        timings,
        shape_distance: 0.0,
        likeness: Likeness {
            distance: None,
            same_arch: false,
        },
        is_own: false,
    }
}

fn own_shape(timings: Timings, shape_distance: f64) -> Donor {
    Donor {
        timings,
        shape_distance,
        likeness: Likeness::SAME,
        is_own: true,
    }
}

fn suggestions(workload: &Workload, evidence: &Evidence, count: usize) -> Vec<Suggestion> {
    let tuner = tuners::named(&workload.tuner);
    suggest(workload, evidence, tuner.knobs(), tuner.splits(), count)
}

fn configs(workload: &Workload, evidence: &Evidence, count: usize) -> Vec<Value> {
    let config = |suggestion: &Suggestion| serde_json::from_str(&suggestion.config).unwrap();
    let suggestions = suggestions(workload, evidence, count);
    suggestions.iter().map(config).collect()
}
