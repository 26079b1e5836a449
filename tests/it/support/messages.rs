//! Requests with whatever a test is not about filled in.

use crate::v1::{self as pb, submit_item::Record, workload_ref::By};

pub const GEMM: &str = r#"["gemm", 64]"#;

/// A workload of the home-made tuner `mine`.
pub fn workload(key_json: &str) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        by: Some(By::KeyJson(key_json.into())),
        tuner: "mine".into(),
        variant: None,
    })
}

/// A trial of `GEMM` on `llvm`, with no device.
pub fn trial(tile: u64, cost: f64) -> pb::RecordFields {
    pb::RecordFields {
        workload: workload(GEMM),
        target: "llvm".into(),
        config_json: format!(r#"{{"tile": {tile}}}"#),
        costs: vec![cost],
        timestamp: Some(1.0),
        ..Default::default()
    }
}

pub fn fields(fields: pb::RecordFields) -> pb::SubmitItem {
    pb::SubmitItem {
        record: Some(Record::Fields(fields)),
        ..Default::default()
    }
}

pub fn line(text: &str) -> pb::SubmitItem {
    pb::SubmitItem {
        record: Some(Record::Line(text.into())),
        ..Default::default()
    }
}

pub fn batch(items: impl IntoIterator<Item = pb::SubmitItem>) -> pb::SubmitRecordsRequest {
    pb::SubmitRecordsRequest {
        items: items.into_iter().collect(),
        ..Default::default()
    }
}

pub fn outcomes(reply: &pb::SubmitRecordsResponse) -> Vec<pb::Outcome> {
    reply.results.iter().map(pb::ItemResult::outcome).collect()
}

/// A query about `GEMM`.
pub fn query(target: &str, device: &str) -> pb::GetBestRequest {
    pb::GetBestRequest {
        workload: workload(GEMM),
        target: target.into(),
        device: device.into(),
        ..Default::default()
    }
}

/// The `tile` of an answer's config.
pub fn tile(answer: &pb::GetBestResponse) -> Option<u64> {
    let config_json = &answer.record.as_ref()?.config_json;
    let config: serde_json::Value = serde_json::from_str(config_json).unwrap();
    config["tile"].as_u64()
}
