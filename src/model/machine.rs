//! Which records were measured on the same hardware.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{Device, Target, Vendor};

/// A piece of hardware, as far as records or a query identify it.
///
/// It is wider than a [`Place`](super::Place): a named device is one machine whatever options were
/// compiled for. Use it to choose who may lend a config, and a place to compare times.
#[derive(Debug, Clone)]
pub struct Machine {
    pub target: Arc<Target>,
    pub device: Option<Device>,
}

impl Machine {
    /// Who made it, if its device's names or its target tell.
    pub fn vendor(&self) -> Option<Vendor> {
        // Release 1 read no vendor from a name, and the revisions that it wrote keep its answers.
        let device = self.device.iter().filter(|device| !device.is_as_written());
        let names = device.flat_map(Device::names).map(Device::lowercase);
        Vendor::of(names, &self.target)
    }
}

impl PartialEq for Machine {
    fn eq(&self, other: &Self) -> bool {
        if self.device != other.device {
            return false;
        }
        match self.device {
            Some(_) => self.target.same_kind(&other.target),
            // With no name, other options may well mean other hardware.
            None => self.target.same_options(&other.target),
        }
    }
}

impl Eq for Machine {}

impl Hash for Machine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.device {
            Some(device) => device.hash(state),
            None => self.target.hash_options(state),
        }
    }
}
