//! Workloads, devices and snapshots as messages.

use super::{pb, record::device_name, tensor};
use crate::{
    model::{Device, Invalid},
    service::{Coverage, Renaming, WorkloadSummary},
    store::{DeviceCounts, Snapshot},
};

const LISTED_DEVICES: usize = 50;

/// Reads a field that must name a device.
pub fn required_device(field: &str, name: &str) -> Result<Device, Invalid> {
    let device = Device::parse(name).map_err(|invalid| Invalid::new(field, invalid.cause))?;
    device.ok_or_else(|| Invalid::new(field, "is required, and may not be \"unknown\""))
}

fn alias_names(device: &Device) -> Vec<String> {
    device.aliases().map(Device::to_string).collect()
}

/// The tensors have no descriptors.
impl From<&WorkloadSummary> for pb::Workload {
    fn from(summary: &WorkloadSummary) -> Self {
        let workload = &summary.workload;
        let devices = summary.devices.iter().take(LISTED_DEVICES);
        let fastest = summary.fastest.as_ref();
        Self {
            id: workload.id.to_string(),
            tuner: workload.tuner.clone(),
            name: workload.name.clone(),
            key_json: workload.key.json().into(),
            variant: workload.variant.clone(),
            tensors: workload.tensors.iter().map(tensor::plain).collect(),
            records: summary.records,
            failures: summary.failures,
            devices: devices.map(Device::to_string).collect(),
            best_cost: fastest.map(|winner| winner.cost),
            best_device: device_name(fastest.and_then(|winner| winner.device.as_ref())),
        }
    }
}

impl From<&Coverage> for pb::Coverage {
    fn from(coverage: &Coverage) -> Self {
        Self {
            code: coverage.setup.code.clone(),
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
    fn from(counts: &DeviceCounts) -> Self {
        Self {
            name: device_name(counts.device.as_ref()),
            records: counts.records,
            failures: counts.failures,
            workloads: counts.workloads,
            aliases: counts.device.as_ref().map(alias_names).unwrap_or_default(),
        }
    }
}

impl From<Renaming> for pb::AliasDevicesResponse {
    fn from(renaming: Renaming) -> Self {
        Self {
            device: renaming.device.to_string(),
            aliases: alias_names(&renaming.device),
            changed: Some(renaming.changed),
            revision: Some(renaming.revision as u64),
        }
    }
}

impl From<Renaming> for pb::UnaliasDeviceResponse {
    fn from(renaming: Renaming) -> Self {
        Self {
            changed: Some(renaming.changed),
            revision: Some(renaming.revision as u64),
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
