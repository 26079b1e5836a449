//! What a worker has announced, and which jobs that lets it take.

use std::sync::Arc;

use super::{Need, Resources};
use crate::model::{Device, Target};

/// Each list that is empty takes any.
#[derive(Debug, Clone)]
pub struct Worker {
    pub name: String,
    pub device: Option<Device>,
    pub targets: Vec<Arc<Target>>,
    pub tuners: Vec<String>,
    pub toolchains: Vec<String>,
    pub resources: Resources,
    /// Seconds without a heartbeat after which it is silent and loses its leases.
    pub timeout: f64,
    pub heartbeat_time: f64,
}

impl Worker {
    pub fn is_alive(&self, now: f64) -> bool {
        now < self.heartbeat_time + self.timeout
    }

    /// `toolchain` is the one that the job must be tuned under, if any.
    pub fn can_tune(&self, need: &Need, toolchain: Option<&str>) -> bool {
        let lists = |listed: &[String], wanted: &str| {
            listed.is_empty() || listed.iter().any(|own| own == wanted)
        };
        let any_target = self.targets.is_empty() || need.target.is_empty();
        (need.device.is_none() || need.device == self.device)
            && (any_target
                || self
                    .targets
                    .iter()
                    .any(|own| need.target.has_options_of(own)))
            && lists(&self.tuners, &need.workload.tuner)
            && toolchain.is_none_or(|wanted| lists(&self.toolchains, wanted))
    }
}

/// Whether a worker that sent this many records, and this many failures among them, looks broken.
pub fn sends_only_failures(records: u64, failures: u64) -> bool {
    records > 0 && failures == records
}
