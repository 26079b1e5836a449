//! Workloads, devices, snapshots and attached tensors.

use prost::Message;

use super::{pb, record::device_name, tensor};
use crate::{
    model::{
        Invalid, Workload,
        limits::{ATTACHED_BYTES, TENSORS},
    },
    service::{Coverage, Error, WorkloadSummary},
    store::{DeviceCounts, Snapshot},
};

const LISTED_DEVICES: usize = 50;

/// Its tensors have no descriptors.
pub fn workload(
    WorkloadSummary {
        workload,
        records,
        failures,
        devices,
        ..
    }: &WorkloadSummary,
) -> pb::Workload {
    pb::Workload {
        id: workload.id.to_string(),
        tuner: workload.tuner.clone(),
        name: workload.name.clone(),
        key_json: workload.key.json().into(),
        variant: workload.variant.clone(),
        tensors: workload.tensors.iter().map(tensor::plain).collect(),
        records: *records,
        failures: *failures,
        devices: devices
            .iter()
            .take(LISTED_DEVICES)
            .map(ToString::to_string)
            .collect(),
    }
}

/// How attached tensors are stored: as they came, since they must go back unchanged.
#[derive(Clone, PartialEq, Message)]
struct Attachment {
    #[prost(message, repeated, tag = "1")]
    tensors: Vec<pb::Tensor>,
}

pub fn attachment(tensors: Vec<pb::Tensor>) -> Result<Vec<u8>, Invalid> {
    Invalid::check_limit("tensors", tensors.len(), TENSORS, "tensors")?;
    let bytes = Attachment { tensors }.encode_to_vec();
    Invalid::check_limit("tensors", bytes.len(), ATTACHED_BYTES, "bytes")?;
    Ok(bytes)
}

/// The attached tensors if there are any, or else the workload's own with their descriptors.
pub fn described_tensors(
    workload: &Workload,
    attachment: Option<Vec<u8>>,
) -> Result<Vec<pb::Tensor>, Error> {
    match attachment.map(|bytes| Attachment::decode(&*bytes)) {
        Some(Ok(attachment)) => Ok(attachment.tensors),
        Some(Err(error)) => Err(Error::Internal(format!(
            "the tensors attached to {} are damaged: {error}",
            workload.id
        ))),
        None => Ok(workload.tensors.iter().map(tensor::described).collect()),
    }
}

impl From<&Coverage> for pb::Coverage {
    fn from(coverage: &Coverage) -> Self {
        Self {
            target: coverage.setup.target.text().into(),
            device: device_name(coverage.device.as_ref()),
            toolchain: coverage.setup.toolchain.clone(),
            records: coverage.records,
            failures: coverage.failures,
            best_cost: coverage.lowest_cost,
        }
    }
}

impl From<&DeviceCounts> for pb::Device {
    fn from(
        &DeviceCounts {
            ref device,
            records,
            failures,
            workloads,
        }: &DeviceCounts,
    ) -> Self {
        Self {
            name: device_name(device.as_ref()),
            records,
            failures,
            workloads,
        }
    }
}

impl From<&Snapshot> for pb::Snapshot {
    fn from(snapshot: &Snapshot) -> Self {
        Self {
            name: snapshot.name.clone(),
            revision: Some(snapshot.revision as u64),
            create_time: snapshot.create_time,
        }
    }
}
