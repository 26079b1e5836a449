//! A workload that is wanted on a target and device: what a miss lacks and what a job tunes.

use std::sync::Arc;

use crate::model::{Device, Digest, Target, Workload, WorkloadId};

/// Equal for needs that differ only in how their key and target are spelt.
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
    /// Empty if any code will do.
    pub code: String,
}

impl Need {
    /// The id that it is stored under. Each spelling of a device has its own, as in release 1.
    pub fn id(&self) -> NeedId {
        self.parts(Device::lowercase).id()
    }

    /// An id that is the same under all the names of its device.
    pub fn joined_id(&self) -> NeedId {
        self.parts(Device::folded).id()
    }

    /// The size of its key, target and names together.
    pub fn text_bytes(&self) -> usize {
        let device = self.device.as_ref().map_or("", Device::name);
        let texts = [self.target.text(), device, &self.toolchain, &self.code];
        self.workload.text_bytes() + texts.map(str::len).iter().sum::<usize>()
    }

    fn parts(&self, spelling: fn(&Device) -> &str) -> NeedParts<'_> {
        NeedParts {
            workload: self.workload.id,
            target: &self.target,
            device: self.device.as_ref().map_or("", spelling),
            toolchain: &self.toolchain,
            code: &self.code,
        }
    }
}

/// All that a [`NeedId`] hashes.
pub struct NeedParts<'a> {
    pub workload: WorkloadId,
    pub target: &'a Target,
    pub device: &'a str,
    pub toolchain: &'a str,
    pub code: &'a str,
}

impl NeedParts<'_> {
    pub fn id(&self) -> NeedId {
        let mut digest = Digest::new("need/1")
            .field(self.workload.0.to_be_bytes())
            .field(self.target.options_digest())
            .field(self.device)
            .field(self.toolchain);
        // The ids that release 1 stored have no code, and must stay as they are.
        if !self.code.is_empty() {
            digest = digest.field(self.code);
        }
        NeedId(digest.finish_u64() as i64)
    }
}
