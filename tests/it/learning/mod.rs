//! Suggestions, profiles and data sets. The Python tests load the data sets' files with the real libraries.

mod dataset;
mod profile;
mod suggest;
mod toolchains;

use serde_json::Value;

use crate::{
    support::*,
    v1::{self as pb, learning_service_client::LearningServiceClient},
};

fn learning(server: &Server) -> LearningServiceClient<tonic::transport::Channel> {
    LearningServiceClient::new(server.channel.clone())
}

/// A trial of `GEMM` on a named device.
fn on(device: &str, tile: u64, cost: f64) -> pb::RecordFields {
    pb::RecordFields {
        device: device.into(),
        timestamp: None,
        ..trial(tile, cost)
    }
}

/// An AutoTVM trial of a product of `rows` by 64 with 32 by 64.
fn dense(rows: u64, knobs: Value, cost: f64) -> pb::SubmitItem {
    let key = format!(
        r#"["dense.mali", ["TENSOR", [{rows}, 64], "float32"], ["TENSOR", [32, 64], "float32"]]"#
    );
    let workload = workload(&key).map(|reference| pb::WorkloadRef {
        tuner: "autotvm".into(),
        ..reference
    });
    fields(pb::RecordFields {
        workload,
        config_json: knobs.to_string(),
        ..on("box", 0, cost)
    })
}

fn column(lines: &[Value], pointer: &str) -> Vec<Value> {
    lines
        .iter()
        .map(|line| line.pointer(pointer).unwrap().clone())
        .collect()
}
