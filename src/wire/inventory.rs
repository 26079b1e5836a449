//! Sources and toolchains as messages.

use std::collections::BTreeSet;

use super::pb;
use crate::store::{SourceCounts, ToolchainCounts};

const LISTED_NAMES: usize = 50;

fn listed(names: &BTreeSet<String>) -> Vec<String> {
    names.iter().take(LISTED_NAMES).cloned().collect()
}

impl From<&SourceCounts> for pb::Source {
    fn from(counts: &SourceCounts) -> Self {
        Self {
            name: counts.name.clone(),
            records: counts.records,
            failures: counts.failures,
            unnamed: counts.unnamed,
            shared: counts.shared,
            tuners: listed(&counts.labels.tuners),
            devices: listed(&counts.labels.devices),
            toolchains: listed(&counts.labels.toolchains),
            last_time: counts.last_time,
        }
    }
}

impl From<&ToolchainCounts> for pb::Toolchain {
    fn from(counts: &ToolchainCounts) -> Self {
        Self {
            name: counts.name.clone(),
            records: counts.records,
            failures: counts.failures,
            workloads: counts.workloads,
            tuners: listed(&counts.labels.tuners),
            devices: listed(&counts.labels.devices),
        }
    }
}
