//! What a caller asks.

use std::sync::Arc;

use crate::{
    model::{Device, Target},
    service::{Rank, WorkloadRef},
};

/// Which records may answer. `docs/matching.md` defines each policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// Only those of the query's own device.
    Own,
    /// Those, or else a similar device's.
    Closest,
    /// Those that TVM itself would pick from a log.
    Tvm,
}

#[derive(Debug, Clone)]
pub struct BestQuery {
    pub workload: WorkloadRef,
    /// Empty if it was left out.
    pub target: Arc<Target>,
    pub label: Option<Device>,
    /// Empty for any.
    pub toolchain: String,
    pub policy: Policy,
    pub rank: Rank,
}

impl BestQuery {
    /// The device that it asks about, if it names one.
    pub fn device(&self) -> Option<&Device> {
        self.target.device_for(self.label.as_ref())
    }

    /// Whether it names this toolchain, or none.
    pub fn accepts_toolchain(&self, toolchain: &str) -> bool {
        self.toolchain.is_empty() || self.toolchain == toolchain
    }
}
