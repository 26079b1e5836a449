//! Which records were measured on the same hardware.

use std::sync::Arc;

use super::{Device, Target};

/// A piece of hardware, as far as records or a query identify it.
///
/// It is wider than a [`Place`](super::Place): a named device is one machine whatever options were
/// compiled for. Use it to choose who may lend a config, and a place to compare times.
#[derive(Debug, Clone)]
pub struct Machine {
    pub target: Arc<Target>,
    pub device: Option<Device>,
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
