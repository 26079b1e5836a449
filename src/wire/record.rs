//! Stored records on their way out.

use super::pb;
use crate::{
    model::{Device, Record, Status},
    service::Measured,
};

pub fn device_name(device: Option<&Device>) -> String {
    device.map_or("", Device::name).into()
}

pub fn record(record: &Record, include_original: bool) -> pb::Record {
    let Record {
        setup,
        trial,
        source,
        ..
    } = record;
    let status = match trial.status() {
        Status::Timed => pb::Status::Timed,
        Status::Untimed => pb::Status::Untimed,
        Status::Failed => pb::Status::Failed,
    };
    pb::Record {
        id: record.id.to_string(),
        workload_id: setup.workload.id.to_string(),
        tuner: setup.workload.tuner.clone(),
        workload_name: setup.workload.name.clone(),
        target: setup.target.text().into(),
        device: device_name(record.device.as_ref()),
        toolchain: setup.toolchain.clone(),
        config_json: trial.config.clone(),
        costs: trial.costs.clone(),
        mean_cost: trial.mean_cost(),
        status: status.into(),
        error_no: Some(trial.error_no),
        error_text: trial.error_text.clone(),
        trial_time: trial.trial_time,
        timestamp: trial.timestamp,
        source: source.name.clone(),
        line: record.line,
        worker: source.worker.clone(),
        token_id: source.token_id.clone(),
        format: setup.format.clone(),
        original: if include_original {
            trial.original.clone()
        } else {
            String::new()
        },
        context_id: setup
            .context
            .as_ref()
            .map(|context| context.id.to_string())
            .unwrap_or_default(),
        retraction_reason: String::new(),
    }
}

impl From<Measured> for pb::Measured {
    fn from(
        Measured {
            records,
            timed,
            failed,
            lowest_cost,
        }: Measured,
    ) -> Self {
        Self {
            tried: Some(records > 0),
            measurements: timed,
            failures: failed,
            best_cost: lowest_cost,
        }
    }
}
