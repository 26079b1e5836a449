//! Workloads and records for this module's tests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::timings::Timings;
use crate::{
    model::{Device, Key, Measurement, Record, Setup, SetupParts, Trial, Workload},
    tuners,
};

pub fn workload(tuner: &str, key: Value) -> Workload {
    tuners::workload(tuner, Key::parse(&key.to_string()).unwrap(), "").unwrap()
}

pub fn tensor(shape: &[i64]) -> Value {
    json!(["TENSOR", shape, "float32"])
}

/// A 3x3 convolution that keeps the image's size at stride 1.
pub fn conv(inputs: i64, outputs: i64, size: i64, stride: i64) -> Workload {
    let (data, kernel) = (
        tensor(&[1, inputs, size, size]),
        tensor(&[outputs, inputs, 3, 3]),
    );
    workload(
        "autotvm",
        json!([
            "conv2d_nchw.cuda",
            data,
            kernel,
            [stride, stride],
            [1, 1, 1, 1],
            [1, 1],
            "float32"
        ]),
    )
}

/// A cost of 0 is a failure.
pub fn record(workload: &Workload, device: &str, config: Value, cost: f64) -> Record {
    let setup = Setup::new(SetupParts::of(workload.clone())).unwrap();
    let trial = Trial {
        config: config.to_string(),
        costs: vec![cost],
        ..Trial::default()
    };
    let Measurement {
        setup,
        trial,
        config_id,
        id,
    } = Measurement::new(setup, trial).unwrap();
    let device = Device::parse(device).unwrap();
    Record {
        seq: 0,
        id,
        config_id,
        setup,
        device,
        trial,
        source: Arc::default(),
        line: 0,
    }
}

pub fn timings(
    workload: &Workload,
    device: &str,
    trials: impl IntoIterator<Item = (Value, f64)>,
) -> Timings {
    let mut timings = Timings::default();
    trials
        .into_iter()
        .for_each(|(config, cost)| timings.add(record(workload, device, config, cost)));
    timings
}
