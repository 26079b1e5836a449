//! Where times compete. This is the only definition of which records are comparable.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{Device, Setup, Target, WorkloadId};

/// One workload, on one device, with one set of target options, however the target was spelt.
///
/// Records of one place share one winner, and the times of two places are never compared.
#[derive(Debug, Clone)]
pub struct Place {
    workload: WorkloadId,
    device: Option<Device>,
    target: Arc<Target>,
    /// `None` if configs mean the same under every toolchain, so that all toolchains compete.
    toolchain: Option<String>,
}

impl Place {
    /// The place of the records that have this setup and device, with all toolchains together.
    ///
    /// Only the tuner knows whether that is right, so use `tuners::place`, which asks it.
    pub fn across_toolchains(setup: &Setup, device: Option<&Device>) -> Self {
        Self {
            workload: setup.workload.id,
            device: device.cloned(),
            target: setup.target.clone(),
            toolchain: None,
        }
    }

    /// The part of this place that was measured under one toolchain.
    pub fn under_toolchain(self, toolchain: &str) -> Self {
        Self {
            toolchain: Some(toolchain.to_owned()),
            ..self
        }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        // Every field is named, so that a new one cannot be left out of the comparison.
        let Self {
            workload,
            device,
            target,
            toolchain,
        } = self;
        *workload == other.workload
            && *device == other.device
            && *toolchain == other.toolchain
            && target.same_options(&other.target)
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self {
            workload,
            device,
            target,
            toolchain,
        } = self;
        workload.hash(state);
        device.hash(state);
        toolchain.hash(state);
        target.hash_options(state);
    }
}
