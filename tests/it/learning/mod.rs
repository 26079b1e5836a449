//! Suggestions, profiles and datasets.
//!
//! The Python tests load the datasets' files with the libraries that users would load them with.

mod dataset;
mod profile;
mod rules;
mod suggest;
mod toolchains;

use serde_json::Value;
use tonic::transport::Channel;

use crate::{
    support::*,
    v1::{self as pb, learning_service_client::LearningServiceClient},
};

/// A trial with this cost counts as a failure.
const FAILED: f64 = 0.0;

fn learning(server: &Server) -> LearningServiceClient<Channel> {
    LearningServiceClient::new(server.channel.clone())
}

/// A trial of `GEMM` on a named device.
fn trial_on(device: &str, tile: u64, cost: f64) -> pb::RecordFields {
    pb::RecordFields {
        device: device.into(),
        timestamp: None,
        ..trial(tile, cost)
    }
}

/// An AutoTVM trial, on the device `box`, that multiplies `rows` by 64 numbers with 32 by 64.
fn dense_trial(rows: u64, knobs: &Value, cost: f64) -> pb::SubmitItem {
    let data = format!(r#"["TENSOR", [{rows}, 64], "float32"]"#);
    let kernel = r#"["TENSOR", [32, 64], "float32"]"#;
    let key = format!(r#"["dense.mali", {data}, {kernel}]"#);
    let workload = pb::WorkloadRef {
        tuner: "autotvm".into(),
        ..workload(&key).unwrap()
    };
    fields(pb::RecordFields {
        workload: Some(workload),
        config_json: knobs.to_string(),
        ..trial_on("box", 0, cost)
    })
}

/// The value at a JSON pointer in each of `items`.
fn column(items: &[Value], pointer: &str) -> Vec<Value> {
    let value = |item: &Value| item.pointer(pointer).unwrap().clone();
    items.iter().map(value).collect()
}

fn retract_device(db: &Db, device: &str) {
    let command = ["retract", "--device", device, "--reason", "overheated"];
    db.run(&command).exits(0);
}
