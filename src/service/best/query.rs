//! What a caller asks.

use std::{borrow::Cow, sync::Arc};

use crate::{
    model::{Device, Rules, Target},
    service::{IdOrKey, Rank, WorkloadRef, winners::Wanted},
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
    /// Empty for the code that was stored last.
    pub code: String,
    pub policy: Policy,
    pub rank: Rank,
}

impl BestQuery {
    /// The device that it asks about, if it names one.
    pub fn device(&self) -> Option<&Device> {
        self.target.device_for(self.label.as_ref())
    }

    /// The query with its target and device as the rules see them. Usually that changes nothing.
    pub(super) fn seen_by(&self, rules: &Rules) -> Cow<'_, Self> {
        let keeps_device = self
            .device()
            .is_none_or(|device| rules.leaves_alone(device));
        if keeps_device && !rules.is_release_1() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self {
            target: self.target.seen_by(rules),
            label: self.device().map(|device| rules.device(device)),
            ..self.clone()
        })
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        const FIXED_BYTES: usize = 512;
        let key_bytes = match &self.workload.by {
            IdOrKey::Key(key) => key.json().len(),
            IdOrKey::Id(_) => 0,
        };
        // A key or a target is held both as it was written and as it is compared.
        let twice = key_bytes + self.target.text().len();
        FIXED_BYTES + 2 * twice + self.toolchain.len() + self.code.len()
    }

    pub(super) fn wanted(&self) -> Wanted<'_> {
        Wanted {
            code: &self.code,
            toolchain: &self.toolchain,
        }
    }

    /// Whether it names this toolchain, or none.
    pub fn accepts_toolchain(&self, toolchain: &str) -> bool {
        self.toolchain.is_empty() || self.toolchain == toolchain
    }
}
