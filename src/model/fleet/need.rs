//! A workload that is wanted on a target and device: what a miss lacks and what a job tunes.

use std::sync::Arc;

use crate::model::{Device, Digest, Target, Workload};

/// Equal for needs that differ only in spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NeedId(pub i64);

#[derive(Debug, Clone)]
pub struct Need {
    /// It need not be stored. If nobody named a tuner, its tuner is empty and its id is that of no
    /// stored workload.
    pub workload: Arc<Workload>,
    pub target: Arc<Target>,
    /// The caller's label, or else the target's model.
    pub device: Option<Device>,
    /// Empty if any toolchain will do.
    pub toolchain: String,
}

impl Need {
    pub fn id(&self) -> NeedId {
        let digest = Digest::new("need/1")
            .field(self.workload.id.0.to_be_bytes())
            .field(self.target.options_digest())
            .field(self.device.as_ref().map_or("", Device::folded))
            .field(&self.toolchain);
        NeedId(digest.finish_u64() as i64)
    }
}
