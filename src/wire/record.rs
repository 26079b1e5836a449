//! Stored records as messages, and the question of which configs have been tried.

use super::{filter::query_of, pb};
use crate::{
    model::{Device, Invalid, Record, Status, limits::BATCH_RECORDS},
    service::{Measured, RecordQuery},
};

/// Messages use the empty name for no device.
pub(super) fn device_name(device: Option<&Device>) -> String {
    device.map_or("", Device::name).into()
}

pub(super) fn record(record: &Record, include_original: bool) -> pb::Record {
    let Record {
        setup,
        trial,
        source,
        ..
    } = record;
    let original = if include_original {
        trial.original.clone()
    } else {
        String::new()
    };
    let context_id = setup.context.as_ref().map(|context| context.id.to_string());
    pb::Record {
        id: record.id.to_string(),
        workload_id: setup.workload.id.to_string(),
        tuner: setup.workload.tuner.clone(),
        workload_name: setup.workload.name.clone(),
        target: setup.target.text().into(),
        device: device_name(record.device.as_ref()),
        toolchain: setup.toolchain.clone(),
        code: setup.code.clone(),
        config_json: trial.config.clone(),
        costs: trial.costs.clone(),
        mean_cost: trial.mean_cost(),
        status: pb::Status::from(trial.status()).into(),
        error_no: Some(trial.error_no),
        error_text: trial.error_text.clone(),
        trial_time: trial.trial_time,
        timestamp: trial.timestamp,
        source: source.name.clone(),
        line: record.line,
        worker: source.worker.clone(),
        token_id: source.token_id.clone(),
        format: setup.format.clone(),
        original,
        context_id: context_id.unwrap_or_default(),
        retraction_reason: String::new(),
    }
}

impl From<Status> for pb::Status {
    fn from(status: Status) -> Self {
        match status {
            Status::Timed => Self::Timed,
            Status::Untimed => Self::Untimed,
            Status::Failed => Self::Failed,
        }
    }
}

/// The records among which `FindMeasured` looks for each config.
pub fn measured_query(request: &pb::FindMeasuredRequest) -> Result<RecordQuery, Invalid> {
    let configs = request.configs_json.len();
    Invalid::check_limit("configs_json", configs, BATCH_RECORDS, "configs")?;
    query_of(&pb::RecordFilter {
        workload: request.workload.clone(),
        target: request.target.clone(),
        device: request.device.clone(),
        toolchain: request.toolchain.clone(),
        code: request.code.clone(),
        // A trial under other target options says nothing about this target.
        exact: !request.target.trim().is_empty(),
        ..Default::default()
    })
}

impl From<Measured> for pb::Measured {
    fn from(measured: Measured) -> Self {
        Self {
            tried: Some(measured.records > 0),
            measurements: measured.timed,
            failures: measured.failed,
            best_cost: measured.lowest_cost,
        }
    }
}
